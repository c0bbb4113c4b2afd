// Software RAID. Creating never overwrites partitions that are not part of the plan, and can be run again.
import { randomUUID } from 'node:crypto';
import type { JsonObject } from '../../base/json.ts';
import { formatBytes } from '../../base/text.ts';
import { protectedDisks } from '../../wire/disk-choice.ts';
import { describeDisk } from '../../wire/disk-identity.ts';
import { objectsParam } from '../../wire/params.ts';
import { hasType, type Partition, type PartitionTable } from '../../wire/partition-table.ts';
import { rootVolumeName } from '../../wire/raid-volumes.ts';
import { readRaidApplication, readRaidCreation } from '../../wire/step-arguments.ts';
import { readTable, withDisk, writeTable } from '../disk/access.ts';
import { wipeMetadata, wipeRegion } from '../disk/metadata.ts';
import { arrayModel, bootPartitions, type PlannedArray, planArrays } from '../disk/raid-plan.ts';
import type { AgentStepContext } from '../kit/context.ts';
import type { Disk } from '../kit/host.ts';

const isOwnDisk = (disk: Disk): boolean => disk.attachment === 'local' && !disk.readOnly && !disk.array;

const partitionsFor = (disk: Disk, arrays: PlannedArray[]): Partition[] => [
  ...bootPartitions,
  ...arrays.flatMap(({ members }) =>
    members.filter((member) => member.disk === disk).map(({ partition }) => partition),
  ),
];

const same = (a: Partition, b: Partition): boolean =>
  a.number === b.number && a.start === b.start && a.size === b.size && a.type === b.type;

/** The partitions of `wanted` that are not among `present`. */
const lacking = (present: Partition[], wanted: Partition[]): Partition[] =>
  wanted.filter((partition) => !present.some((each) => same(each, partition)));

async function plan({ host, node, signal }: AgentStepContext, config: JsonObject) {
  const disks = await host.disks(signal);
  // Include the disks under a protected array, so that the plan matches where that array already is.
  const kept = protectedDisks(disks, node);
  const underKept = [...kept].flatMap((disk) => disk.array?.members ?? []);
  const usable = disks.filter((disk) => isOwnDisk(disk) && (!kept.has(disk) || underKept.includes(disk.name)));
  return { disks, kept, arrays: planArrays(config, usable) };
}

async function build(
  context: AgentStepContext,
  config: JsonObject,
  wanted: (array: PlannedArray) => boolean,
): Promise<void> {
  const { host, signal, outcome } = context;
  const { disks, kept, arrays } = await plan(context, config);
  const exists = ({ name }: PlannedArray): boolean => disks.some((disk) => disk.array?.volumeName === name);
  const missing = arrays.filter((array) => wanted(array) && !exists(array));
  const present = arrays.filter((array) => wanted(array) || exists(array));

  const tables = new Map<Disk, PartitionTable>();
  for (const disk of new Set(present.flatMap(({ members }) => members.map((member) => member.disk)))) {
    const found = await withDisk(context, disk, readTable);
    const table = found?.label === 'gpt' ? found : { label: 'gpt' as const, id: randomUUID(), partitions: [] };
    const has = (array: PlannedArray): boolean => lacking(table.partitions, partitionsFor(disk, [array])).length === 0;
    const foreign = lacking(partitionsFor(disk, arrays), found?.partitions ?? []).length > 0;
    const usesDisk = ({ members }: PlannedArray): boolean => members.some((member) => member.disk === disk);
    if (foreign || !arrays.filter((array) => exists(array) && usesDisk(array)).every(has))
      throw new Error(
        `${describeDisk(disk)} has other partitions than this RAID configuration needs. ` +
          'Run raid.delete_configuration and deploy.erase_devices_metadata first.',
      );
    if (!missing.some(usesDisk)) continue;
    if (kept.has(disk)) throw new Error(`${describeDisk(disk)} is protected by properties.skip_block_devices.`);
    tables.set(disk, table);
  }

  for (const [disk, table] of tables) {
    const added = lacking(table.partitions, partitionsFor(disk, missing));
    await withDisk(context, disk, async (open) => {
      if (table.partitions.length === 0) await wipeMetadata(open);
      for (const partition of added) await wipeRegion(open, partition);
      const partitions = [...table.partitions, ...added.map((partition) => ({ ...partition, uuid: randomUUID() }))];
      await writeTable(open, { ...table, partitions });
    });
  }
  for (const array of missing) {
    await host.createArray(array, signal);
    const members = array.members.map(({ disk }) => disk.name).join(', ');
    outcome.history.push(
      `Created the RAID ${array.level} volume ${array.name} of ${formatBytes(array.bytes)} on ${members}.`,
    );
  }
  // A new array shows whatever its disks held before.
  for (const disk of await host.disks(signal))
    if (missing.some(({ name }) => name === disk.array?.volumeName)) await withDisk(context, disk, wipeMetadata);

  const namedRoot = present.find(({ root, name }) => root && name !== rootVolumeName);
  const logical_disks = present.map(({ logicalDisk, name, root }) => ({
    ...logicalDisk,
    volume_name: name,
    is_root_volume: root,
  }));
  outcome.node = { raid_config: { logical_disks }, root_device: namedRoot && { model: arrayModel(namedRoot.name) } };
}

export async function createRaid(context: AgentStepContext): Promise<void> {
  const { root, others } = readRaidCreation(context);
  await build(context, context.node.target_raid_config, (array) => (array.root ? root : others));
}

export async function deleteRaid(context: AgentStepContext): Promise<void> {
  const { host, node, signal, outcome } = context;
  const disks = await host.disks(signal);
  const kept = protectedDisks(disks, node);
  const arrays = disks.filter((disk) => disk.array && disk.attachment === 'local');
  for (const array of arrays) {
    if (kept.has(array))
      outcome.history.push(`Kept the array ${array.name}: properties.skip_block_devices protects it.`);
    else await withDisk(context, array, wipeMetadata);
  }
  for (const disk of disks.filter((each) => isOwnDisk(each) && !kept.has(each))) {
    // The partition type also finds the remains of an array that no longer starts.
    const partitions = (await withDisk(context, disk, readTable))?.partitions ?? [];
    const marked = partitions.some((partition) => hasType(partition, 'raid'));
    if (!marked && !arrays.some(({ array }) => array?.members.includes(disk.name))) continue;
    await host.release(disk, signal);
    await withDisk(context, disk, wipeMetadata);
    outcome.history.push(`Removed the software RAID from ${describeDisk(disk)}.`);
  }
  if (!arrays.some((array) => kept.has(array))) outcome.node = { raid_config: {} };
}

export async function applyRaid(context: AgentStepContext): Promise<void> {
  const { config, deleteExisting } = readRaidApplication(context);
  // Plan first, so that an impossible configuration fails before the present one is deleted.
  await plan(context, config);
  if (deleteExisting) await deleteRaid(context);
  await build(context, config, () => true);
}

type Step = (context: AgentStepContext) => Promise<void>;

/**
 * Wraps an erase step to rebuild the node's software RAID afterwards. Erasing destroys the arrays, and the next image
 * would go to one bare disk. The layout comes from `raid_config`, which survives an interrupted clean.
 */
export function keepingRaid(erase: Step): Step {
  return async (context) => {
    await erase(context);
    const recorded = objectsParam(context.node.raid_config, 'logical_disks', []);
    const logical_disks = recorded.filter(({ controller }) => controller === 'software');
    if (logical_disks.length === 0) return;
    await build(context, { logical_disks }, () => true);
    context.outcome.node = undefined;
  };
}
