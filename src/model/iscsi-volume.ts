// Reads volume targets, with the property names of Cinder's iSCSI connections. No error quotes a value.
import { isIPv6 } from 'node:net';
import type { Json } from '../base/json.ts';
import { invalid, type Refusal } from './errors.ts';
import type { Node } from './node.ts';
import type { VolumeConnector, VolumeTarget } from './resources.ts';

export type IscsiPath = { host: string; port: number; iqn: string; lun: number };
export type IscsiVolume = { paths: IscsiPath[]; chap: { user: string; password: string } | null };

export interface NodeVolumes {
  targets: readonly VolumeTarget[];
  connectors: readonly VolumeConnector[];
}

/** The first volume is the one that boots. Without an `initiator`, iPXE makes up a name. */
export type VolumeBoot = { initiator: string | null; volumes: IscsiVolume[] };

export const usesVolumes = ({ storage_interface }: Node): boolean =>
  storage_interface === 'cinder' || storage_interface === 'external';

const mostPaths = 8;
const mostVolumes = 16;
const iscsiName = /^[a-z\d][\w.:-]{0,222}$/i;
const nameForm = 'an iSCSI name such as iqn.2026-01.com.example:disk-1';

const bad = ({ uuid }: VolumeTarget, key: string, must: string): Refusal =>
  invalid(`properties.${key} of volume target ${uuid} must be ${must}.`);

const textOf = (value: Json | undefined): string =>
  typeof value === 'string' || typeof value === 'number' ? String(value).trim() : '';

/** `target_portal` has one value, and `target_portals` one for each path. */
function valuesOf({ properties }: VolumeTarget, key: string): string[] {
  return [properties[`${key}s`] ?? properties[key]].flat().map(textOf);
}

function portalOf(target: VolumeTarget, portal: string): Pick<IscsiPath, 'host' | 'port'> {
  const [, name, ipv6, port = '3260'] = /^(?:(\w[\w.-]{0,252})|\[([\da-f:.]+)\])(?::(\d{1,5}))?$/i.exec(portal) ?? [];
  if (!(name || isIPv6(ipv6 ?? '')) || Number(port) < 1 || Number(port) > 65_535)
    throw bad(target, 'target_portal', 'a host with an optional port, such as 192.0.2.5:3260');
  return { host: name ?? `[${ipv6}]`, port: Number(port) };
}

function pathsOf(target: VolumeTarget): IscsiPath[] {
  const portals = valuesOf(target, 'target_portal');
  if (portals.length === 0 || portals.length > mostPaths)
    throw bad(target, 'target_portals', `a list of 1 to ${mostPaths} portals`);
  const forPath = (key: string, index: number): string => {
    const values = valuesOf(target, key);
    if (values.length === 1 || values.length === portals.length) return values[index] ?? values[0] ?? '';
    throw bad(target, `${key}s`, 'a list with one entry for each of target_portals');
  };
  return portals.map((portal, index) => {
    const place = portalOf(target, portal);
    const [iqn, lun] = [forPath('target_iqn', index), forPath('target_lun', index)];
    if (!iscsiName.test(iqn)) throw bad(target, 'target_iqn', nameForm);
    if (!/^\d{1,5}$/.test(lun) || Number(lun) > 16_383) throw bad(target, 'target_lun', 'a number from 0 to 16383');
    return { ...place, iqn, lun: Number(lun) };
  });
}

function chapOf(target: VolumeTarget): IscsiVolume['chap'] {
  const { properties } = target;
  const method = textOf(properties.auth_method).toLowerCase();
  if (!['', 'none', 'chap'].includes(method)) throw bad(target, 'auth_method', 'CHAP, or left out');
  if (method !== 'chap' && !properties.auth_username && !properties.auth_password) return null;
  const read = (key: string): string => {
    // A space at either end of a password is part of it.
    const value = typeof properties[key] === 'string' ? properties[key] : textOf(properties[key]);
    if (value && Buffer.byteLength(value) <= 255 && !/\p{Cc}/u.test(value)) return value;
    throw bad(target, key, 'one line of 1 to 255 bytes, as CHAP needs both user name and password');
  };
  return { user: read('auth_username'), password: read('auth_password') };
}

const isIscsi = ({ volume_type }: VolumeTarget): boolean => volume_type.toLowerCase() === 'iscsi';

export const hasBootVolume = ({ targets }: NodeVolumes): boolean =>
  targets.some((target) => target.boot_index === 0 && isIscsi(target));

export function requireBootVolume(all: NodeVolumes): void {
  if (!hasBootVolume(all))
    throw invalid(
      'With storage_interface cinder or external and no instance_info.image_source, the node boots from a volume. ' +
        'Create a volume target of type iscsi with boot_index 0, or name an image.',
    );
}

export function volumeBootOf(all: NodeVolumes): VolumeBoot {
  requireBootVolume(all);
  const targets = all.targets.filter(isIscsi).sort((a, b) => a.boot_index - b.boot_index);
  if (targets.length > mostVolumes) throw invalid(`A node can boot with at most ${mostVolumes} iSCSI volume targets.`);
  const connector = all.connectors.find(({ type }) => type === 'iqn');
  if (connector && !iscsiName.test(connector.connector_id))
    throw invalid(`The connector_id of volume connector ${connector.uuid} must be ${nameForm}.`);
  return {
    initiator: connector?.connector_id ?? null,
    volumes: targets.map((target) => ({ paths: pathsOf(target), chap: chapOf(target) })),
  };
}
