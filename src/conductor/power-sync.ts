// Reads every idle node's power state now and then. It takes no lease and writes only what has changed.
import { createHash } from 'node:crypto';
import { realTimeout, sleep, steadyNow, withDeadline } from '../base/clock.ts';
import { createLimiter } from '../base/limiter.ts';
import { messageOf } from '../base/text.ts';
import type { Node, PowerState } from '../model/node.ts';
import { drives, type NodePlacement } from '../model/placement.ts';
import type { Conductor } from '../model/resources.ts';
import { heldStates, runningStates, waitingStates } from '../model/states.ts';
import { maybeSameSystem } from '../model/tenancy.ts';
import { addHistory, type NewHistoryEntry, publicText } from '../store/history.ts';
import { withinReach } from '../store/leases.ts';
import type { Environment } from './environment.ts';
import { reportPower } from './power-reports.ts';

const pageSize = 200;
const readingSeconds = 120;
// A read that takes longer gives up its slot, so that dead BMCs don't hold up the round.
const slotMs = 1000;
// Nodes are loaded a page at a time. One that waited longer than this for a slot is loaded again.
const freshMs = 1000;
const unwatched = new Set<string>(['enroll', ...runningStates, ...waitingStates, ...heldStates]);

/** The conductor that polls this node. The highest hash wins, so one that joins or leaves moves only its own share. */
export function watcherOf(node: NodePlacement & { uuid: string }, live: readonly Conductor[]): Conductor | undefined {
  const able = live.filter((conductor) => drives(conductor, node));
  const score = ({ hostname }: Conductor): number =>
    createHash('sha256').update(`${hostname} ${node.uuid}`).digest().readUInt32BE();
  return able.length < 2 ? able[0] : able.reduce((best, each) => (score(each) > score(best) ? each : best));
}

export type ForcePower = (node: string, state: PowerState) => Promise<void>;

/** Returns the function that does one round. */
export function powerSync(env: Environment, forcePower: ForcePower, signal: AbortSignal): () => Promise<void> {
  const { store, settings, log } = env;
  const slots = createLimiter(settings['conductor.sync_power_state_workers']);
  const reading = new Set<string>();
  const failures = new Map<string, { count: number; at: number }>();

  /** A node that changed while its BMC was read may have had its power changed too, so it waits for the next round. */
  const write = (before: Node, change: Partial<Node>, entry?: Omit<NewHistoryEntry, 'event_type'>): Promise<void> =>
    store.transaction(async (tx) => {
      const node = await tx.nodes.lock(before.uuid);
      if (!node || node.updated_at !== before.updated_at || node.reservation !== null) return;
      await tx.nodes.update(node.uuid, change);
      await reportPower(tx, settings, node, change);
      if (entry) await addHistory(tx, node, { ...entry, event_type: 'monitoring' });
    });

  function isDue(node: Node): boolean {
    if (unwatched.has(node.provision_state) || node.reservation !== null || node.target_power_state !== null)
      return false;
    if (!node.maintenance) return true;
    const pause = settings['conductor.power_failure_recovery_interval'] * 1000;
    return node.fault === 'power failure' && pause > 0 && steadyNow() - (failures.get(node.uuid)?.at ?? 0) >= pause;
  }

  async function failed(node: Node, error: unknown): Promise<void> {
    const count = (failures.get(node.uuid)?.count ?? 0) + 1;
    failures.set(node.uuid, { count, at: steadyNow() });
    if (node.maintenance || count <= settings['conductor.power_state_sync_max_retries']) return;
    const event = publicText(
      node,
      `The power state could not be read ${count} times in a row, so the node is in maintenance until its BMC answers again. ${messageOf(error)}`,
    );
    const change = {
      maintenance: true,
      maintenance_reason: event,
      fault: 'power failure',
      last_error: event,
      power_state: null,
    } as const;
    await write(node, change, { severity: 'ERROR', event });
  }

  /**
   * If another node points at the same machine, the power is not switched back: that node may have started a tenant.
   */
  async function sharesMachine(node: Node): Promise<boolean> {
    if (node.bmc_address === null) return false;
    const where = { bmc_address: node.bmc_address, uuid: { not: node.uuid } };
    return (await store.nodes.list({ where, columns: ['driver_info'] })).some((other) => maybeSameSystem(node, other));
  }

  const isInSelfTest = async (node: Node): Promise<boolean> =>
    (await env.drivers.bind(node).management.readBootProgress?.(signal))?.selfTest === 'running';

  async function found(node: Node, state: PowerState, health: string | null): Promise<void> {
    const seen = { power_state: state, power_observed: true, health };
    const forcing = settings['conductor.force_power_state_during_sync'];
    if (node.maintenance) {
      const last_error = node.last_error === node.maintenance_reason ? null : node.last_error;
      const event = `The BMC answers again, and the machine's state is "${state}". The node is out of maintenance.`;
      return write(
        node,
        { ...seen, maintenance: false, maintenance_reason: null, fault: null, last_error },
        { severity: 'INFO', event },
      );
    }
    if (state === node.power_state || node.power_state === null) {
      return state !== node.power_state || health !== node.health || (forcing && !node.power_observed)
        ? write(node, seen)
        : undefined;
    }
    const event = `The machine's state is "${state}", though "${node.power_state}" was recorded.`;
    const forcible =
      node.power_observed && !node.power_lock && !(node.disable_power_off && node.power_state === 'power off');
    if (!forcing || !forcible || (await sharesMachine(node))) return write(node, seen, { severity: 'WARNING', event });
    // A BMC starts its machine by itself to flash it. A later round switches it back.
    if (state === 'power on' && (await isInSelfTest(node))) return;
    if ((await store.nodes.get(node.uuid))?.updated_at !== node.updated_at) return;
    await write(node, {}, { severity: 'WARNING', event: `${event} Switching it back.` });
    await forcePower(node.uuid, node.power_state);
  }

  async function sync(listed: Node, listedAt: number): Promise<void> {
    const { uuid } = listed;
    const node = performance.now() - listedAt < freshMs ? listed : await store.nodes.get(uuid);
    if (!node || !isDue(node)) return;
    const { power, management } = env.drivers.bind(node);
    const late = (): Error => new Error(`The BMC did not answer within ${readingSeconds} s.`);
    let answer: [PowerState | 'unknown', string | null];
    try {
      answer = await withDeadline(readingSeconds * 1000, signal, late, async (bounded) => [
        await power.read(bounded),
        (await management.readHealth?.(bounded).catch(() => undefined)) ?? node.health,
      ]);
    } catch (error) {
      return signal.aborted ? undefined : failed(node, error);
    }
    failures.delete(uuid);
    if (answer[0] !== 'unknown') await found(node, answer[0], answer[1]);
  }

  function start(node: Node, listedAt: number): Promise<void> {
    const { uuid } = node;
    reading.add(uuid);
    return new Promise((release) => {
      const timer = realTimeout(release, slotMs);
      void sync(node, listedAt)
        .catch((error: unknown) => log.warn({ node: uuid }, `Power sync: ${messageOf(error)}`))
        .finally(() => {
          reading.delete(uuid);
          clearTimeout(timer);
          release();
        });
    });
  }

  return async () => {
    const where = withinReach(env.self);
    const live = await store.conductors.list({ where: { alive: true } });
    const pages = Math.ceil((await store.nodes.count(where)) / pageSize);
    for (let after: { id: number } | undefined; ; ) {
      const began = performance.now();
      const page = await store.nodes.list({
        where,
        after,
        limit: pageSize,
        columns: ['id', 'uuid', 'conductor_group', 'shard', 'driver', 'provision_state'],
      });
      const mine = page.filter(
        (node) =>
          !unwatched.has(node.provision_state) &&
          !reading.has(node.uuid) &&
          watcherOf(node, live)?.uuid === env.self.uuid,
      );
      for await (const whole of store.nodes.scan({ where: { id: { in: mine.map(({ id }) => id) } } }))
        await Promise.all(whole.filter(isDue).map((node) => slots.run(() => start(node, began), signal)));
      if (page.length < pageSize) return;
      after = page.at(-1);
      // Spread over the interval, so that a large fleet is a steady trickle.
      const shareMs = (settings['conductor.sync_power_state_interval'] * 900) / Math.max(1, pages);
      await sleep(Math.max(0, began + shareMs - performance.now()), signal);
    }
  };
}
