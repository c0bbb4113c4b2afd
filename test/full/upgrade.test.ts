// Release 0.1.0 is killed with every kind of work in flight. Today's build opens its data and finishes that work,
// also with the agents that the old release booted.

import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { createClient } from '../../src/client/index.ts';
import { addDisk } from '../../src/lab/kit/hardware.ts';
import { onBothDatabases } from '../support/databases.ts';
import { buildFirstRelease, lacksFirstRelease } from '../support/first-release.ts';
import { imageOf, labHost } from '../support/hosts.ts';
import * as lab from '../support/lab.ts';
import { serviceForTest } from '../support/service.ts';

const roles = [
  'resting',
  'booting',
  'writing',
  'cleaning',
  'leaving',
  'first',
  'queued',
  'last',
  'declared',
  'replaced',
  'paused',
  'settled',
  'doubted',
] as const;

describe.skipIf(lacksFirstRelease())('the data of release 0.1.0', () => {
  let release: Awaited<ReturnType<typeof buildFirstRelease>>;
  beforeAll(async () => {
    release = await buildFirstRelease();
  });
  afterAll(() => release?.remove());

  onBothDatabases((newDatabase, kind) => {
    test('opens, and its work in flight is finished', async () => {
      const database = kind === 'PostgreSQL' ? await newDatabase() : undefined;
      const service = await serviceForTest({ release: release.executable, database });
      const [api, client] = [lab.operate(service.url), createClient({ url: service.url })];
      const [theirs, ours] = [await lab.imageForTest(), await lab.imageForTest()];
      const machines = (await lab.labForTest({ machines: roles.length })).machines.map(release.withOldAgent);
      const { resting, booting, writing, cleaning, leaving, first, queued, last, declared, replaced, paused, settled } =
        Object.fromEntries(roles.map((role, index) => [role, machines[index]])) as Record<
          (typeof roles)[number],
          (typeof machines)[number]
        >;
      const doubted = machines.at(-1)!;
      const hostOf = (machine: lab.LabMachine) => labHost(service.url, machine);
      const inBulk = [first, queued, last];

      await Promise.all([
        ...[resting, leaving, ...inBulk].map(async (each) =>
          lab.deploy(api, await lab.makeAvailable(api, each), theirs),
        ),
        ...[booting, writing, doubted].map((each) => lab.makeAvailable(api, each)),
        lab.makeManageable(api, cleaning),
        ...[replaced, paused, settled].map(async (each) => {
          await hostOf(each).apply({ image: imageOf(theirs) });
          await hostOf(each).reaches('provisioned');
        }),
      ]);
      await api.set(resting.name, 'properties/root_device', { name: '/dev/sda' });
      await api.set(doubted.name, 'properties/skip_block_devices', [{ serial: 'OTHER' }]);
      for (const each of [resting, settled]) await lab.expectRunning(each, theirs);
      const untouched = () => [resting, settled].map((each) => [lab.story(each), lab.readDisk(each, 0, 2 ** 21)]);
      const before = untouched();
      for (const each of [cleaning, declared]) lab.plantImage(each, theirs);

      // This machine reads its CD only after the upgrade, and so gets today's agent.
      const selfTest = lab.gate();
      booting.upgrade();
      booting.faults.selfTest = () => selfTest.passed;
      // This one's BMC keeps the teardown in its first step.
      leaving.bmc.faults.condition = 'hung';
      const reached = [
        writing.holdIn('release'),
        ...[cleaning, declared, replaced].map((each) => each.holdIn('eraseByCommand')),
        Promise.race(inBulk.map((each) => each.holdIn('eraseByCommand'))),
        lab.insertedMedium(booting),
      ];
      for (const { name } of [booting, writing]) {
        await api.set(name, 'instance_info', ours.instanceInfo);
        await api.start(name, 'active', { configdrive: { meta_data: { hostname: name } } });
      }
      await api.start(cleaning.name, 'provide');
      await api.start(leaving.name, 'deleted');
      const nodes = await Promise.all(inBulk.map(async ({ name }) => (await api.node(name)).uuid));
      const action = await client.actions.start({ verb: 'undeploy', nodes, confirm: nodes, concurrency: 1 });
      await hostOf(declared).apply({ image: imageOf(ours) });
      await hostOf(replaced).apply({ image: imageOf(ours) }, { yes: true });
      const annotations = { 'baremetalhost.metal3.io/paused': '' };
      await hostOf(paused).apply({ image: imageOf(ours) }, { yes: true, annotations });
      await Promise.all(reached);
      expect((await client.actions.get(action.uuid)).counts).toMatchObject({ running: 1, pending: 2 });
      const stateOf = async ({ name }: { name: string }) => (await api.node(name)).provision_state;
      expect(await stateOf(leaving)).toBe('deleting');
      await service.kill();

      for (const each of machines) each.upgrade();
      delete leaving.bmc.faults.condition;
      // One agent finishes while no service runs, and the others under today's.
      cleaning.resume();
      await service.start();
      for (const each of machines) each.resume();
      selfTest.open();

      for (const each of [booting, writing]) {
        expect(await api.settled(each.name)).toMatchObject({ provision_state: 'active', last_error: null });
        await lab.expectRunning(each, ours);
      }
      expect((await client.actions.wait(action.uuid)).results).toMatchObject(
        inBulk.map(() => ({ status: 'succeeded' })),
      );
      const emptied = [cleaning, leaving, ...inBulk];
      for (const each of emptied) {
        expect(await api.settled(each.name)).toMatchObject({ provision_state: 'available', last_error: null });
        expect(lab.readDisk(each, 0, 2 ** 21).some(Boolean), each.name).toBe(false);
      }
      // The confirmation that the old release stored still holds.
      await hostOf(paused).apply({ image: imageOf(ours) });
      for (const each of [declared, replaced, paused]) {
        await hostOf(each).reaches('provisioned');
        await lab.expectRunning(each, ours);
      }

      // The first erase is copied from history. The second was in flight, and its agent reports only in words.
      const certified = (kind: string) => ({
        incomplete: true,
        class: kind,
        disks: [{ serial: cleaning.hardware.disks[0]!.serial }],
      });
      expect(await client.certificates.list({ node: cleaning.name })).toMatchObject([
        certified('neither'),
        certified('clear'),
      ]);

      // An erase by the old agent counts, so the next deploy boots the agent only to write.
      const boots = () => lab.story(cleaning).filter((event) => event === 'agent').length;
      const erasesOn = async () => (await lab.historyOf(api, cleaning.name)).match(/^Erase of/gm)?.length;
      const [bootsBefore, erasesBefore] = [boots(), await erasesOn()];
      await lab.deploy(api, cleaning.name, ours);
      expect([boots(), await erasesOn()]).toEqual([bootsBefore + 1, erasesBefore]);

      expect((await hostOf(settled).apply({ image: imageOf(theirs) })).documents.at(-1)).toMatchObject({
        change: 'unchanged',
        plan: [],
      });
      expect([await stateOf(resting), await stateOf(settled)]).toEqual(['active', 'active']);
      expect(JSON.stringify(untouched()) === JSON.stringify(before), 'the tenants at rest are untouched').toBe(true);

      // What the old release knew of the disks still holds.
      expect((await client.disks.get(doubted.name)).erase_due).toContain('changed since the last erase');
      addDisk(resting.hardware, 5 * 2 ** 30);
      // The new disk is smaller, and takes the name that the node's hint has always had.
      resting.hardware.disks.reverse();
      await api.set(resting.name, 'instance_info', ours.instanceInfo);
      await api.drive(resting.name, 'rebuild');
      lab.expectPayload(resting, ours, 1);
    });
  });
});
