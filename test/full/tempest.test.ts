import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { run } from '../../src/base/spawn.ts';
import { onBothDatabases } from '../support/databases.ts';
import { peerCommand } from '../support/peer.ts';
import { folderForTest, serviceForTest } from '../support/service.ts';
import { lacksPeer, sharedPath } from '../support/shared.ts';

const linesOf = (file: string) => readFileSync(file, 'utf8').trim().split('\n');

async function expectConformance(database: string) {
  const service = await serviceForTest({ database });
  const results = join(folderForTest(), 'results.txt');
  await run(peerCommand, ['tempest', service.url], { env: { TEMPEST_RESULTS: results }, accept: [0, 1] });

  const verdicts = linesOf(results);
  const failures = verdicts.filter((line) => line.startsWith('fail '));
  expect(failures, readFileSync(`${results}.log`, 'utf8').slice(0, 20_000)).toEqual([]);
  const baseline = linesOf(sharedPath('peer', 'tempest-baseline.txt'));
  expect(baseline.length).toBeGreaterThanOrEqual(386);
  expect(baseline.filter((name) => !verdicts.includes(`pass ${name}`))).toEqual([]);
}

describe.skipIf(lacksPeer())("Ironic's conformance suite", () => {
  onBothDatabases((newDatabase) => {
    test('every test passes that Ironic passes', async () => expectConformance(await newDatabase()));
  });
});
