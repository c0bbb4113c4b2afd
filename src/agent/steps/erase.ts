// The three erase steps.
//
// Guarantee: every disk gets a result, and the step fails unless every chosen disk was erased.
import { timestamp } from '../../base/clock.ts';
import { createLimiter } from '../../base/limiter.ts';
import { formatBytes, messageOf } from '../../base/text.ts';
import { protectedDisks, sparedDisks } from '../../wire/disk-choice.ts';
import { describeDisk, factsOf, findDisk } from '../../wire/disk-identity.ts';
import {
  type DiskFacts,
  type DiskResult,
  type EraseMethod,
  methodInWords,
  type Verification,
} from '../../wire/disk-results.ts';
import { countParam, flagParam } from '../../wire/params.ts';
import { withDisk } from '../disk/access.ts';
import { verifyMetadataGone, wipeMetadata } from '../disk/metadata.ts';
import { plantMarkers, verifyPass, writeNoise, writeZeros } from '../disk/overwrite.ts';
import type { AgentStepContext } from '../kit/context.ts';
import type { Disk } from '../kit/host.ts';

type Erasure = { method: EraseMethod; verification: Verification; fallback_reason?: string };

/** Erases one disk, reports the fraction done, and returns how it was erased. */
type DiskWork = (disk: Disk, report: (fraction: number) => void) => Promise<Erasure>;

const option = ({ node }: AgentStepContext, name: string, fallback: boolean): boolean =>
  flagParam(node.driver_internal_info, name, fallback);

function lineOf(title: string, result: DiskResult): string {
  const { disk, started_at, finished_at } = result;
  if (result.outcome === 'skipped') return `${title} skipped ${describeDisk(disk)}: ${result.reason}.`;
  const subject = `${title} of ${describeDisk(disk)}, ${formatBytes(disk.size)}`;
  if (result.outcome !== 'erased') return `${subject} failed: ${result.reason}.`;
  const fallback = result.fallback_reason ? `, after its own erase failed (${result.fallback_reason})` : '';
  const seconds = Math.max(0, Date.parse(finished_at) - Date.parse(started_at)) / 1000;
  return `${subject}: ${methodInWords(result.method)}${fallback}, verified, in ${seconds.toFixed(1)} s.`;
}

/** Runs destructive work on every disk that may be erased, in parallel. One disk's failure stops no other. */
export async function onErasableDisks(context: AgentStepContext, title: string, work: DiskWork): Promise<void> {
  const { host, node, named, signal, outcome } = context;
  const disks = await host.disks(signal);
  const spared = sparedDisks(disks, node);
  const results: DiskResult[] = (outcome.disks = []);
  function report(result: DiskResult): void {
    results.push(result);
    outcome.history.push(lineOf(title, result));
  }
  const notErased = (disk: DiskFacts, verdict: 'skipped' | 'failed', reason: string, started_at = timestamp()): void =>
    report({ disk, outcome: verdict, reason, started_at, finished_at: timestamp() });

  const facts = disks.map(factsOf);
  const places = named?.map((disk) => findDisk(disk, named, facts));
  for (const disk of named?.filter((_, index) => places?.[index] === -1) ?? []) notErased(disk, 'failed', 'it is gone');
  const chosen = disks.filter((disk, index) => {
    const reason = spared.get(disk.name) ?? (places?.includes(index) === false && 'this step is for other disks');
    if (reason) notErased(factsOf(disk), 'skipped', reason);
    return !reason;
  });
  if (!named && disks.every((disk) => disk.attachment === 'virtual-media')) {
    const none = `${title} found no disk. If the machine has one, the ramdisk lacks its controller's driver.`;
    // The node is recorded as having a disk. Succeeding would hand its data to the next tenant.
    if (Number(node.properties.local_gb) > 0) throw new Error(`${none} If it has none, set properties.local_gb to 0.`);
    outcome.history.push(none);
  }

  // If an array shares its disks with a protected array, erase the array itself instead of those disks.
  const keptNames = [...protectedDisks(disks, node)].map((disk) => disk.name);
  const physical = chosen.filter(({ array }) => !array || array.members.some((member) => keptNames.includes(member)));
  const fractions = new Map(physical.map((disk) => [disk, 0]));
  const total = physical.reduce((sum, disk) => sum + disk.size, 0);

  async function attempt(disk: Disk, action: DiskWork): Promise<void> {
    const started_at = timestamp();
    const advance = (fraction: number): void => {
      const done = [...fractions.set(disk, fraction)].reduce((sum, [each, part]) => sum + each.size * part, 0);
      context.progress(`${title} of ${physical.length} disk${physical.length === 1 ? '' : 's'}`, done / total);
    };
    try {
      if (disk.readOnly) throw new Error('it is read-only; to pass over such disks set deploy.erase_skip_read_only');
      await host.release(disk, signal);
      const { fallback_reason = null, ...how } = await action(disk, advance);
      if (fractions.has(disk)) advance(1);
      report({ disk: factsOf(disk), outcome: 'erased', ...how, fallback_reason, started_at, finished_at: timestamp() });
    } catch (error) {
      notErased(factsOf(disk), 'failed', messageOf(error).replace(/\.$/, ''), started_at);
    }
  }

  // Wipe the other arrays first: their contents can be found only while they run, and erasing their disks stops them.
  for (const array of chosen.filter((disk) => !physical.includes(disk)))
    await attempt(array, (disk) => eraseMetadataOf(context, disk));
  const limiter = createLimiter(countParam(node.driver_internal_info, 'disk_erasure_concurrency', 0) || Infinity);
  await Promise.all(physical.map((disk) => limiter.run(() => attempt(disk, work))));
  signal.throwIfAborted();
  const failures = results.filter((result) => result.outcome === 'failed');
  if (failures.length > 0) throw new Error(failures.map((result) => lineOf(title, result)).join(' '));
}

async function eraseMetadataOf(context: AgentStepContext, disk: Disk): Promise<Erasure> {
  await withDisk(context, disk, wipeMetadata);
  await withDisk(context, disk, verifyMetadataGone);
  return { method: { kind: 'metadata' }, verification: 'metadata-read-back' };
}

async function eraseByCommand(context: AgentStepContext, disk: Disk, ata: boolean): Promise<Erasure | undefined> {
  const allowed = {
    nvme: option(context, 'agent_enable_nvme_secure_erase', true),
    ata: ata && option(context, 'agent_enable_ata_secure_erase', true),
  };
  const verify = await withDisk(context, disk, async (open) => {
    // Wipe first, because the markers overwrite the partition table, which the wipe needs.
    await wipeMetadata(open);
    return plantMarkers(open);
  });
  const method = await context.host.eraseByCommand(disk, allowed, context.signal);
  if (method) await withDisk(context, disk, verify);
  return method && { method, verification: 'markers' };
}

async function overwrite(context: AgentStepContext, disk: Disk, report: (fraction: number) => void): Promise<Erasure> {
  const passes = countParam(context.node.driver_internal_info, 'agent_erase_devices_iterations', 1);
  // With no random pass, the zero pass is forced. Otherwise the data would stay.
  const zeros = passes === 0 || option(context, 'agent_erase_devices_zeroize', true);
  let done = 0;
  const advance = (bytes: number): void => report((done += bytes) / (disk.size * (passes + Number(zeros) + 1)));
  const key = await withDisk(context, disk, async (open) => {
    let last: Buffer | null = null;
    for (let pass = 0; pass < passes; pass++) last = await writeNoise(open, open.size, advance);
    if (!zeros) return last;
    await writeZeros(open, advance);
    return null;
  });
  await withDisk(context, disk, (open) => verifyPass(open, open.size, key, advance));
  return { method: { kind: 'overwrite', random_passes: passes, zeros }, verification: 'read-back' };
}

export function eraseMetadata(context: AgentStepContext): Promise<void> {
  return onErasableDisks(context, 'Erase', (disk) => eraseMetadataOf(context, disk));
}

export function eraseExpress(context: AgentStepContext): Promise<void> {
  return onErasableDisks(context, 'Erase', async (disk) => {
    try {
      return (await eraseByCommand(context, disk, false)) ?? (await eraseMetadataOf(context, disk));
    } catch (error) {
      return { ...(await eraseMetadataOf(context, disk)), fallback_reason: messageOf(error) };
    }
  });
}

export function eraseDevices(context: AgentStepContext): Promise<void> {
  return onErasableDisks(context, 'Erase', async (disk, report) => {
    let fallback_reason: string | undefined;
    try {
      const erasure = await eraseByCommand(context, disk, true);
      if (erasure) return erasure;
    } catch (error) {
      context.signal.throwIfAborted();
      if (!option(context, 'agent_continue_if_secure_erase_failed', false))
        throw new Error(`${messageOf(error)}; to overwrite it instead set deploy.continue_if_disk_secure_erase_fails`);
      fallback_reason = messageOf(error);
    }
    return { ...(await overwrite(context, disk, report)), fallback_reason };
  });
}
