// What a list of steps does to a node's disks, as its last inspection saw them.
import { messageOf } from '../../base/text.ts';
import type { Caller } from '../../model/caller.ts';
import type { Node } from '../../model/node.ts';
import { type PlannedStep, stepId } from '../../model/operation.ts';
import type { NodePlan, PlanDisk } from '../../model/plan.ts';
import { allowed } from '../../model/policy.ts';
import type { InventoryRecord } from '../../model/resources.ts';
import { rootDiskIn } from '../../steps/deploy/check.ts';
import { erasingSteps } from '../../steps/erasing.ts';
import type { Readers } from '../../store/store.ts';
import { notSkipped, rootHintsOf } from '../../wire/hints.ts';
import type { InventoryDisk } from '../../wire/inventory.ts';
import type { App } from '../app.ts';

/** `problem` is why no disk would be chosen. */
type DiskEffects = Pick<NodePlan, 'writes' | 'erases'> & { problem?: string };

const shown = ({ name, size, model, serial }: InventoryDisk): PlanDisk => ({
  name,
  size,
  model: model || null,
  serial: serial || null,
});

export async function newestInventory(source: Readers, { uuid }: Node): Promise<InventoryRecord | undefined> {
  const sort = { key: 'id', direction: 'desc' } as const;
  return (await source.inventories.list({ where: { node_uuid: uuid }, sort, limit: 1 }))[0];
}

function choiceInWords(node: Node): string {
  const hints = JSON.stringify(rootHintsOf(node) ?? {});
  return hints === '{}' ? 'the smallest disk of at least 4 GiB' : `the first disk that matches ${hints}`;
}

export async function diskEffects(
  app: App,
  caller: Caller,
  node: Node,
  steps: readonly PlannedStep[],
): Promise<DiskEffects> {
  const writing = steps.some((step) => stepId(step) === 'deploy.write_image');
  const erasing = [...new Set(steps.filter((step) => !step.child).map(stepId))].filter((id) => id in erasingSteps);
  const needed = (writing || erasing.length > 0) && allowed(caller, 'baremetal:node:inventory:get', node);
  const record = needed ? await newestInventory(app.store, node) : undefined;
  const known = record?.inventory.disks;
  const disks = notSkipped(Array.isArray(known) ? (known as InventoryDisk[]) : [], node.properties).map(shown);
  const erases = erasing.map((step) => ({
    step,
    what: erasingSteps[step] ?? '',
    disks: step.startsWith('raid.') ? [] : disks,
  }));
  if (!writing) return { writes: null, erases };
  const note = choiceInWords(node);
  try {
    const disk = rootDiskIn(record, node, steps);
    return { writes: { disk: disk ? shown(disk) : null, note }, erases };
  } catch (error) {
    return { writes: { disk: null, note }, erases, problem: messageOf(error) };
  }
}
