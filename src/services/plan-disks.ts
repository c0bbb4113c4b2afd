// What a list of steps does to a node's disks. It is pure, and makes the same choices as the steps themselves do.
import { isDeepStrictEqual } from 'node:util';
import { isTrue } from '../base/json.ts';
import { messageOf } from '../base/text.ts';
import { objectsAt } from '../inspection/kit/values.ts';
import { newDisksStep, recordOf, sparedOn, unprotected } from '../model/disk-state.ts';
import type { DiskRecord } from '../model/disk-types.ts';
import { expectedRoot, hasUnknownRoot } from '../model/disks/root.ts';
import { listedOnly } from '../model/disks/sighting.ts';
import type { Node } from '../model/node.ts';
import { type PlannedStep, stepId } from '../model/operation.ts';
import type { NodePlan, PlanDisk } from '../model/plan.ts';
import type { InventoryRecord } from '../model/resources.ts';
import type { Settings } from '../model/settings/index.ts';
import { erasingSteps } from '../steps/kit/erasing.ts';
import { siteStepPrefix } from '../wire/agent-steps.ts';
import { hasHints } from '../wire/disk-choice.ts';
import { readDiskFacts } from '../wire/disk-reading.ts';
import type { DiskFacts } from '../wire/disk-results.ts';
import { rootHintsOf } from '../wire/hints.ts';

/** `problem` is why the steps would fail before they touch a disk. */
type DiskEffects = Pick<NodePlan, 'writes' | 'erases'> & { problem?: string };

const shown = ({ name, size, model, serial }: PlanDisk): PlanDisk => ({ name, size, model: model || null, serial });

/** The disks that the BMC has listed and no agent has seen. A node without a record has them in its inventory. */
export const onlyFromBmc = (record: DiskRecord, inventory: InventoryRecord | undefined): DiskFacts[] =>
  record.disks || record.listed ? listedOnly(record) : objectsAt(inventory?.inventory, 'disks').map(readDiskFacts);

function erasedBy(
  settings: Settings,
  node: Node,
  step: PlannedStep,
  inventory: InventoryRecord | undefined,
): Pick<NodePlan['erases'][number], 'disks' | 'others'> {
  const record = recordOf(node, inventory?.inventory);
  if (stepId(step) === newDisksStep) return { disks: [], others: 'the volumes that the RAID step makes' };
  if (step.interface === 'raid' && !step.inBand) {
    const deletes = step.step === 'delete_configuration' || isTrue(step.args.delete_existing);
    const volumes = deletes ? (record.listed ?? []).filter(({ raid }) => raid) : [];
    const more = deletes ? 'any other volume of the RAID controllers, and ' : '';
    return { disks: volumes.map(shown), others: `${more}the drives that the controller is given` };
  }
  const seen = record.disks ?? [];
  const spared = sparedOn(node, seen, settings);
  const isOwn = ({ attachment }: (typeof seen)[number]): boolean => step.interface !== 'raid' || attachment === 'local';
  const fromBmc = onlyFromBmc(record, inventory);
  const disks = [...seen.filter((disk) => !spared.has(disk.name) && isOwn(disk)), ...unprotected(node, fromBmc)];
  const remote = settings['deploy.erase_remote_devices'] && step.interface !== 'raid' ? ', remote ones too' : '';
  return {
    disks: disks.map(shown),
    others: `any ${disks.length > 0 ? 'other ' : ''}disk that the machine has by then${remote}`,
  };
}

function choiceInWords(node: Node): string {
  const hints = rootHintsOf(node);
  if (hasUnknownRoot(node)) return "the disk that holds the tenant's system, or else the smallest of at least 4 GiB";
  return hasHints(hints)
    ? `the first disk that matches ${JSON.stringify(hints)}`
    : 'the smallest local disk of at least 4 GiB';
}

function written(
  node: Node,
  steps: readonly PlannedStep[],
  inventory: InventoryRecord | undefined,
): NodePlan['writes'] {
  const deploying = steps.filter(({ phase }) => phase === 'deploy');
  if (!deploying.some((step) => stepId(step) === 'deploy.write_image')) {
    const installs = deploying.some(
      ({ step, inBand }) => inBand && (step.startsWith(siteStepPrefix) || node.deploy_interface === 'custom-agent'),
    );
    return installs ? { disk: null, note: "whichever disks the site's own steps choose" } : null;
  }
  const { root } = expectedRoot(node, inventory, deploying) ?? {};
  const isLast = root !== undefined && isDeepStrictEqual(root.hint, node.disk_record?.root?.hint);
  return {
    disk: root ? shown(root.disk) : null,
    note: isLast ? 'the disk that took the last image' : choiceInWords(node),
  };
}

export function diskEffects(
  settings: Settings,
  node: Node,
  steps: readonly PlannedStep[],
  inventory: InventoryRecord | undefined,
): DiskEffects {
  const erasing = new Map(
    steps.filter((step) => !step.child && stepId(step) in erasingSteps).map((step) => [stepId(step), step]),
  );
  const effects: DiskEffects = { writes: null, erases: [] };
  try {
    effects.erases = [...erasing].map(([id, step]) => ({
      step: id,
      what: erasingSteps[id] ?? '',
      ...erasedBy(settings, node, step, inventory),
    }));
    effects.writes = written(node, steps, inventory);
    return effects;
  } catch (error) {
    const writes = steps.some((step) => stepId(step) === 'deploy.write_image');
    return { ...effects, writes: writes ? { disk: null, note: choiceInWords(node) } : null, problem: messageOf(error) };
  }
}
