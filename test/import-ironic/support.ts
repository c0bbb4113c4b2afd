import { withStore } from '../../src/server/open.ts';
import type { Store } from '../../src/store/store.ts';
import { folderForTest, wrought } from '../support/service.ts';

/** A data folder, and commands on it. */
export function target(database?: string) {
  const dataDir = folderForTest();
  const flags = ['--data-dir', dataDir, ...(database ? ['--database', database] : [])];
  const run = (...args: string[]) => wrought([...args, ...flags], { accept: [0, 1, 2, 127] });
  const store = <T>(work: (store: Store) => Promise<T>) => withStore({ dataDir, database }, work);
  const nodes = () =>
    store(async (each) => Object.fromEntries((await each.nodes.list()).map((node) => [node.name, node])));
  return { dataDir, database, run, store, nodes };
}
