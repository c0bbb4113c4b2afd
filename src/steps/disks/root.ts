// Checks the disks during a deploy.
//
// Guarantees:
// - The image is written only to the intended disk.
// - With automated cleaning on, a disk that was never erased is not handed to the tenant.
import { done, type Effect, type StepContext, type StepDefinition } from '../../interfaces/step.ts';
import { newDisksStep, strayDisks } from '../../model/disk-state.ts';
import type { RootDisk } from '../../model/disk-types.ts';
import { strayReason, withEraseDue } from '../../model/disks/record.ts';
import {
  asRoot,
  boundRoot,
  chooseRoot,
  expectedRoot,
  findRemembered,
  hasUnknownRoot,
  mayRearrange,
  withRoot,
} from '../../model/disks/root.ts';
import type { Node } from '../../model/node.ts';
import { stepId } from '../../model/operation.ts';
import { hasHints } from '../../wire/disk-choice.ts';
import { describeDisk, type SeenDisk } from '../../wire/disk-identity.ts';
import { rootHintsOf } from '../../wire/hints.ts';
import { runsStockAgent } from '../core/stock-agent.ts';
import { agentBasedDeploys } from '../kit/agent-based.ts';
import { cleansItself } from '../kit/erasing.ts';
import { agentDisks, noteSighting } from './look.ts';

const noteRootDisk = (root_disk: RootDisk | undefined): Effect => ({ kind: 'facts', facts: { root_disk } });

const straysOn = (node: Node, { settings }: StepContext): SeenDisk[] =>
  cleansItself(node, settings) ? strayDisks(node) : [];

async function refuseStrays(context: StepContext, strays: readonly SeenDisk[]): Promise<void> {
  if (strays.length === 0) return;
  const reason = strayReason(strays);
  await context.save({ kind: 'node', change: (node) => withEraseDue(node, reason) });
  throw new Error(
    `${reason}, and may hold anybody's data. Nothing was written. Deploy again to erase the disks first, ` +
      'or keep what is new by naming it in properties.skip_block_devices.',
  );
}

/** Undefined leaves the choice to the agent. `intended` is the disk that a plan or an earlier step chose. */
async function rootAmong(
  context: StepContext,
  node: Node,
  seen: SeenDisk[] | undefined,
  intended: RootDisk | undefined,
): Promise<RootDisk | undefined> {
  if (!seen) return intended ?? boundRoot(node);
  try {
    const disk = intended && !boundRoot(node) ? findRemembered(intended, seen) : chooseRoot(node, seen);
    if (disk) return asRoot(node, disk, seen);
    throw new Error(
      `The disk ${intended && describeDisk(intended.disk)} that was to take the image is gone. Nothing was written.`,
    );
  } catch (error) {
    // ironic-python-agent matches a hint against more spellings of a serial number than its inventory shows.
    if (!intended && !boundRoot(node) && hasHints(rootHintsOf(node)) && (await runsStockAgent(context)))
      return undefined;
    // Store the disks that were just seen, so that the next plan knows them.
    await context.save();
    throw error;
  }
}

export const startDeploy: StepDefinition = {
  id: 'deploy.deploy',
  summary: 'Has the agent booted, and looks at the disks.',
  offeredBy: agentBasedDeploys,
  priority: { deploy: 100 },
  needsAgent: true,
  afterCrash: 'rerun',
  async run(context) {
    const { operation, step, records } = context;
    const { as_planned } = context.operation.facts;
    const later = operation.steps.slice(operation.cursor + 1);
    const writes = later.some((each) => stepId(each) === 'deploy.write_image') && !later.some(mayRearrange);
    // No root disk is recorded for an adopted or imported tenant, but it can't be a disk that was added since.
    const guesses = hasUnknownRoot(context.node);
    const expected =
      writes && (as_planned || guesses)
        ? expectedRoot(context.node, await records.inventory(), later)?.root
        : undefined;
    const seen = await agentDisks(context);
    const node = await noteSighting(context, { during: 'step', seen });
    if (guesses && expected) context.record({ kind: 'node', change: (current) => withRoot(current, expected) });
    const strays = seen ? straysOn(node, context) : [];
    if (as_planned) await refuseStrays(context, strays);
    if (writes) context.record(noteRootDisk(await rootAmong(context, node, seen, expected)));
    if (strays.length === 0) return done;
    const erase = { ...step, step: newDisksStep.slice('deploy.'.length), args: { added_disks: true } };
    context.record({ kind: 'history', severity: 'WARNING', event: `${strayReason(strays)}, so that is erased first.` });
    return { kind: 'done', replan: (rest) => [erase, ...rest] };
  },
};

/** Fixes the root disk, just before the agent is told to write. The node that the agent is sent then names it. */
export async function settleRoot(context: StepContext): Promise<void> {
  const seen = await agentDisks(context);
  const node = await noteSighting(context, { during: 'step', seen });
  // Check again: deploy.deploy can be turned off, and a disk can be plugged in after it.
  if (seen) await refuseStrays(context, straysOn(node, context));
  const root = await rootAmong(context, node, seen, context.operation.facts.root_disk);
  await context.save({ kind: 'node', change: (current) => withRoot(current, root ?? null) }, noteRootDisk(root));
}
