// 200 machines are allocated, deployed and undeployed in rounds, on three conductors, while everything breaks.
// Each mishap strikes once during the deploys and once during the undeploys. CHAOS_MINUTES=30 adds rounds,
// and CHAOS_SEED picks other dice.
// The seed fixes the order, victims and lengths of the mishaps, but not how they interleave with the work.
import { randomUUID } from 'node:crypto';
import { expect, onTestFinished, test } from 'vitest';
import { sleep } from '../../src/base/clock.ts';
import { goals, hasSettled, type ProvisionTarget } from '../../src/lab/operator.ts';
import { clusterForTest } from '../support/cluster.ts';
import * as lab from '../support/lab.ts';
import { ofMachines, ofProcesses, seededDice, unleash } from '../support/mishaps.ts';

const seed = process.env.CHAOS_SEED ?? 'wrought';
const minutes = Number(process.env.CHAOS_MINUTES ?? 0);
const fleetSize = 200;
const tenantCount = 220;

/** Repeats a request that met an outage. It may have taken effect all the same: `tolerated` is the answer then. */
async function insist<T>(request: () => Promise<T>, tolerated?: number): Promise<T | undefined> {
  for (let repeated = false; ; repeated = true) {
    try {
      return await request();
    } catch (error) {
      if (error instanceof lab.ApiRefused && repeated && error.status === tolerated) return undefined;
      if (error instanceof lab.ApiRefused && error.status !== 502 && error.status !== 503) throw error;
      await sleep(1000);
    }
  }
}

async function until<T>(look: () => Promise<T>, isDone: (seen: T) => boolean): Promise<T> {
  for (; ; await sleep(2000)) {
    const seen = (await insist(look))!;
    if (isDone(seen)) return seen;
  }
}

async function drive(api: lab.Operator, uuid: string, verb: ProvisionTarget) {
  await insist(() => api.start(uuid, verb), 400);
  const node = await until(() => api.node(uuid), hasSettled);
  expect(node).toMatchObject({ provision_state: goals[verb], last_error: null, maintenance: false });
  return node;
}

/** Yields the node, or nothing when none was left. */
async function allocate(api: lab.Operator, uuid: string): Promise<string | null> {
  await insist(() => api.call('POST', '/v1/allocations', { uuid, resource_class: 'lab' }), 409);
  const look = () => api.call<{ state: string; node_uuid: string | null }>('GET', `/v1/allocations/${uuid}`);
  return (await until(look, ({ state }) => state !== 'allocating')).node_uuid;
}

test(`the fleet comes through chaos (seed ${seed})`, { timeout: (minutes + 15) * 60_000 }, async () => {
  const cluster = await clusterForTest(3, { ...lab.crowdSettings, 'agent.boot_restart_grace': 5, log_level: 'warn' });
  const api = lab.operate(cluster.url, { pollMs: 2000 });
  const { machines } = await lab.labForTest({ machines: fleetSize });
  const images = await Promise.all([1, 2, 3].map(() => lab.imageForTest(lab.randomImage(512 * 1024))));
  async function enroll(machine: lab.LabMachine) {
    // Its disk is new, so the first cleaning is saved.
    const uuid = await lab.makeAvailable(api, machine, { resource_class: 'lab', automated_clean: false });
    await api.set(uuid, 'automated_clean', true);
    return [uuid, machine] as const;
  }
  const fleet = new Map(await Promise.all(machines.map(enroll)));
  const dice = seededDice(`${seed} tenants`);

  async function moveIn(): Promise<string[]> {
    const [tenant, image] = [randomUUID(), dice.pick(images)];
    const uuid = await allocate(api, tenant);
    if (!uuid) return [];
    await insist(() => api.set(uuid, 'instance_info', image.instanceInfo));
    expect(await drive(api, uuid, 'active')).toMatchObject({ allocation_uuid: tenant, power_state: 'power on' });
    await lab.expectRunning(fleet.get(uuid)!, image);
    return [uuid];
  }

  async function moveOut(uuid: string) {
    expect(await drive(api, uuid, 'deleted')).toMatchObject({ allocation_uuid: null, reservation: null });
    const machine = fleet.get(uuid)!;
    expect([await lab.isBootable(machine), machine.machine.isOn(), machine.bmc.state.medium]).toEqual([
      false,
      false,
      null,
    ]);
  }

  const [forProcesses, forMachines] = [seededDice(`${seed} processes`), seededDice(`${seed} machines`)];
  let mishaps = 0;
  async function underChaos<T>(work: Promise<T>) {
    const lanes = [unleash(ofProcesses(cluster), forProcesses), unleash(ofMachines(cluster, machines), forMachines)];
    onTestFinished(() => Promise.allSettled(lanes).then(() => {}));
    const [result, counts] = await Promise.all([work, Promise.all(lanes)]);
    for (const count of counts) mishaps += count;
    return result;
  }

  const end = Date.now() + minutes * 60_000;
  let rounds = 0;
  do {
    const allocated = (await underChaos(Promise.all(Array.from({ length: tenantCount }, moveIn)))).flat();
    expect(allocated.toSorted(), 'each node is allocated exactly once').toEqual([...fleet.keys()].toSorted());
    await underChaos(Promise.all(allocated.map(moveOut)));
    rounds++;
  } while (Date.now() < end);
  console.log(`${rounds * fleetSize} deploys and undeploys, under ${mishaps} mishaps.`);
});
