import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { run } from '../../src/base/spawn.ts';
import { peerCommand } from '../support/peer.ts';
import { folderForTest, serviceForTest } from '../support/service.ts';
import { lacksPeer, sharedPath } from '../support/shared.ts';

const linesOf = (file: string) => readFileSync(file, 'utf8').trim().split('\n');

test.skipIf(lacksPeer())("passes every test of Ironic's conformance suite that Ironic passes", async () => {
  const service = await serviceForTest();
  const results = join(folderForTest(), 'results.txt');
  await run(peerCommand, ['tempest', service.url], { env: { TEMPEST_RESULTS: results }, accept: [0, 1] });

  const verdicts = linesOf(results);
  const failures = verdicts.filter((line) => line.startsWith('fail '));
  expect(failures, readFileSync(`${results}.log`, 'utf8').slice(0, 20_000)).toEqual([]);
  const baseline = linesOf(sharedPath('peer', 'tempest-baseline.txt'));
  expect(baseline.length).toBeGreaterThanOrEqual(386);
  expect(baseline.filter((name) => !verdicts.includes(`pass ${name}`))).toEqual([]);
});
