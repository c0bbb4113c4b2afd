// Asks the agent and the BMC which disks the machine has, and adds their answers to the disk record.
import { sleep, steadyNow, withDeadline } from '../../base/clock.ts';
import { isObject } from '../../base/json.ts';
import { messageOf } from '../../base/text.ts';
import { valueAt } from '../../inspection/kit/values.ts';
import type { StepContext } from '../../interfaces/step.ts';
import { recordOf } from '../../model/disk-state.ts';
import type { Storage } from '../../model/disk-types.ts';
import { hasUnknownRoot } from '../../model/disks/root.ts';
import { afterSighting, isOtherMachine, knownDisks, type Sighting } from '../../model/disks/sighting.ts';
import type { Node } from '../../model/node.ts';
import { isStockAgent } from '../../model/operation.ts';
import { describeDisk, type SeenDisk } from '../../wire/disk-identity.ts';
import { readSeenDisks } from '../../wire/disk-reading.ts';
import { runningAgent } from '../core/agent-command.ts';

/**
 * Undefined if the agent can't tell. ironic-python-agent lists disks only in the inventory that it sends at start-up.
 */
export async function agentDisks(context: StepContext): Promise<SeenDisk[] | undefined> {
  const boot = await context.records.boot();
  if (isStockAgent(boot)) return readSeenDisks(valueAt(boot?.inspection, 'inventory', 'disks'));
  const params = { with_disks: true, with_contents: hasUnknownRoot(context.node) };
  const answer = await (await runningAgent(context)).call('system.identify', params, context.signal);
  return readSeenDisks(isObject(answer) ? answer.disks : undefined);
}

/** A BMC may find the drives some time after the machine has started. While it is off, waiting would not help. */
async function awaitStorage(context: StepContext, signal: AbortSignal): Promise<Storage | undefined> {
  const { management, power } = context.driver;
  const until = steadyNow() + context.settings['redfish.settle_timeout'] * 1000;
  for (;;) {
    const reading = await management.readStorage?.(signal);
    if (reading?.kind !== 'unknown') return reading?.value ?? undefined;
    if (steadyNow() >= until || (await power.read(signal)) !== 'power on') throw new Error(reading.reason);
    await sleep(context.settings['redfish.job_poll_interval'] * 1000, signal);
  }
}

/** Undefined if the BMC can't tell or fails. The record then keeps the BMC's earlier answer. */
export async function bmcStorage(context: StepContext): Promise<Storage | undefined> {
  const { settings, signal, log } = context;
  const seconds = 120 + settings['redfish.settle_timeout'];
  const late = (): Error => new Error(`no answer within ${seconds} s`);
  try {
    return await withDeadline(seconds * 1000, signal, late, (bounded) => awaitStorage(context, bounded));
  } catch (error) {
    signal.throwIfAborted();
    log.warn({ error: messageOf(error) }, "Could not read the BMC's list of drives");
    return undefined;
  }
}

/** Queues an update of the disk record with what was seen, and returns the node with that update applied. */
export async function noteSighting(context: StepContext, found: Omit<Sighting, 'inventory'>): Promise<Node> {
  const { node, settings, records } = context;
  if (!found.seen && !found.storage) return node;
  const inventory = node.disk_record?.disks ? undefined : (await records.inventory())?.inventory;
  const record = recordOf(node, inventory);
  if (found.seen && found.during !== 'inspection' && isOtherMachine(record, found.seen)) {
    throw new Error(
      `Since the node's BMC was changed, the machine has none of its tenant's disks: ${knownDisks(record).map(describeDisk).join(', ')}. ` +
        'Nothing was erased or written. Correct driver_info. If this is the right machine, tear the node down and inspect it in band.',
    );
  }
  const change = (current: Node): Partial<Node> => afterSighting(current, settings, { ...found, inventory });
  context.record({ kind: 'node', change });
  return { ...node, ...change(node) };
}
