// Reads what an agent says about disks, without trusting its shape.
import { isObject, type Json, type JsonObject, objectIn } from '../base/json.ts';
import { remoteTransports, type SeenDisk } from './disk-identity.ts';
import type { DiskFacts, DiskResult, EraseMethod } from './disk-results.ts';

const mostDisks = 2000;

const text = (value: Json | undefined, longest = 255): string | null =>
  (typeof value === 'string' && value.trim().slice(0, longest)) || null;
const count = (value: Json | undefined): number => (typeof value === 'number' && value > 0 ? value : 0);
const objects = (value: Json | undefined): JsonObject[] =>
  Array.isArray(value) ? value.slice(0, mostDisks).filter(isObject) : [];
const texts = (value: Json | undefined): string[] =>
  Array.isArray(value) ? value.slice(0, mostDisks).flatMap((each) => text(each) ?? []) : [];
const oneOf = <T extends string>(value: Json | undefined, ...choices: T[]): T | undefined =>
  choices.find((each) => each === value);

const commonOf = (disk: JsonObject): Omit<DiskFacts, 'raid' | 'rotational'> => ({
  name: text(disk.name) ?? '',
  vendor: text(disk.vendor),
  model: text(disk.model),
  serial: text(disk.serial),
  wwn: text(disk.wwn),
  size: count(disk.size),
  by_path: text(disk.by_path),
  tran: text(disk.tran),
});

export const readDiskFacts = (disk: JsonObject): DiskFacts => ({
  ...commonOf(disk),
  rotational: typeof disk.rotational === 'boolean' ? disk.rotational : null,
  raid: oneOf(disk.raid, 'hardware', 'software') ?? null,
});

function readSeenDisk(disk: JsonObject): SeenDisk {
  const common = commonOf(disk);
  // An inventory has no `attachment` or `array`, and one from ironic-python-agent 10 no `tran`.
  const isRemote = remoteTransports.includes(common.tran ?? '') || /-(fc|iscsi)-/.test(common.by_path ?? '');
  const array = isObject(disk.array) ? disk.array : common.name.startsWith('/dev/md') ? {} : undefined;
  const otherPaths = objects(disk.otherPaths).map((path) => ({
    name: text(path.name) ?? '',
    hctl: text(path.hctl),
    by_path: text(path.by_path),
  }));
  const memberOf = texts(disk.memberOf);
  const holds = oneOf(disk.holds, 'system', 'partitions');
  return {
    ...common,
    model: common.model ?? '',
    rotational: disk.rotational === true,
    wwn_with_extension: text(disk.wwn_with_extension),
    wwn_vendor_extension: text(disk.wwn_vendor_extension),
    hctl: text(disk.hctl),
    logical_sectors: count(disk.logical_sectors),
    physical_sectors: count(disk.physical_sectors),
    attachment: oneOf(disk.attachment, 'local', 'remote', 'virtual-media') ?? (isRemote ? 'remote' : 'local'),
    readOnly: disk.readOnly === true,
    ...(holds && { holds }),
    ...(otherPaths.length > 0 && { otherPaths }),
    ...(memberOf.length > 0 && { memberOf }),
    ...(array && { array: { volumeName: text(array.volumeName), members: texts(array.members) } }),
  };
}

/** From an agent's list or inventory. Undefined where there is no list: unknown is not empty. */
export const readSeenDisks = (disks: Json | undefined): SeenDisk[] | undefined =>
  Array.isArray(disks) ? objects(disks).map(readSeenDisk) : undefined;

function readMethod(method: Json | undefined): EraseMethod {
  const { kind, ...of } = objectIn(method);
  if (kind === 'metadata' || kind === 'sparse') return { kind };
  if (kind === 'overwrite') return { kind, random_passes: count(of.random_passes), zeros: of.zeros === true };
  if (kind === 'burn-in') return { kind, passes: count(of.passes), bytes: count(of.bytes) };
  if (kind === 'ata-secure-erase') return { kind, enhanced: of.enhanced === true };
  if (kind === 'nvme-format') return { kind, cryptographic: of.cryptographic === true };
  return { kind: 'unreported', said: text(kind) };
}

/** `now` replaces a time that can't be parsed. */
export function readDiskResults(results: Json | undefined, now: string): DiskResult[] {
  const time = (value: Json | undefined): string => {
    const ms = Date.parse(text(value) ?? '');
    return Number.isNaN(ms) ? now : new Date(ms).toISOString();
  };
  return objects(results).map((result) => {
    const disk = readDiskFacts(objectIn(result.disk));
    const common = { disk, started_at: time(result.started_at), finished_at: time(result.finished_at) };
    if (result.outcome !== 'erased') {
      const reason = text(result.reason, 2000) ?? 'the agent gave no reason';
      return { ...common, outcome: result.outcome === 'skipped' ? 'skipped' : 'failed', reason };
    }
    return {
      ...common,
      outcome: 'erased',
      method: readMethod(result.method),
      verification: oneOf(result.verification, 'read-back', 'markers', 'metadata-read-back') ?? 'none',
      fallback_reason: text(result.fallback_reason, 2000),
    };
  });
}
