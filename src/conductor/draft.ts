import type { Node } from '../model/node.ts';
import type { Operation } from '../model/operation.ts';
import type { Writer } from '../store/repository.ts';
import type { Transaction } from '../store/store.ts';

/** A record being changed inside one transaction, and written once at its end. */
export interface PendingRecord<T> {
  readonly value: T;
  set(change: Partial<T>): void;
  flush(): Promise<void>;
}

export function pendingRecord<T extends { uuid: string }>(record: T, table: Writer<T>): PendingRecord<T> {
  let value = record;
  let stored = record;
  return {
    get value() {
      return value;
    },
    set(change) {
      value = { ...value, ...change };
    },
    async flush() {
      const differs = ([key, each]: [string, unknown]): boolean => {
        const before = stored[key as keyof T];
        return each !== before && JSON.stringify(each) !== JSON.stringify(before);
      };
      const changed = Object.entries(value).filter(differs);
      if (changed.length > 0) value = await table.update(record.uuid, Object.fromEntries(changed) as Partial<T>);
      stored = value;
    },
  };
}

/** A node and one of its operations, under a lease that the transaction has checked. */
export interface OperationWork {
  tx: Transaction;
  node: PendingRecord<Node>;
  operation: PendingRecord<Operation>;
}
