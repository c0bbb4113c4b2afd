// The interface that the store needs from a database.
import type { Statement } from './statement.ts';

export type Row = Record<string, unknown>;

export interface Session {
  kind: 'sqlite' | 'postgres';
  /** Milliseconds since 1970 on the database's wall clock, which can jump. */
  now(): Statement;
  /** Ends a `select` whose rows no other transaction may change until this one ends. */
  rowLock: Statement;
  rows<T = Row>(query: Statement): Promise<T[]>;
  /** Each row as the list of its values. */
  tuples(query: Statement): Promise<unknown[][]>;
}

export interface WriteSession extends Session {
  /** Several statements without parameters. */
  script(text: string): Promise<void>;
  /** Takes a named lock until the transaction ends. */
  exclusive(name: string): Promise<void>;
  /** Wakes a node or job on a conductor of that group, or of any if it is null, if the transaction commits. */
  scheduleWakeup(name: string, group: string | null, delayMs: number): Promise<void>;
}

export interface Database {
  /** For messages; it holds no password. */
  label: string;
  reader: Session;
  transaction<T>(work: (session: WriteSession) => Promise<T>): Promise<T>;
  /** A transaction that never queues behind others, for the conductor's heartbeat. */
  urgentTransaction<T>(work: (session: WriteSession) => Promise<T>): Promise<T>;
  hasTable(name: string): Promise<boolean>;
  /** Runs before migrations change a database that holds data. */
  beforeUpgrade(fromVersion: number): Promise<void>;
  /** Delivers the wake-ups of one conductor group until the returned function is called. */
  deliverWakeups(group: string, deliver: (name: string) => void): Promise<() => Promise<void>>;
  close(): Promise<void>;
}
