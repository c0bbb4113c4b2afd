// The checks of this host: its folders, programs and certificates.

import { X509Certificate } from 'node:crypto';
import { accessSync, constants, existsSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { tlsOptions } from '../../api/guards/listener-options.ts';
import { realNow } from '../../base/clock.ts';
import { diskSpace, fullness } from '../../base/disk-space.ts';
import { formatBytes } from '../../base/text.ts';
import type { Node } from '../../model/node.ts';
import type { Settings } from '../../model/settings/index.ts';
import { checkInitiator } from '../../protocols/iscsi/index.ts';
import { openBaseCd } from '../../ramdisk/cd.ts';
import { requireTools, type Tools } from '../../ramdisk/tools.ts';
import { type CheckResult, failed, passed, type RunCheck, warned } from './findings.ts';

const GiB = 1024 ** 3;
const dayMs = 86_400_000;

export const othersMayRead = (path: string): boolean => (statSync(path).mode & 0o007) !== 0;

export function folderVerdict(dataDir: string): CheckResult {
  let nearest = dataDir;
  while (!existsSync(nearest)) nearest = dirname(nearest);
  if (!statSync(nearest).isDirectory()) return failed(`${nearest} is a file. Give --data-dir a folder.`);
  try {
    accessSync(nearest, constants.W_OK | constants.X_OK);
  } catch {
    return failed(`This user cannot write to ${nearest}. Run this as the service's user, or change its owner.`);
  }
  const full = fullness(nearest);
  if (full) return failed(`The disk of ${dataDir} ${full}, so nothing can be stored. Free some space.`);
  const bytes = diskSpace(nearest).free;
  const free = `${formatBytes(bytes)} free`;
  if (bytes < 2 * GiB) return warned(`${dataDir} has only ${free}, and images are cached there. Make room.`);
  return passed(nearest === dataDir ? `${dataDir}, with ${free}.` : `${dataDir} is made at the first start; ${free}.`);
}

export function certificateVerdict(settings: Settings, listener: 'api' | 'machines'): CheckResult | undefined {
  const pem = tlsOptions(settings, listener)?.cert;
  if (!pem) return undefined;
  const end = new Date(new X509Certificate(pem).validTo);
  const [what, day] = [
    `The certificate of the ${listener === 'api' ? 'API' : 'listener for machines'}`,
    end.toISOString().slice(0, 10),
  ];
  if (end.getTime() < realNow()) return failed(`${what} expired on ${day}. Renew it.`);
  return end.getTime() < realNow() + 30 * dayMs
    ? warned(`${what} expires on ${day}. Renew it.`)
    : passed(`${what} holds until ${day}.`);
}

export type Usage = Pick<Node, 'power_interface' | 'boot_interface' | 'deploy_interface'>;

/** A missing program is a failure only where a node or a setting needs it. */
export async function checkPrograms(check: RunCheck, settings: Settings, nodes: readonly Usage[]): Promise<void> {
  const uses = (field: keyof Usage, pattern: RegExp): boolean => nodes.some((node) => pattern.test(node[field]));
  const hasDhcp = settings['dhcp.interface'] !== null;
  const ipxe = { [settings['pxe.bios_loader']]: 'ipxe', [settings['pxe.x86_64_loader']]: 'ipxe' };
  const needs: [name: string, purpose: string, tools: Tools, need: 'now' | 'maybe' | 'no'][] = [
    ['ipmi', 'IPMI', { ipmitool: 'ipmitool' }, uses('power_interface', /^ipmitool$/) ? 'now' : 'maybe'],
    ['images', 'Unpacking images', { 'qemu-img': 'qemu-utils', xz: 'xz-utils', zstd: 'zstd', bzip2: 'bzip2' }, 'maybe'],
    ['dhcp', 'DHCP', { dnsmasq: 'dnsmasq-base', setpriv: 'util-linux' }, hasDhcp ? 'now' : 'no'],
    ['ipxe', 'Booting iPXE', ipxe, hasDhcp || uses('boot_interface', /ipxe$/) ? 'maybe' : 'no'],
    ['grub', 'Booting GRUB', { 'grub-mkimage': 'grub-common' }, uses('boot_interface', /^(pxe|http)$/) ? 'now' : 'no'],
  ];
  for (const [name, purpose, tools, need] of needs.filter((each) => each[3] !== 'no')) {
    await check(name, () => {
      try {
        requireTools(purpose, tools);
        return passed(`Found ${Object.keys(tools).join(', ')}.`);
      } catch (error) {
        return (need === 'now' ? failed : warned)((error as Error).message);
      }
    });
  }
  if (uses('deploy_interface', /^iscsi$/))
    await check('iscsi', () =>
      checkInitiator(AbortSignal.timeout(10_000)).then(() => passed('qemu-img can write over iSCSI.')),
    );
}

export async function ramdiskVerdict(dataDir: string): Promise<CheckResult> {
  const { standIn, size } = await openBaseCd(dataDir);
  if (!standIn) return passed(`It is built (${formatBytes(size)}).`);
  return warned('It is not built, so only simulated machines can boot the agent. Run: wrought ramdisk build');
}
