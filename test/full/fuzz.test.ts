// More of test/api/fuzz.test.ts. FUZZ_SEED tries other requests, and FUZZ_ROUNDS=15 makes it long.
import { expect, it, onTestFinished } from 'vitest';
import { echoedSecret, hiddenSecret } from '../support/fuzz/requests.ts';
import { expectToSurviveFuzz } from '../support/fuzz/run.ts';
import { openPostgres } from '../support/postgres.ts';

const seed = Number(process.env.FUZZ_SEED ?? 1000);
const rounds = Number(process.env.FUZZ_ROUNDS ?? 2);

it('gets no 500 and no secret out of the service on SQLite', async () => {
  console.log(await expectToSurviveFuzz({ seed, rounds }));
});

it('gets no 500 and no secret out of the service on PostgreSQL', async () => {
  const postgres = await openPostgres();
  onTestFinished(() => postgres.close());
  const database = await postgres.createDatabase();
  console.log(await expectToSurviveFuzz({ seed: seed + 500, rounds, database }));

  const [{ dump }] = await postgres.query(
    database,
    "select schema_to_xml(current_schema, false, false, '')::text as dump",
  );
  expect(dump).toContain('fake-hardware');
  for (const secret of [hiddenSecret, echoedSecret]) expect(dump.includes(secret), secret).toBe(false);
});
