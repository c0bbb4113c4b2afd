import { existsSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { run } from '../../src/base/spawn.ts';
import { onBothDatabases } from '../support/databases.ts';
import { lacksPeer, peerCommand } from '../support/peer.ts';
import { serviceForTest } from '../support/service.ts';
import { sharedPath } from '../support/shared.ts';

/** Ironic 35 passes this many without other OpenStack services. The suite skips the rest. */
const passedByIronic = 386;
const theirNames = sharedPath('peer', 'tempest-baseline.txt');

async function expectConformance(database: string) {
  const service = await serviceForTest({ database });
  const { stdout, stderr } = await run(peerCommand, ['conformance', service.url], { accept: [0, 1] });

  const named = (verdict: string) => stdout.match(new RegExp(`(?<=^${verdict} ).*`, 'gm')) ?? [];
  expect(named('fail'), stderr.slice(0, 20_000)).toEqual([]);
  const passed = new Set(named('pass'));
  expect(passed.size, stderr.slice(0, 20_000)).toBeGreaterThanOrEqual(passedByIronic);
  if (!existsSync(theirNames)) return;
  const baseline = readFileSync(theirNames, 'utf8').trim().split('\n');
  expect(baseline.filter((name) => !passed.has(name))).toEqual([]);
}

describe.skipIf(lacksPeer())("Ironic's conformance suite", () => {
  onBothDatabases((newDatabase) => {
    test('every test passes that Ironic passes', async () => expectConformance(await newDatabase()));
  });
});
