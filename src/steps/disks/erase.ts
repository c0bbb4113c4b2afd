// Runs an erase on the agent.
//
// Guarantee: the service names the disks, and the step fails unless every expected disk was seen and erased.

import { timestamp, toWallTime } from '../../base/clock.ts';
import { isObject, type Json, type JsonObject, objectIn, omit } from '../../base/json.ts';
import { formatBytes } from '../../base/text.ts';
import { CommandFailed } from '../../interfaces/agent.ts';
import { done, type Outcome, type StepContext, type StepDefinition } from '../../interfaces/step.ts';
import { newDisksStep, recordOf, sparedOn, strayDisks } from '../../model/disk-state.ts';
import type { Storage } from '../../model/disk-types.ts';
import { afterErase, newVolumes, seemsBlind, unseenDisks } from '../../model/disks/sighting.ts';
import { type Node, nodeLabel } from '../../model/node.ts';
import { type Attempt, stepId } from '../../model/operation.ts';
import { describeDisk, factsOf, pairAcross, type SeenDisk } from '../../wire/disk-identity.ts';
import { readDiskResults } from '../../wire/disk-reading.ts';
import type { DiskFacts, DiskReport, DiskResult, PhysicalDrive } from '../../wire/disk-results.ts';
import { type AgentAnswer, executeOnAgent, type StepCall } from '../core/agent-command.ts';
import { runsStockAgent } from '../core/stock-agent.ts';
import { erasesWholly } from '../kit/erasing.ts';
import { defineMemo } from '../kit/memo.ts';
import { agentDisks, bmcStorage, noteSighting } from './look.ts';

/** Which disks to erase and which to spare. Decided once, before the agent is called. */
type EraseOrder = {
  /** Null if the agent can't list its disks, and so chooses them itself. */
  erase: DiskFacts[] | null;
  spare: { disk: DiskFacts; reason: string }[];
  unseen: DiskFacts[];
  /** If set, the step fails with this message even when the agent succeeds. */
  problem: string | null;
  drives: PhysicalDrive[] | null;
};

const memo = defineMemo<{ 'erase order': EraseOrder }>();

/** Picks the disks for a step that erases only some of them. */
type Scope = (node: Node) => { names: string[]; unseen: DiskFacts[] };

const lackingDriver = "If it is still in the machine, the ramdisk lacks its controller's driver, or it has failed.";

function unseenProblem(node: Node, unseen: readonly DiskFacts[]): string {
  const names = unseen.map((disk) => `${describeDisk(disk)}, ${formatBytes(disk.size)}`).join('; ');
  const commands = unseen.map(({ serial, wwn, name }) => `--forget ${JSON.stringify(serial ?? wwn ?? name)}`);
  return (
    `The ramdisk does not see ${names}, so that was not erased. ${lackingDriver} ` +
    `If it was taken out, run: wrought disks ${nodeLabel(node)} ${commands.join(' ')}`
  );
}

const noDisksProblem =
  "The ramdisk found no disk of the machine's own, so nothing was erased. It may lack the controller's driver. " +
  'If the machine has no disk, set properties.local_gb to 0.';

/** Combines both views: the BMC knows which disks are RAID volumes, and the agent knows which drives are visible. */
function compare(
  seen: readonly SeenDisk[],
  storage: Storage | undefined,
): Pick<EraseOrder, 'drives'> & { disks: DiskFacts[] } {
  const facts = seen.map(factsOf);
  if (!storage) return { disks: facts, drives: null };
  const direct = storage.drives.filter(({ role }) => role === 'direct').map(({ disk }) => disk);
  const volumes = pairAcross([...storage.volumes, ...direct], facts).slice(0, storage.volumes.length);
  const visible = pairAcross(
    storage.drives.map(({ disk }) => disk),
    facts,
  );
  return {
    disks: facts.map((disk, at) => (volumes.some((pair) => pair?.index === at) ? { ...disk, raid: 'hardware' } : disk)),
    drives: storage.drives.map((drive, at) =>
      drive.role !== 'member' && visible[at]?.by === 'identity' ? { ...drive, role: 'direct' } : drive,
    ),
  };
}

async function decide(context: StepContext, scope: Scope | undefined): Promise<EraseOrder> {
  const [seen, storage] = [await agentDisks(context), await bmcStorage(context)];
  const node = await noteSighting(context, { during: 'step', seen, storage });
  const { disks, drives } = compare(seen ?? [], storage);
  if (!seen) return { erase: null, spare: [], unseen: [], problem: null, drives };
  const spared = sparedOn(node, seen, context.settings);
  const only = scope?.(node);
  const spare = disks.flatMap((disk) => {
    const reason = spared.get(disk.name) ?? (only?.names.includes(disk.name) === false && 'it is not new');
    return reason ? { disk, reason } : [];
  });
  const erase = disks.filter((disk) => !spare.some((each) => each.disk === disk));
  // A burn-in doesn't mark the machine as erased, so a missing disk doesn't fail it.
  if (context.step.step === 'burnin_disk') return { erase, spare, unseen: [], problem: null, drives };
  const unseen = only?.unseen ?? unseenDisks(node);
  const isBlind = !only && seemsBlind(node, storage);
  return {
    erase,
    spare,
    unseen,
    problem: unseen.length > 0 ? unseenProblem(node, unseen) : isBlind ? noDisksProblem : null,
    drives,
  };
}

/** ironic-python-agent takes no list of disks, but skips those that match a hint. */
function stockSkips({ erase, spare }: EraseOrder): JsonObject[] {
  // `<in>` also covers the disk's partitions, which it erases one by one.
  const isPartOfAnother = (name: string): boolean => erase?.some((disk) => disk.name.includes(name)) === true;
  return spare.map(({ disk: { name } }) => ({ name: `${isPartOfAnother(name) ? 's==' : '<in>'} ${name}` }));
}

/** ironic-python-agent names no method and verifies nothing. It lists disks only after a successful `erase_devices`. */
function stockResults(order: EraseOrder, step: string, answer: Json, failed: boolean, times: Times): DiskResult[] {
  const listed = Object.keys(objectIn(answer)).filter((name) => name.startsWith('/dev/'));
  const method =
    step === 'erase_devices_metadata' ? { kind: 'metadata' as const } : { kind: 'unreported' as const, said: null };
  const resultOf = (disk: DiskFacts): DiskResult => {
    if (failed) return { disk, outcome: 'failed', reason: 'ironic-python-agent does not say how far it got', ...times };
    if (listed.length > 0 && !listed.includes(disk.name))
      return { disk, outcome: 'skipped', reason: 'ironic-python-agent passed over it', ...times };
    return { disk, outcome: 'erased', method, verification: 'none', fallback_reason: null, ...times };
  };
  return [...(order.erase ?? []).map(resultOf), ...sparedResults(order, times)];
}

type Times = Pick<DiskResult, 'started_at' | 'finished_at'>;

const sparedResults = ({ spare }: EraseOrder, times: Times): DiskResult[] =>
  spare.map((each) => ({ ...each, outcome: 'skipped', ...times }));

const unseenResults = ({ unseen }: EraseOrder, times: Times): DiskResult[] =>
  unseen.map((disk) => ({ disk, outcome: 'failed', reason: 'the ramdisk does not see it', ...times }));

/** The disks of an erase that ended with no answer from the agent. None of them counts as erased. */
export function interruptedErase(attempt: Attempt): Pick<DiskReport, 'disks' | 'drives'> {
  const order = memo.read({ attempt })['erase order'];
  if (!order) return { disks: [], drives: null };
  const times = { started_at: '', finished_at: '' };
  const reason = 'the erase was interrupted, so any of its data may be left';
  const failed = (order.erase ?? []).map((disk): DiskResult => ({ disk, outcome: 'failed', reason, ...times }));
  return { disks: [...failed, ...sparedResults(order, times), ...unseenResults(order, times)], drives: order.drives };
}

function ownResults(order: EraseOrder, answer: Json, now: string): DiskResult[] {
  const named = [...(order.erase ?? []), ...order.spare.map(({ disk }) => disk)];
  return readDiskResults(isObject(answer) ? answer.disks : null, now).map((result) => {
    const raid = named.find(({ name }) => name === result.disk.name)?.raid ?? result.disk.raid;
    return { ...result, disk: { ...result.disk, raid } };
  });
}

async function recordResults(
  context: StepContext,
  order: EraseOrder,
  step: string,
  answer: Json,
  failure: string | null,
): Promise<void> {
  const isStock = await runsStockAgent(context);
  const times = { started_at: timestamp(toWallTime(context.startedAt)), finished_at: timestamp() };
  const results = isStock
    ? stockResults(order, step, answer, failure !== null, times)
    : ownResults(order, answer, times.finished_at);
  const unseen = unseenResults(order, times);
  const notErased = (order.erase ?? []).filter(
    // A software array vanishes when its disks are erased, but ironic-python-agent still lists it from its boot.
    ({ name, raid }) =>
      raid !== 'software' && !results.some(({ disk, outcome }) => disk.name === name && outcome === 'erased'),
  );
  const notErasedMessage =
    !failure && notErased.length > 0 && `The agent did not erase ${notErased.map(describeDisk).join(', ')}.`;
  const error = [failure, notErasedMessage, order.problem].filter(Boolean).join(' ') || null;
  const by = isStock ? 'stock-agent' : 'agent';
  const whole =
    order.erase !== null && error === null && stepId(context.step) !== newDisksStep && step !== 'burnin_disk';
  const enough = step !== 'erase_devices_metadata' || !erasesWholly(context.settings);
  context.record(
    { kind: 'node', change: (node) => afterErase(node, results, { whole, enough }) },
    {
      kind: 'disk-report',
      report: { step: `deploy.${step}`, by, error, disks: [...results, ...unseen], drives: order.drives },
    },
  );
  if (error) {
    await context.save();
    throw new Error(error);
  }
  // Erasing ends the software arrays, and the agent builds the node's own again.
  const hasArrays = results.some(({ disk }) => disk.raid === 'software') || 'logical_disks' in context.node.raid_config;
  if (hasArrays && !isStock) await noteSighting(context, { during: 'step', seen: await agentDisks(context) });
}

export async function eraseOnAgent(context: StepContext, call: StepCall, scope?: Scope): Promise<Outcome> {
  const order = await memo.once(context, 'erase order', () => decide(context, scope));
  if (scope && order.erase === null)
    throw new Error('The agent does not list its disks, so the new ones cannot be told from the others.');
  if (scope && order.erase?.length === 0 && !order.problem) return done;
  const isStock = await runsStockAgent(context);
  const told = isStock ? { skips: stockSkips(order) } : { disks: order.erase ?? undefined };
  let answer: AgentAnswer;
  try {
    answer = await executeOnAgent(context, { ...call, ...told });
  } catch (error) {
    if (error instanceof CommandFailed) await recordResults(context, order, call.step, error.outcome, error.message);
    throw error;
  }
  if (answer.kind === 'wait') return answer;
  await recordResults(context, order, call.step, answer.result, null);
  return done;
}

export const eraseNewDisks: StepDefinition = {
  id: newDisksStep,
  summary: 'Erases the disks and RAID volumes that the last cleaning did not reach, and no others.',
  needsAgent: true,
  afterCrash: 'rerun',
  async run(context) {
    const { settings, step, node: before } = context;
    const withStrays = step.args.added_disks === true;
    if (!withStrays && !recordOf(before).listed?.some(({ made }) => made === 'new')) return done;
    const name = erasesWholly(settings) ? 'erase_devices' : 'erase_devices_metadata';
    return eraseOnAgent(context, { interface: 'deploy', step: name, args: {}, phase: 'clean' }, (node) => {
      const volumes = newVolumes(node);
      const disks = [...volumes.flatMap(({ disk }) => disk ?? []), ...(withStrays ? strayDisks(node) : [])];
      return {
        names: disks.map((disk) => disk.name),
        unseen: volumes.flatMap(({ volume, disk }) => (disk ? [] : omit(volume, ['place', 'made']))),
      };
    });
  },
};
