// What the start of an operation means for the record of a node's disks.
import { timestamp } from '../base/clock.ts';
import { doubted, holdsData } from '../model/disk-state.ts';
import type { Node } from '../model/node.ts';
import type { PlannedStep } from '../model/operation.ts';
import type { Verb } from '../model/states.ts';
import { maybeSameSystem } from '../model/tenancy.ts';
import type { Transaction } from '../store/store.ts';
import { siteStepPrefix } from '../wire/agent-steps.ts';

type DiskRecord = Partial<Pick<Node, 'disk_state' | 'tenant_since'>>;

/** `cleans` is whether the plan has automated cleaning, by which whoever asks for it gives the data up. */
export function disksAtStart(node: Node, verb: Verb, steps: readonly PlannedStep[], cleans: boolean): DiskRecord {
  if (['deploy', 'rebuild', 'adopt'].includes(verb)) return { disk_state: 'in use', tenant_since: timestamp() };
  if (holdsData(node) || ['rescue', 'service'].includes(verb)) {
    return { disk_state: cleans ? 'unerased' : 'in use', tenant_since: node.tenant_since ?? timestamp() };
  }
  if (steps.some(({ step }) => step.startsWith(siteStepPrefix))) return { disk_state: doubted(node) };
  const rearranges = node.disk_state === 'clean' && steps.some((step) => step.interface === 'raid');
  return rearranges ? { disk_state: 'rearranged' } : {};
}

/** A tenant of this node writes to the disks of every other node that means the same machine. */
export async function doubtTwins(tx: Transaction, node: Node): Promise<void> {
  if (node.bmc_address === null) return;
  const erased = { in: ['clean', 'rearranged'] } as const;
  const where = { bmc_address: node.bmc_address, uuid: { not: node.uuid }, disk_state: erased };
  for (const other of await tx.nodes.list({ where, columns: ['uuid', 'driver_info'] })) {
    if (maybeSameSystem(node, other)) await tx.nodes.update(other.uuid, { disk_state: 'unerased' });
  }
}
