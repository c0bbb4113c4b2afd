// The arguments of the agent's steps. The service reads them too, to refuse a bad value before a machine boots.

import { posix } from 'node:path';
import * as v from 'valibot';
import type { JsonObject } from '../base/json.ts';
import { shape } from '../base/schema.ts';
import { clip } from '../base/text.ts';
import type { BuiltInStepId } from './agent-steps.ts';
import {
  type AgentNode,
  countKind,
  countParam,
  flagKind,
  flagParam,
  objectParam,
  objectsParam,
  readParams,
  textKind,
  textParam,
  textsParam,
} from './params.ts';
import { readVolumes } from './raid-volumes.ts';
import { invalidParams } from './refusal.ts';

type Call = { args: JsonObject; node: Pick<AgentNode, 'properties' | 'driver_info' | 'target_raid_config'> };

const day = 86_400;

/** The step's arguments, with defaults from the `driver_info` keys that ironic-python-agent reads. */
function optionsOf({ node, args }: Call, prefix: string): JsonObject {
  const stored = Object.entries(node.driver_info).filter(([key]) => key.startsWith(prefix));
  return { ...Object.fromEntries(stored.map(([key, value]) => [key.slice(prefix.length), value])), ...args };
}

export function readCpuBurnIn(call: Call): { seconds: number; mostThreads: number } {
  const options = optionsOf(call, 'agent_burnin_cpu_');
  return { seconds: countParam(options, 'timeout', day), mostThreads: countParam(options, 'cpu', 0) || Infinity };
}

export function readMemoryBurnIn(call: Call): { seconds: number; bytesOf: (available: number) => number } {
  const options = optionsOf(call, 'agent_burnin_vm_');
  const size = options.bytes ?? '90%';
  const text = typeof size === 'number' || typeof size === 'string' ? String(size) : '';
  const [, amount, unit = ''] = /^([1-9]\d*)([KMGT%]?)$/.exec(text.toUpperCase()) ?? [];
  if (!amount) throw invalidParams('"bytes" must be a size such as 4G, or a share such as 50%.');
  const bytesOf = (available: number): number => {
    const scale = unit === '%' ? available / 100 : 1024 ** ['', 'K', 'M', 'G', 'T'].indexOf(unit);
    return Math.floor(Math.min(available, Number(amount) * scale));
  };
  return { seconds: countParam(options, 'timeout', day), bytesOf };
}

export function readDiskBurnIn(call: Call): { loops: number; seconds: number } {
  const options = optionsOf(call, 'agent_burnin_fio_disk_');
  const loops = countParam(options, 'loops', 4);
  if (loops === 0) throw invalidParams('"loops" must be at least 1.');
  return { loops, seconds: countParam(options, 'runtime', 0) || Infinity };
}

/** Entries that lead to a disk or a boot loader on one; those of network cards and the firmware's tools stay. */
const diskEntries = ['^HD\\(', 'shim.*\\.efi', 'grub.*\\.efi'];

export function readEntryPatterns({ args }: Call): RegExp[] {
  return textsParam(args, 'match_patterns', diskEntries).map((pattern, index) => {
    try {
      return new RegExp(pattern, 'i');
    } catch {
      throw invalidParams(`Item ${index + 1} of "match_patterns" is not a regular expression.`);
    }
  });
}

export interface FileToInject {
  path: string;
  partition: number | undefined;
  mode: number | undefined;
  dirmode: number | undefined;
  owner: number;
  group: number;
  /** Null for a file that is to be deleted. */
  content: Buffer | { url: string; verify: boolean } | null;
}

const ifGiven = v.pipe(
  v.nullish(countKind, null),
  v.transform((value) => value ?? undefined),
);
const fileFields = shape(
  {
    path: textKind,
    content: v.optional(v.unknown()),
    partition: ifGiven,
    deleted: v.nullish(flagKind, false),
    mode: ifGiven,
    dirmode: ifGiven,
    owner: ifGiven,
    group: ifGiven,
  },
  'refuse',
);

function readContent(content: string, verify: boolean): FileToInject['content'] {
  if (/^https?:\/\//.test(content)) return { url: content, verify };
  if (!/^[\w+/\s-]*={0,2}$/.test(content.trimEnd()))
    throw invalidParams('"content" must be base64, or an HTTP(S) URL.');
  return Buffer.from(content, 'base64');
}

export function readFilesToInject({ node, args }: Call): FileToInject[] {
  const verify = flagParam(args, 'verify_ca', true);
  return [...objectsParam(node.properties, 'inject_files', []), ...objectsParam(args, 'files', [])].map((file) => {
    const { path: given, partition, mode, dirmode, owner = -1, group = -1, deleted } = readParams(fileFields, file);
    const path = posix.resolve('/', given);
    if (path === '/' || (posix.dirname(path) === '/' && partition === undefined))
      throw invalidParams(`${clip(path, 200)} must be a file in a folder, or have a "partition".`);
    const content = deleted ? null : readContent(textParam(file, 'content'), verify);
    return { path, partition, mode, dirmode, owner, group, content };
  });
}

export function readRaidCreation({ node, args }: Call): { root: boolean; others: boolean } {
  if (!node.target_raid_config.logical_disks) throw invalidParams('The node has no target_raid_config. Set it first.');
  readVolumes(node.target_raid_config);
  return { root: flagParam(args, 'create_root_volume', true), others: flagParam(args, 'create_nonroot_volumes', true) };
}

export function readRaidApplication({ args }: Pick<Call, 'args'>): { config: JsonObject; deleteExisting: boolean } {
  const config = objectParam(args, 'raid_config');
  readVolumes(config);
  return { config, deleteExisting: flagParam(args, 'delete_existing', true) };
}

const readers: Partial<Record<BuiltInStepId, (call: Call) => unknown>> = {
  'deploy.burnin_cpu': readCpuBurnIn,
  'deploy.burnin_memory': readMemoryBurnIn,
  'deploy.burnin_disk': readDiskBurnIn,
  'deploy.clean_uefi_nvram': readEntryPatterns,
  'deploy.inject_files': readFilesToInject,
  'raid.create_configuration': readRaidCreation,
  'raid.apply_configuration': readRaidApplication,
};

/** Throws the errors that the agent would, as far as they can be found without a machine. */
export function checkAgentArguments(id: string, call: Call): void {
  readers[id as BuiltInStepId]?.(call);
}
