import { join } from 'node:path';
import { afterAll, beforeAll, describe } from 'vitest';
import { openPostgres, type Postgres } from './postgres.ts';
import { folderForTest } from './service.ts';

/** Runs one suite on SQLite and on PostgreSQL. `newDatabase` gives a test the address of an empty one. */
export function onBothDatabases(suite: (newDatabase: () => Promise<string>, kind: 'SQLite' | 'PostgreSQL') => void) {
  describe('on SQLite', () => {
    suite(async () => `sqlite:${join(folderForTest(), 'test.db')}`, 'SQLite');
  });
  describe('on PostgreSQL', () => {
    let postgres: Postgres;
    beforeAll(async () => {
      postgres = await openPostgres();
    });
    afterAll(() => postgres.close());
    suite(() => postgres.createDatabase(), 'PostgreSQL');
  });
}
