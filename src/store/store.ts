import { fullness } from '../base/disk-space.ts';
import type { Node } from '../model/node.ts';
import type { Stored } from '../model/stored.ts';
import { announcing, type EventReader, type EventWriter, eventReader, eventWriter } from './events.ts';
import { type JobReader, type JobWriter, jobReader, jobWriter } from './jobs.ts';
import { indexing, type LookUp, lookUpIn } from './labels.ts';
import { type LeaseReader, type LeaseWriter, leaseReader, leaseWriter } from './leases.ts';
import { type Liveness, livenessOf } from './liveness.ts';
import { type Reader, repositoryOf, type Writer } from './repository.ts';
import type { Database, Session, WriteSession } from './sql/database.ts';
import { StoreUnavailable } from './sql/errors.ts';
import { type RecordOf, type TableDefinition, type TableKey, tableKeys, tables } from './tables.ts';
import type { Vault } from './vault.ts';

/** What a store and a transaction both offer. */
export type Readers = { [K in TableKey]: Reader<RecordOf<K>> };
type Writers = { [K in TableKey]: Writer<RecordOf<K>> };

export interface Transaction extends Writers {
  events: EventWriter;
  leases: LeaseWriter;
  jobs: JobWriter;
  liveness: Liveness;
  conductorName: string | null;
  /** Takes a named lock until this transaction ends. */
  exclusive(name: string): Promise<void>;
}

export interface Store extends Readers {
  events: EventReader;
  leases: LeaseReader;
  lookUpNodes: LookUp;
  jobs: JobReader;
  /** Has the key that all processes of a cluster share. */
  vault: Vault;
  /**
   * Resolves once the changes are on disk. `work` must await nothing but `tx`: on SQLite every other write waits for
   * it. It must have no other effects either: on PostgreSQL it runs again after a deadlock.
   */
  transaction<T>(work: (tx: Transaction) => Promise<T>): Promise<T>;
  urgentTransaction<T>(work: (tx: Transaction) => Promise<T>): Promise<T>;
  /** Why the database can't take writes, as far as is known without trying one; null if it can. */
  writeProblem(): string | null;
  deliverWakeups: Database['deliverWakeups'];
  close(): Promise<void>;
}

export function createStore(database: Database, vault: Vault, conductorName: string | null): Store {
  // A transaction uses few of its parts, so each is made when it is first asked for.
  const sessionKey = Symbol('session');
  function lazily<S extends Session>(target: object, key: string, make: (session: S) => unknown): void {
    Object.defineProperty(target, key, {
      get(this: { [sessionKey]: S }) {
        const value = make(this[sessionKey]);
        Object.defineProperty(this, key, { value });
        return value;
      },
    });
  }
  const prototype = {};
  for (const key of tableKeys) {
    const repository = repositoryOf(tables[key] as TableDefinition<Stored>, vault);
    lazily(prototype, key, (session) =>
      key === 'nodes'
        ? announcing(indexing(repository(session) as Writer<Node>, session), eventWriter(session))
        : repository(session),
    );
  }
  const ofTransactions = Object.create(prototype) as object;
  lazily(ofTransactions, 'events', eventWriter);
  lazily(ofTransactions, 'leases', leaseWriter);
  lazily(ofTransactions, 'jobs', jobWriter);
  lazily(ofTransactions, 'liveness', livenessOf);

  const bind = (session: WriteSession): Transaction =>
    Object.assign(Object.create(ofTransactions) as Transaction, {
      [sessionKey]: session,
      conductorName,
      exclusive: (name: string) => session.exclusive(name),
    });

  let heartbeatError: string | null = null;
  const rest: Omit<Store, TableKey> = {
    events: eventReader(database.reader),
    leases: leaseReader(database.reader),
    lookUpNodes: lookUpIn(database.reader),
    jobs: jobReader(database.reader),
    vault,
    transaction: (work) => database.transaction((session) => work(bind(session))),
    async urgentTransaction(work) {
      try {
        const result = await database.urgentTransaction((session) => work(bind(session)));
        heartbeatError = null;
        return result;
      } catch (error) {
        if (error instanceof StoreUnavailable) heartbeatError = error.message;
        throw error;
      }
    },
    writeProblem() {
      const full = database.reader.kind === 'sqlite' && fullness(database.label);
      return full
        ? `The database's disk ${full}. Free some space; the service then goes on by itself.`
        : heartbeatError;
    },
    deliverWakeups: (group, deliver) => database.deliverWakeups(group, deliver),
    close: () => database.close(),
  };
  return Object.assign(Object.create(prototype) as Writers, { [sessionKey]: database.reader }, rest);
}
