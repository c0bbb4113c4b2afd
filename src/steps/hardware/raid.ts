// Hardware RAID.
//
// Guarantees:
// - All changes are planned first, so a layout that can't be built deletes nothing.
// - Changes are made one at a time, as some controllers demand. Each counts only once the controller shows it.

import { isDeepStrictEqual } from 'node:util';
import { timestamp } from '../../base/clock.ts';
import { isTrue, type JsonObject, objectsIn, omit } from '../../base/json.ts';
import { type Reading, unknown, valueIfKnown } from '../../base/reading.ts';
import type { BmcJob } from '../../interfaces/firmware.ts';
import type { Controller, RaidChange, Volume } from '../../interfaces/raid.ts';
import { done, type Effect, type Outcome, type StepContext, type StepDefinition } from '../../interfaces/step.ts';
import { afterUnseenRaid } from '../../model/disks/sighting.ts';
import { invalid } from '../../model/errors.ts';
import type { Node } from '../../model/node.ts';
import { runsStockAgent } from '../core/stock-agent.ts';
import { bmcStorage, noteSighting } from '../disks/look.ts';
import { defineMemo } from '../kit/memo.ts';
import { hasStartedMachine, requireAnswer } from './discovery.ts';
import { driverPart, hasEnded, jobState, lookAgain, onRequest, outOfBand, sendOnce } from './jobs.ts';
import { emptied, type LogicalDisk, logicalDisks, planCreation, planDeletion } from './raid-plan.ts';
import {
  awaitAgent,
  finish,
  isPrepared,
  prepareRestart,
  restartHasBegun,
  restartOnce,
  selfTestIsOver,
} from './restart.ts';

const memo = defineMemo<{
  changes: RaidChange[];
  /** The ids of the volumes before the change. */
  [change: `before ${string}`]: string[];
  [change: `job ${string}`]: BmcJob;
  /** What evidenceOf() found once the change was done: for a new volume, its id. */
  [index: `made ${number}`]: string;
  /** The disk record has the change. */
  [index: `noted ${number}`]: boolean;
  /** When the BMC first could not show the controllers. */
  [stage: `blind ${string}`]: number;
  /** The node's raid_config has the result. */
  stored: boolean;
}>();

const readControllers = (context: StepContext): Promise<Reading<Controller[]>> =>
  driverPart(context, 'raid').read(context.signal);

const wording: Readonly<Record<RaidChange['kind'], string>> = {
  delete: 'delete a volume',
  'clear-foreign': 'clear a foreign configuration',
  'raid-mode': 'switch to RAID mode',
  convert: 'convert drives for RAID',
  create: 'create a volume',
};

/** Undefined until the controller shows the change. For a new volume, returns the volume's id. */
function evidenceOf(change: RaidChange, controllers: Controller[], earlier: string[]): string | undefined {
  const controller = controllers.find(({ id }) => id === change.controller);
  if (!controller) return undefined;
  const { volumes, drives, isHba } = controller;
  if (change.kind === 'create')
    return volumes.find(({ id, level }) => level === change.level && !earlier.includes(id))?.id;
  const remains =
    change.kind === 'delete'
      ? volumes.some(({ id }) => id === change.volume)
      : change.kind === 'convert'
        ? drives.some(({ id, state }) => change.drives.includes(id) && state === 'plain')
        : change.kind === 'clear-foreign'
          ? drives.some(({ state }) => state === 'foreign')
          : isHba;
  return remains ? undefined : change.kind;
}

/** A controller may be out of sight while the machine restarts. */
async function awaitSight(context: StepContext, stage: string, reason: string): Promise<Outcome> {
  const limit = context.settings['redfish.job_timeout'];
  if ((await memo.secondsSince(context, `blind ${stage}`)) <= limit)
    return lookAgain(context, 'Waiting for the BMC to show the RAID controllers.');
  throw new Error(`The BMC did not show the RAID controllers within ${limit} s (redfish.job_timeout). ${reason}`);
}

/** Sends the change, unless the controller already shows it. */
async function sendChange(context: StepContext, change: RaidChange, name: string, controllers: Controller[]) {
  const earlier = await memo.once(context, `before ${name}`, () => volumesOf(controllers).map(({ id }) => id));
  await memo.once(context, `job ${name}`, async () => {
    if (evidenceOf(change, controllers, earlier) !== undefined) return null;
    await prepareRestart(context, name);
    return sendOnce(context, name, () => driverPart(context, 'raid').apply(change, context.signal));
  });
}

async function applyChange(context: StepContext, change: RaidChange, index: number): Promise<Outcome> {
  const name = `change ${index + 1}`;
  const what = `${wording[change.kind]} on ${change.controller} (${name})`;
  if (memo.read(context.operation)[`job ${name}`] === undefined) {
    // The last change may have restarted the machine, and this one may stop it.
    const agent = restartHasBegun(context, name) ? done : await awaitAgent(context);
    if (agent.kind === 'wait') return agent;
    const before = await readControllers(context);
    if (before.kind === 'unknown' && !isPrepared(context, name)) return awaitSight(context, name, before.reason);
    await sendChange(context, change, name, valueIfKnown(before) ?? []);
  }
  const { [`job ${name}` as const]: job = null, [`before ${name}` as const]: earlier = [] } = memo.read(
    context.operation,
  );
  const state = await jobState(context, job, what);
  if (isPrepared(context, name)) await restartOnce(context, name);
  const working = lookAgain(context, `Waiting for the BMC to ${what}.`);
  if (state === 'running') return working;
  if (hasEnded(state)) {
    // Read after the job, so that its result is there.
    const after = await readControllers(context);
    if (after.kind === 'unknown') return awaitSight(context, name, after.reason);
    const evidence = evidenceOf(change, after.value, earlier);
    if (evidence !== undefined) {
      await context.save(memo.set(`made ${index}`, evidence));
      return done;
    }
    if (restartHasBegun(context, name) && (await selfTestIsOver(context, name, true))) {
      await context.save(layoutEffect(after.value, undefined));
      throw new Error(`The BMC took the request to ${what}, but did not do it, even in a restart. Look at its log.`);
    }
  }
  await restartOnce(context, name);
  return working;
}

const rootIn = ({ raid_config }: Node): JsonObject | undefined =>
  objectsIn(raid_config.logical_disks).find((disk) => disk.is_root_volume);

/** Stores what the controllers hold. A root device hint is replaced only if an earlier layout had set it. */
function layoutEffect(controllers: Controller[], rootId: string | undefined): Effect {
  const change = (node: Node): Partial<Node> => {
    const old = rootIn(node);
    const logical_disks = controllers.flatMap(({ id: controller, volumes }) =>
      volumes.map(({ id, name, level, bytes, drives, wwn }) => {
        const hint = wwn === null ? undefined : { [wwn.length > 18 ? 'wwn_with_extension' : 'wwn']: wwn };
        const stillRoot = id === old?.id && isDeepStrictEqual(hint, old.root_device_hint);
        return {
          id,
          name,
          controller,
          raid_level: level,
          size_gb: Math.floor(bytes / 1024 ** 3),
          physical_disks: drives,
          is_root_volume: rootId === undefined ? stillRoot : id === rootId,
          root_device_hint: hint,
        };
      }),
    );
    const isOurs = isDeepStrictEqual(node.properties.root_device, old?.root_device_hint);
    const root_device = logical_disks.find((disk) => disk.is_root_volume)?.root_device_hint;
    return {
      raid_config: logical_disks.length > 0 ? { logical_disks, last_updated: timestamp() } : {},
      properties: {
        ...(root_device && { root_device }),
        ...omit(node.properties, isOurs ? ['root_device'] : []),
      },
    };
  };
  return { kind: 'node', change };
}

const volumesOf = (controllers: Controller[]): Volume[] => controllers.flatMap(({ volumes }) => volumes);

/**
 * While the machine is off, a BMC may list the drives and none of their volumes. A step that creates a volume finds that
 * out when it reads its own back. One that only deletes must look with the machine on.
 */
function askControllers(context: StepContext, onlyDeletes: boolean) {
  const findsNothing = (controllers: Controller[]): boolean => onlyDeletes && volumesOf(controllers).length === 0;
  return requireAnswer<Controller[]>(context, {
    what: 'the RAID controllers',
    async read() {
      const reading = await readControllers(context);
      const isOpen = reading.kind === 'known' && findsNothing(reading.value);
      return isOpen && (await context.driver.power.read(context.signal)) === 'power off'
        ? unknown('The BMC shows no volumes. The machine is off.')
        : reading;
    },
    isEmpty: (controllers) =>
      controllers.every(({ drives, volumes }) => drives.length + volumes.length === 0) ||
      (findsNothing(controllers) && hasStartedMachine(context)),
  });
}

async function configure(context: StepContext, deletes: boolean, disks: LogicalDisk[]): Promise<Outcome> {
  let { changes } = memo.read(context.operation);
  if (!changes) {
    const found = await askControllers(context, disks.length === 0);
    if (found.kind === 'wait') return found;
    await noteSighting(context, { during: 'step', storage: await bmcStorage(context) });
    changes = deletes
      ? [...planDeletion(found.value), ...planCreation(disks, emptied(found.value))]
      : planCreation(disks, found.value);
    await context.save(memo.set('changes', changes));
  }
  for (const [index, change] of changes.entries()) {
    const outcome = memo.read(context.operation)[`made ${index}`] ? done : await applyChange(context, change, index);
    if (outcome.kind === 'wait') return outcome;
    // Record the volumes after each change, since a new volume can look just like a deleted one.
    await memo.once(context, `noted ${index}`, async () => {
      const storage = await bmcStorage(context);
      if (!storage) context.record({ kind: 'node', change: afterUnseenRaid });
      await noteSighting(context, { during: 'raid', storage });
      return true;
    });
  }
  if (!memo.read(context.operation).stored) {
    const result = await readControllers(context);
    if (result.kind === 'unknown') return awaitSight(context, 'result', result.reason);
    if (deletes && volumesOf(result.value).length > changes.filter(({ kind }) => kind === 'create').length) {
      await context.save(layoutEffect(result.value, undefined));
      throw new Error('The BMC now shows volumes that it had left out. Power the machine on, and run the step again.');
    }
    const root = changes.findIndex((change) => change.kind === 'create' && change.isRoot);
    await context.save(
      layoutEffect(result.value, memo.read(context.operation)[`made ${root}`]),
      memo.set('stored', true),
    );
  }
  const outcome = await finish(context);
  // ironic-python-agent lists disks only at start-up, so the next step that needs it must boot it again.
  if (outcome.kind === 'done' && (await runsStockAgent(context))) context.record({ kind: 'end-boot' });
  return outcome;
}

function chosenDisks(args: JsonObject, node: Node): LogicalDisk[] {
  const { raid_config, create_root_volume = true, create_nonroot_volumes = true } = args;
  for (const flag of ['create_root_volume', 'create_nonroot_volumes', 'delete_existing']) {
    if (!/^(true|false)$/i.test(JSON.stringify(args[flag] ?? true).replaceAll('"', '')))
      throw invalid(`The argument "${flag}" must be true or false.`);
  }
  const disks =
    raid_config === undefined
      ? logicalDisks(node.target_raid_config, 'target_raid_config')
      : logicalDisks(raid_config, 'raid_config');
  const chosen = disks.filter(({ isRoot }) => isTrue(isRoot ? create_root_volume : create_nonroot_volumes));
  if (chosen.length > 0) return chosen;
  throw invalid('create_root_volume and create_nonroot_volumes leave no volume to create.');
}

const creating = {
  ...outOfBand,
  restarts: true,
  abortable: false,
  checkArgs: (args, node) => void chosenDisks(args, node),
  run: (context) =>
    configure(context, isTrue(context.step.args.delete_existing), chosenDisks(context.step.args, context.node)),
} satisfies Partial<StepDefinition>;

const flags = {
  create_root_volume: { description: 'Whether to create the root volume. Default: true.' },
  create_nonroot_volumes: { description: 'Whether to create the other volumes. Default: true.' },
  delete_existing: { description: 'Whether to delete all volumes first. Default: false.' },
};

export const raidSteps: readonly StepDefinition[] = [
  {
    ...outOfBand,
    id: 'raid.delete_configuration',
    summary: 'Deletes all hardware RAID volumes.',
    priority: onRequest,
    restarts: true,
    abortable: false,
    run: (context) => configure(context, true, []),
  },
  {
    ...creating,
    id: 'raid.create_configuration',
    summary: "Creates the hardware RAID volumes of the node's target_raid_config.",
    priority: { clean: 0, service: 0 },
    args: flags,
  },
  {
    ...creating,
    id: 'raid.apply_configuration',
    summary: 'Creates the hardware RAID volumes that it is given.',
    priority: { deploy: 0, service: 0 },
    args: {
      raid_config: {
        description: 'The layout, in the form of target_raid_config.',
        required: true,
        example: { logical_disks: [{ raid_level: '0', size_gb: 100 }] },
      },
      ...flags,
    },
  },
];
