// Random verbs, patches, swapped disks and BMCs, stale confirmations and crashes, judged by the bytes on the disks:
//
// - No tenant's bytes reach the next one unconfirmed.
// - No tenant loses data unless that was confirmed for this very tenant.
// - Nothing is written, and no step runs, that the plan did not list.
// - A plan changes nothing, and waits for no writer.
//
// The model is `World`: who has each node, and what was agreed to. It is kept from what the test did and read on the
// disks, and never from the service's record of them. TENANTS_SEED picks other dice, and TENANTS_RUNS makes it longer.
import fc from 'fast-check';
import pg from 'pg';
import { expect, test } from 'vitest';
import { sleep } from '../../src/base/clock.ts';
import { type ActionRequest, type ActionVerb, createClient, type NodePlan } from '../../src/client/index.ts';
import { addDisk, removeDisk } from '../../src/lab/kit/hardware.ts';
import type { LabDisk } from '../../src/lab/kit/machine.ts';
import { onBothDatabases } from '../support/databases.ts';
import * as lab from '../support/lab.ts';
import { contentOf, holdsImage, mark, ownersOf } from '../support/marked-disks.ts';
import { serviceForTest, type TestService } from '../support/service.ts';

const seed = Number(process.env.TENANTS_SEED ?? 1);
const numRuns = Number(process.env.TENANTS_RUNS ?? 2);
const gib = 2 ** 30;

interface Seat {
  uuid: string;
  machine: lab.LabMachine;
  cleans: boolean;
  /** Whose system has run there since the last teardown. */
  tenant?: string;
  root?: LabDisk;
  /** It was agreed that data on the disks stays for the next tenant. */
  dataMayStay: boolean;
  /** Whose data the service has had every chance to know of: earlier tenants', and another machine's. */
  knowable: Set<string>;
}

const moves = fc.record({
  seat: fc.nat(1),
  dice: fc.nat(10_000),
  kind: fc.oneof(
    ...Object.entries({
      act: 10,
      crash: 2,
      v1: 3,
      stale: 3,
      typo: 1,
      cleaning: 1,
      hint: 1,
      bmc: 2,
      add: 3,
      remove: 1,
      swap: 1,
    }).map(([kind, weight]) => ({ arbitrary: fc.constant(kind), weight })),
  ),
});

/** What an operator might try in each state. Some of it is refused. */
const verbsIn: Record<string, ActionVerb[]> = {
  manageable: ['provide', 'provide', 'inspect'],
  available: ['deploy', 'deploy', 'deploy', 'deploy', 'inspect', 'manage'],
  active: ['undeploy', 'undeploy', 'rebuild', 'rebuild', 'provide'],
  'deploy failed': ['retry', 'deploy', 'abort', 'undeploy'],
};

/** The plan leaves these out: they only keep the books, or follow a failure. */
const housekeeping = ['core.merge_agent_steps', 'core.clean_up', 'deploy.release_image'];

async function openWorld(service: TestService, database: string, seen: Map<string, number>) {
  const rack = await lab.openLab({ machines: 3, disks: [8 * gib, 16 * gib] });
  const { machines } = rack;
  const [api, client] = [lab.operate(service.url, { pollMs: 100 }), createClient({ url: service.url })];
  const image = await lab.imageForTest();
  const disks = machines.flatMap(({ hardware }) => hardware.disks);
  const note = (what: string) => seen.set(what, (seen.get(what) ?? 0) + 1);
  const pick = <T>(items: readonly T[], dice: number) => items[dice % items.length]!;
  const stateOf = async ({ uuid }: Seat) => (await api.node(uuid)).provision_state;
  const contents = () => new Map(disks.map((disk) => [disk, contentOf(disk)]));
  const changedSince = (before: Map<LabDisk, string>) => disks.filter((disk) => before.get(disk) !== contentOf(disk));
  let [spare, tenants] = [machines[2]!, 0];
  for (const disk of disks) mark(disk, `the seller of ${disk.serial}`);
  const seats: Seat[] = [];
  for (const machine of machines.slice(0, 2))
    seats.push({
      uuid: await lab.makeAvailable(api, machine),
      machine,
      cleans: true,
      dataMayStay: false,
      knowable: new Set(),
    });

  /** On PostgreSQL another session holds the node's row meanwhile. */
  async function plan(request: ActionRequest) {
    const holder = database.startsWith('postgres') ? new pg.Client(database) : undefined;
    await holder?.connect();
    try {
      await holder?.query('begin');
      await holder?.query('select 1 from nodes where uuid = $1 for update', request.nodes);
      const before = contents();
      const { nodes } = await client.actions.plan(
        { ...request, checks: false },
        { signal: AbortSignal.timeout(30_000) },
      );
      expect(changedSince(before), 'a plan writes nothing').toEqual([]);
      return nodes[0]!;
    } finally {
      await holder?.end();
    }
  }

  /** Follows the node to where its work has ended, and has a new tenant look around and then write. */
  async function observe(seat: Seat, wrote: boolean) {
    const { provision_state: state } = await api.settled(seat.uuid);
    const running = async () => (await client.nodes.operations(seat.uuid)).some(({ status }) => status === 'running');
    await expect.poll(running).toBe(false);
    const own = seat.machine.hardware.disks;
    if (!['active', 'deploy failed', 'error'].includes(state)) {
      if (seat.tenant) seat.knowable.add(seat.tenant);
      Object.assign(seat, { tenant: undefined, root: undefined, dataMayStay: false });
    }
    if (state !== 'active' || !wrote) return;
    const root = own.find((disk) => holdsImage(disk, image.bytes));
    expect(root, 'an active node has its image').toBeDefined();
    if (!seat.tenant) {
      const found = own.flatMap(ownersOf);
      // With cleaning off, only what the service could know of needs asking about.
      const leaked = seat.dataMayStay ? [] : found.filter((owner) => seat.cleans || seat.knowable.has(owner));
      expect(leaked, 'data that reached a new tenant unconfirmed').toEqual([]);
      note(found.length > 0 ? 'data handed on' : 'new tenant');
      seat.tenant = `tenant ${++tenants}`;
    }
    seat.root = root;
    for (const disk of own) mark(disk, seat.tenant);
  }

  function expectListed(seat: Seat, shown: NodePlan, changed: LabDisk[]) {
    const { writes, erases } = shown;
    for (const disk of changed) {
      expect(seat.machine.hardware.disks, `${disk.serial} is this node's`).toContain(disk);
      const erased = erases.some(
        ({ disks, others }) => others !== null || disks.some(({ serial }) => serial === disk.serial),
      );
      const written =
        writes !== null && holdsImage(disk, image.bytes) && (writes.disk?.serial ?? disk.serial) === disk.serial;
      expect(erased || written, `the plan listed ${disk.serial}: ${JSON.stringify({ writes, erases })}`).toBe(true);
    }
  }

  async function requestFor(seat: Seat, dice: number, verb?: ActionVerb): Promise<ActionRequest> {
    verb ??= pick(verbsIn[await stateOf(seat)] ?? ['retry'], dice);
    const deploys = verb === 'deploy' || verb === 'rebuild';
    return { verb, nodes: [seat.uuid], ...(deploys && { image: image.url, checksum: image.sha256 }) };
  }

  /** Says yes to `shown`, which was planned while `askedOf` had the machine. */
  async function answer(
    seat: Seat,
    request: ActionRequest,
    shown: NodePlan,
    askedOf = seat.tenant,
    crashAfter?: number,
  ) {
    const [before, { tenant, root }, known] = [contents(), seat, await client.nodes.operations(seat.uuid)];
    const confirm = shown.destroys_tenant_data ? [seat.uuid] : [];
    const { uuid } = await client.actions.start({ ...request, confirm, shown: { [seat.uuid]: shown.fingerprint } });
    if (crashAfter !== undefined) {
      await sleep(crashAfter);
      await service.kill();
      await service.start();
    }
    const [result] = (await client.actions.wait(uuid)).results;
    const changed = changedSince(before);
    if (result!.plan_changed) note('stale answer refused');
    if (tenant && (askedOf !== tenant || confirm.length === 0))
      expect(changed, `what ${tenant} lost without a confirmation of its own`).toEqual([]);
    if (tenant && shown.verbs.includes('rebuild') && root)
      expect(
        changed.filter((disk) => disk !== root && !isHinted(seat, disk)),
        'data disks that a rebuild wrote',
      ).toEqual([]);
    expectListed(seat, shown, changed);
    const listed = [...housekeeping, ...shown.steps.map(({ id }) => id)];
    const ran = (await client.nodes.operations(seat.uuid)).filter(
      (each) => !known.some((old) => old.uuid === each.uuid),
    );
    expect(
      ran.flatMap(({ steps }) => steps.map(({ id }) => id)).filter((id) => !listed.includes(id)),
      'unlisted steps',
    ).toEqual([]);
    if (shown.data_stays && result!.begun.includes('deploy')) seat.dataMayStay = true;
    await observe(
      seat,
      changed.some((disk) => holdsImage(disk, image.bytes)),
    );
  }

  const hints = new Map<Seat, string>();
  const isHinted = (seat: Seat, disk: LabDisk) => hints.get(seat) === disk.serial;

  async function act(seat: Seat, dice: number, verb?: ActionVerb, crashAfter?: number) {
    const request = await requestFor(seat, dice, verb);
    await answer(seat, request, await plan(request), seat.tenant, crashAfter);
  }

  const refusable = (request: Promise<unknown>) =>
    request.then(
      () => true,
      (error) => (error instanceof lab.ApiRefused && error.status < 500 ? false : Promise.reject(error)),
    );

  /** Nova's way: nothing is shown, and the setting for cleaning is the answer. */
  async function overV1(seat: Seat) {
    const target = { available: 'active', active: 'deleted', 'deploy failed': 'deleted' }[await stateOf(seat)];
    if (!target) return;
    const before = contents();
    if (target === 'active') await api.set(seat.uuid, 'instance_info', image.instanceInfo);
    if (target === 'active') seat.dataMayStay = !seat.cleans;
    if (await refusable(api.start(seat.uuid, target))) await api.settled(seat.uuid);
    const changed = changedSince(before);
    expect(
      changed.filter((disk) => !seat.machine.hardware.disks.includes(disk)),
      "another machine's disks",
    ).toEqual([]);
    await observe(
      seat,
      changed.some((disk) => holdsImage(disk, image.bytes)),
    );
  }

  async function clearHint(seat: Seat) {
    if (hints.delete(seat)) await client.nodes.update(seat.uuid, [{ op: 'remove', path: '/properties/root_device' }]);
  }

  /** A failure that a removed disk has caused is answered as an operator would. */
  async function mend(seat: Seat) {
    if (!(await stateOf(seat)).endsWith('failed')) return;
    const present = seat.machine.hardware.disks.map(({ serial }) => serial);
    for (const { serial } of (await client.disks.get(seat.uuid)).disks ?? [])
      if (serial && !present.includes(serial)) await client.disks.forget(seat.uuid, serial).catch(() => {});
    if (!present.includes(hints.get(seat) ?? '')) await clearHint(seat);
  }

  const doing: Record<string, (seat: Seat, dice: number) => Promise<unknown>> = {
    act: (seat, dice) => mend(seat).then(() => act(seat, dice)),
    crash: (seat, dice) => act(seat, dice, undefined, dice % 400),
    v1: overV1,
    async stale(seat, dice) {
      const [request, askedOf] = [await requestFor(seat, dice), seat.tenant];
      const shown = await plan(request);
      if (dice % 3 === 0) {
        await doing[pick(['cleaning', 'add', 'bmc', 'hint'], dice >> 2)]!(seat, dice);
      } else {
        await overV1(seat);
        await overV1(seat);
      }
      await answer(seat, request, shown, askedOf ?? 'nobody');
    },
    async typo(seat) {
      if ((await stateOf(seat)) !== 'active') return;
      const request = { ...(await requestFor(seat, 0, 'rebuild')), image: `${image.url}x` };
      const before = contents();
      await answer(seat, request, await plan(request));
      expect([await stateOf(seat), changedSince(before)], 'after a mistyped image').toEqual(['active', []]);
    },
    async cleaning(seat) {
      if (await refusable(api.set(seat.uuid, 'automated_clean', !seat.cleans))) seat.cleans = !seat.cleans;
    },
    async hint(seat, dice) {
      const { serial } = pick(seat.machine.hardware.disks, dice);
      if (await refusable(api.set(seat.uuid, 'properties/root_device', { serial }))) hints.set(seat, serial);
    },
    async bmc(seat) {
      if (!['available', 'manageable'].includes(await stateOf(seat))) return;
      await api.set(seat.uuid, 'driver_info', spare.node.driver_info);
      await clearHint(seat);
      [seat.machine, spare] = [spare, seat.machine];
      for (const disk of seat.machine.hardware.disks) {
        mark(disk, `the last user of ${disk.serial}`);
        seat.knowable.add(`the last user of ${disk.serial}`);
      }
      note('other BMC');
    },
    async add({ machine }, dice) {
      // Often the smallest, which is where an image goes by default.
      const disk = addDisk(machine.hardware, pick([5, 6, 20], dice) * gib);
      mark(disk, `the seller of ${disk.serial}`);
      disks.push(disk);
    },
    async remove({ machine: { hardware } }, dice) {
      if (hardware.disks.length > 1) removeDisk(hardware, pick(hardware.disks, dice));
    },
    async swap(_seat, dice) {
      const [one, other] = seats.map(({ machine }) => machine.hardware.disks) as [LabDisk[], LabDisk[]];
      const [here, there] = [dice % one.length, (dice >> 3) % other.length];
      [one[here], other[there]] = [other[there]!, one[here]!];
      // A person carried it there, where the service cannot know of it.
      for (const seat of seats) seat.knowable.clear();
    },
  };

  return {
    move: ({ seat, kind, dice }: { seat: number; kind: string; dice: number }) => doing[kind]!(seats[seat]!, dice),
    close: () => rack.close(),
  };
}

onBothDatabases((newDatabase, kind) => {
  test("no tenant's data is destroyed or handed on unasked", async () => {
    const database = await newDatabase();
    const service = await serviceForTest({ database, set: { 'agent.boot_restart_grace': 2 } });
    const seen = new Map<string, number>();
    const property = fc.asyncProperty(fc.array(moves, { minLength: 50, maxLength: 50 }), async (script) => {
      const world = await openWorld(service, database, seen);
      try {
        for (const [index, move] of script.entries()) {
          await world.move(move).catch((error) => {
            throw new Error(`At move ${index}, ${JSON.stringify(move)}: ${error.message}`, { cause: error });
          });
        }
      } finally {
        await world.close();
      }
    });
    await fc.assert(property, {
      seed: seed + Number(kind === 'PostgreSQL'),
      numRuns,
      endOnFailure: true,
      unbiased: true,
    });
    expect([...seen.keys()]).toEqual(expect.arrayContaining(['new tenant', 'stale answer refused', 'other BMC']));
  });
});
