import { unlessAborted } from '../base/abort.ts';
import { Outage, TransientError } from '../base/retry.ts';
import { messageOf } from '../base/text.ts';
import type { Effect, StepContext, StepDefinition, StepRecords } from '../interfaces/step.ts';
import { urlsIn } from '../model/instance/tenant-urls.ts';
import type { Node } from '../model/node.ts';
import { stepId } from '../model/operation.ts';
import { maybeSameSystem } from '../model/tenancy.ts';
import { findStep, isAbortable } from '../steps/catalogue.ts';
import { callbackTimeout } from '../steps/core/timeouts.ts';
import { commandKey } from '../steps/planner.ts';
import { LeaseLost, StoreUnavailable } from '../store/sql/errors.ts';
import type { Store } from '../store/store.ts';
import { volumesOf } from '../store/volumes.ts';
import { applyEffects } from './effects.ts';
import type { Environment } from './environment.ts';
import { watchingBmc, watchingCalls } from './slow-calls.ts';
import { during, markStarted, type StepResult, type Turn } from './turn.ts';

/** The reason of a step's signal when its operation was aborted or replaced, or the conductor is stopping. */
export class Interrupted extends Error {}

// High, because a death counts against every running step, and an overloaded conductor can be declared dead often.
const mostCrashes = 20;

function recordsOf(store: Store, node: Node): StepRecords {
  const where = { node_uuid: node.uuid };
  return {
    ports: () => store.ports.list({ where }),
    portgroups: () => store.portgroups.list({ where }),
    inventory: () => store.inventories.newest(where),
    inspectionRules: () => store.inspectionRules.list(),
    biosSettings: () => store.biosSettings.list({ where }),
    volumes: () => volumesOf(store, node),
    configDrive: async () => (await store.configDrives.find(where))?.content,
    boot: () => store.agentBoots.find(where),
    bootTimes: () => store.bootTimes.find(where),
    async bootTimesOfOthers(model) {
      const others = { model, node_uuid: { not: node.uuid } };
      const newest = await store.bootTimes.list({ where: others, sort: { key: 'id', direction: 'desc' }, limit: 20 });
      return newest.flatMap(({ seconds }) => seconds);
    },
    parent: async () => (node.parent_node === null ? undefined : store.nodes.get(node.parent_node)),
    children: () => store.nodes.list({ where: { parent_node: node.uuid } }),
    operation: (uuid) => store.operations.get(uuid),
    async bmcNeighbours() {
      if (node.bmc_address === null) return [];
      // One BMC can serve hundreds of machines, so load only the columns needed to rule them out.
      const all = await store.nodes.list({
        where: { bmc_address: node.bmc_address, uuid: { not: node.uuid } },
        columns: ['uuid', 'driver_info'],
      });
      const alike = all.filter((other) => maybeSameSystem(node, other)).map(({ uuid }) => uuid);
      return alike.length === 0 ? [] : store.nodes.list({ where: { uuid: { in: alike } } });
    },
  };
}

/** What a step produces besides its outcome. */
interface SideResults {
  queued: Effect[];
  /** A database error or a lost lease. The step may wrap that error, but its node must not fail because of it. */
  outage?: Error;
}

function trackingOutages<Args extends unknown[], T>(
  side: SideResults,
  call: (...args: Args) => Promise<T>,
): typeof call {
  return (...args) =>
    call(...args).catch((error: unknown) => {
      if (error instanceof LeaseLost || error instanceof StoreUnavailable) side.outage = error;
      throw error;
    });
}

function contextOf(
  env: Environment,
  turn: Turn,
  startedAt: number,
  signal: AbortSignal,
  side: SideResults,
  onSlow: () => void,
): StepContext {
  const { queued } = side;
  const { store, drivers, settings } = env;
  const { lease, node, step } = turn;
  const operation = { ...turn.operation };
  // A BMC can't be fenced, so the lease is checked as late as possible before each command.
  const beforeWrite = trackingOutages(side, async (): Promise<void> => {
    await store.leases.check(lease);
    signal.throwIfAborted();
  });
  const driver = drivers.bind(node, beforeWrite);
  const readers = Object.entries(recordsOf(store, node)) as [string, () => Promise<unknown>][];
  return {
    node,
    operation,
    step,
    key: commandKey(operation),
    startedAt,
    signal,
    settings,
    log: env.log.child({ node: node.uuid, operation: operation.uuid, step: stepId(step) }),
    driver: node.bmc_address === null && !driver.network ? driver : watchingBmc(driver, onSlow),
    drivers: { ...drivers, bind: (other) => drivers.bind(other, beforeWrite) },
    driversApart(onExchange) {
      const own = drivers.apart(onExchange);
      return {
        close: () => own.close(),
        bind: (each, onWrite) => watchingBmc(own.bind(each, beforeWrite, onWrite), onSlow),
      };
    },
    images: watchingCalls(env.images, onSlow),
    dhcp: env.dhcp?.map((each) => watchingCalls(each, onSlow)) ?? [],
    callStepHook: (request, signal) => watchingCalls(drivers, onSlow).callStepHook(request, signal, beforeWrite),
    cloud: Object.fromEntries(Object.entries(env.cloud).map(([name, each]) => [name, watchingCalls(each, onSlow)])),
    requestId: operation.facts.request_id,
    records: Object.fromEntries(
      readers.map(([name, read]) => [name, trackingOutages(side, read)]),
    ) as unknown as StepRecords,
    agentOf: (boot) => watchingCalls(env.agentOf(boot, lease.epoch), onSlow),
    endpoint: env.endpoint,
    cdHasRoom: (source) => env.cdHasRoom(node, source, signal),
    ramdiskIsBuilt: () => env.ramdiskIsBuilt(),
    record: (...effects) => void queued.push(...effects),
    async save(...effects) {
      signal.throwIfAborted();
      const batch = [...queued.splice(0), ...effects];
      const saved = await trackingOutages(side, during)(env, turn, (work) => {
        markStarted(work, startedAt);
        return applyEffects(work, batch, settings);
      });
      if (!saved) throw new Interrupted('The operation has ended.');
      // The step sees its own memo and facts from here on.
      Object.assign(operation, saved.operation);
    },
  };
}

function refusalAfterCrash({ operation: { attempt } }: Turn, definition: StepDefinition): string | null {
  if (attempt.crashes >= mostCrashes)
    return `A conductor died ${mostCrashes} times in a row while running this step. Look at the service's log.`;
  if (attempt.crashes === 0 || attempt.startedAt === null || definition.afterCrash === 'rerun') return null;
  return 'A conductor died during this step, and it is not safe to repeat. Check the machine before you try again.';
}

function refusalInMaintenance({ settings }: Environment, { node, operation, step }: Turn): string | null {
  if (!node.maintenance || settings['conductor.allow_provisioning_in_maintenance'] || operation.failure) return null;
  if (step.phase !== 'clean' && step.phase !== 'deploy') return null;
  if (operation.attempt.startedAt !== null && !isAbortable(node, step)) return null;
  return 'The node is in maintenance, and conductor.allow_provisioning_in_maintenance is false. Take it out of maintenance, and try again.';
}

function patienceOf({ settings }: Environment, { step }: Turn, { patience, needsAgent }: StepDefinition): number {
  const forAgent = Math.min(settings['api.ramdisk_heartbeat_timeout'], callbackTimeout(settings, step.phase).seconds);
  return patience ?? (needsAgent ? forAgent : 120);
}

/**
 * Calls the step once. Throws only if its result can't be stored: the lease is lost, or the database is unreachable.
 */
export async function runStep(
  env: Environment,
  turn: Turn,
  startedAt: number,
  signal: AbortSignal,
  onSlow: () => void,
): Promise<StepResult> {
  const { node, step, operation } = turn;
  const definition = findStep(node, step);
  if (!definition)
    return {
      kind: 'failed',
      message: `The node's ${step.interface} interface no longer has the step ${stepId(step)}.`,
    };
  const refusal = refusalAfterCrash(turn, definition) ?? refusalInMaintenance(env, turn);
  if (refusal) return { kind: 'failed', message: refusal };
  const side: SideResults = { queued: [] };
  const context = contextOf(env, turn, startedAt, signal, side, onSlow);
  try {
    signal.throwIfAborted();
    if (step.fromTenant && operation.attempt.startedAt === null)
      await context.images.checkTenantUrls(node, urlsIn(step.args), signal);
    const delicate = definition.afterCrash === 'fail' || !isAbortable(node, step);
    if (delicate && operation.attempt.startedAt === null) await context.save();
    // What a step does after its signal has fired is refused by its context.
    return { kind: 'outcome', outcome: await unlessAborted(definition.run(context), signal), effects: side.queued };
  } catch (thrown) {
    const error: unknown = signal.aborted ? signal.reason : (side.outage ?? thrown);
    if (error instanceof Interrupted) return { kind: 'interrupted' };
    if (error instanceof LeaseLost || error instanceof StoreUnavailable) throw error;
    if (error instanceof TransientError) {
      const least = error instanceof Outage ? env.settings['openstack.outage_timeout'] : 0;
      const patienceSeconds = Math.max(least, patienceOf(env, turn, definition));
      return { kind: 'transient', message: error.message, patienceSeconds };
    }
    if (error instanceof TypeError) context.log.error({ err: error }, 'A step has a bug');
    return { kind: 'failed', message: messageOf(error) };
  }
}
