// The little that the store needs from a database. Kysely only writes the SQL; each database runs it its own way.
import { type Compilable, type Dialect, DummyDriver, Kysely, type RawBuilder } from 'kysely';

export type Row = Record<string, unknown>;
export type QueryBuilder = Kysely<Record<string, Row>>;

export interface Session {
  kind: 'sqlite' | 'postgres';
  db: QueryBuilder;
  /** Milliseconds since 1970 on the database's clock, which all conductors share. */
  now(): RawBuilder<number>;
  rows<T = Row>(query: Compilable): Promise<T[]>;
}

export interface WriteSession extends Session {
  /** Several statements without parameters. */
  script(text: string): Promise<void>;
  /** Until the transaction ends, others that ask for the same name wait. */
  exclusive(name: string): Promise<void>;
  /** Has the node delivered to a conductor of its group, if the transaction commits. */
  scheduleWakeup(node: string, group: string, delayMs: number): Promise<void>;
}

export interface Database {
  /** Names it in messages, without a password. */
  label: string;
  reader: Session;
  transaction<T>(work: (session: WriteSession) => Promise<T>): Promise<T>;
  /** A transaction that never queues behind others, for the conductor's heartbeat. */
  urgentTransaction<T>(work: (session: WriteSession) => Promise<T>): Promise<T>;
  hasTable(name: string): Promise<boolean>;
  /** Runs before migrations change a database that holds data. */
  beforeUpgrade(fromVersion: number): Promise<void>;
  /** Delivers the wake-ups of one conductor group until the returned function is called. */
  deliverWakeups(group: string, deliver: (node: string) => void): Promise<() => Promise<void>>;
  close(): Promise<void>;
}

export function queryBuilder(dialect: Omit<Dialect, 'createDriver'>): QueryBuilder {
  return new Kysely({ dialect: { ...dialect, createDriver: () => new DummyDriver() } });
}

/** Lets a `sql` template go where a built query does. */
export function raw(session: Session, query: RawBuilder<unknown>): Compilable {
  return { compile: () => query.compile(session.db) };
}
