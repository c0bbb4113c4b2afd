// The commands with which NVMe and ATA disks erase themselves.

import { basename } from 'node:path';
import { ProgramFailed, run } from '../../base/spawn.ts';
import type { EraseMethod } from '../../wire/disk-results.ts';
import type { Disk } from '../kit/host.ts';
import { namesIn } from './sysfs.ts';

/** An ATA secure erase needs a password on the disk, and removes it when done. This one is no secret. */
const ataPassword = 'wrought';

export interface AtaSecurity {
  supported: boolean;
  enabled: boolean;
  frozen: boolean;
  enhanced: boolean;
}

/** From the output of `hdparm -I`. */
export function parseAtaSecurity(identity: string): AtaSecurity {
  const lines = (/^Security:.*\n((?:[ \t].*\n?)*)/m.exec(identity)?.[1] ?? '').split('\n').map((line) => line.trim());
  return {
    supported: lines.includes('supported'),
    enabled: lines.includes('enabled'),
    frozen: lines.includes('frozen'),
    enhanced: lines.includes('supported: enhanced erase'),
  };
}

/** Runs a program that queries a disk. Returns its output, or '' if the program fails. */
async function ask(program: string, args: string[], signal: AbortSignal): Promise<string> {
  try {
    return (await run(program, args, { signal })).stdout;
  } catch (error) {
    if (error instanceof ProgramFailed) return '';
    throw error;
  }
}

/** A SATA disk reports the vendor "ATA", even behind a SAS controller. */
async function ataSecurityOf(disk: Disk, signal: AbortSignal): Promise<AtaSecurity> {
  return parseAtaSecurity(disk.vendor === 'ATA' ? await ask('hdparm', ['-I', disk.path], signal) : '');
}

const security = (disk: Disk, action: string, password = ataPassword): string[] => [
  '--user-master',
  'u',
  `--security-${action}`,
  password,
  disk.path,
];

/** An erase that lost power leaves the disk locked, with our password or with ironic-python-agent's empty one. */
export async function unlockAta(disk: Disk, signal: AbortSignal): Promise<void> {
  for (const password of [ataPassword, 'NULL']) {
    if (!(await ataSecurityOf(disk, signal)).enabled) return;
    await ask('hdparm', security(disk, 'unlock', password), signal);
    await ask('hdparm', security(disk, 'disable', password), signal);
  }
}

export async function eraseAta(disk: Disk, signal: AbortSignal): Promise<EraseMethod | undefined> {
  const { supported, enabled, frozen, enhanced } = await ataSecurityOf(disk, signal);
  // Much firmware freezes every disk at boot. That is no fault, and such a disk is overwritten.
  if (!supported || frozen) return undefined;
  if (enabled) throw new Error('it has an ATA password that is not ours');
  await run('hdparm', security(disk, 'set-pass'), { signal });
  try {
    await run('hdparm', security(disk, enhanced ? 'erase-enhanced' : 'erase'), { signal });
  } catch (error) {
    if (!signal.aborted) await unlockAta(disk, signal);
    throw error;
  }
  if ((await ataSecurityOf(disk, signal)).enabled) throw new Error('its ATA erase did not finish');
  return { kind: 'ata-secure-erase', enhanced };
}

/** The `--ses` of `nvme format` for a controller, if formatting one namespace is possible and spares the others. */
export function nvmeEraseSetting(
  { oacs = 0, fna = 0 }: { oacs?: number; fna?: number },
  namespaces: number,
): { ses: number } | undefined {
  const canFormat = (oacs & 0b10) !== 0;
  const takesAllNamespaces = (fna & 0b11) !== 0;
  if (!canFormat || (takesAllNamespaces && namespaces > 1)) return undefined;
  return { ses: fna & 0b100 ? 2 : 1 };
}

export async function eraseNvme(disk: Disk, signal: AbortSignal): Promise<EraseMethod | undefined> {
  const controller: unknown = JSON.parse((await ask('nvme', ['id-ctrl', disk.path, '-o', 'json'], signal)) || '{}');
  const prefix = basename(disk.name).replace(/\d+$/, '');
  const namespaces = namesIn('/sys/block').filter((name) => name.startsWith(prefix)).length;
  // Over a fabric, other namespaces may belong to other hosts.
  const setting = nvmeEraseSetting(controller as object, disk.attachment === 'local' ? namespaces : Infinity);
  if (setting) await run('nvme', ['format', disk.path, `--ses=${setting.ses}`, '--force'], { signal });
  return setting && { kind: 'nvme-format', cryptographic: setting.ses === 2 };
}
