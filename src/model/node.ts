import { isObject, type JsonObject } from '../base/json.ts';
import type { BootMode } from '../wire/layout.ts';
import type { DiskRecord, DiskState } from './disk-types.ts';
import type { InternalInfo } from './internal-info.ts';
import type { ProvisionState } from './states.ts';
import type { Stored } from './stored.ts';

export const interfaceKinds = [
  'bios',
  'boot',
  'console',
  'deploy',
  'firmware',
  'inspect',
  'management',
  'network',
  'power',
  'raid',
  'rescue',
  'storage',
  'vendor',
] as const;
export type InterfaceKind = (typeof interfaceKinds)[number];
export type InterfaceFields = { [K in InterfaceKind as `${K}_interface`]: string };

export type PowerState = 'power on' | 'power off';
export type PowerTarget = PowerState | 'rebooting' | 'soft power off' | 'soft rebooting';

/**
 * While a node has one, nothing changes its machine's power. `PUT /wrought/v1/nodes/:node/lock` with `{reason?}` sets
 * it, and DELETE lifts it; both, and GET, answer with a `LockStatus`.
 */
export type PowerLock = { reason: string | null; user: string | null; project: string | null; locked_at: string };

export type { BootMode };

export const faults = [
  'power failure',
  'clean failure',
  'service failure',
  'rescue abort failure',
  'restored from backup',
  'held after import',
] as const;
export type Fault = (typeof faults)[number];

export interface Node extends Stored, InterfaceFields {
  name: string | null;
  description: string | null;
  driver: string;
  driver_info: JsonObject;
  driver_internal_info: InternalInfo;
  properties: JsonObject;
  extra: JsonObject;
  network_data: JsonObject;
  traits: string[];
  resource_class: string | null;
  chassis_uuid: string | null;
  parent_node: string | null;
  conductor_group: string;
  shard: string | null;
  owner: string | null;
  lessee: string | null;

  instance_uuid: string | null;
  instance_name: string | null;
  instance_info: JsonObject;
  allocation_uuid: string | null;

  provision_state: ProvisionState;
  target_provision_state: ProvisionState | null;
  provision_updated_at: string | null;
  power_state: PowerState | null;
  /** Whether power_state comes from our own reading, and not from an import. */
  power_observed: boolean;
  target_power_state: PowerState | null;
  boot_mode: BootMode | null;
  secure_boot: boolean | null;
  health: string | null;
  last_error: string | null;
  clean_step: JsonObject;
  deploy_step: JsonObject;
  service_step: JsonObject;
  raid_config: JsonObject;
  target_raid_config: JsonObject;
  inspection_started_at: string | null;
  inspection_finished_at: string | null;
  console_enabled: boolean;

  maintenance: boolean;
  maintenance_reason: string | null;
  fault: Fault | null;
  protected: boolean;
  protected_reason: string | null;
  retired: boolean;
  retired_reason: string | null;
  automated_clean: boolean | null;
  disable_power_off: boolean;
  power_lock: PowerLock | null;

  /** This and the next four are set only through model/disks. */
  disk_state: DiskState;
  disk_record: DiskRecord | null;
  /** Why the last erase no longer counts. */
  erase_due: string | null;
  /** A question about which machine this is. Nothing is erased or written until a person has answered it. */
  machine_doubt: string | null;
  /** When its last deploy or adoption began. It tells one tenant from the next. */
  tenant_since: string | null;

  /** Digests of the URLs that somebody other than a system admin has set: see instance/tenant-urls.ts. */
  tenant_urls: string[];
  /** Whether redfish_fingerprint was set without the password. If so, a new address needs the password again. */
  pin_unproven: boolean;

  /** The conductor that holds the node's lease. */
  reservation: string | null;
  /** The BMC's host and port, in one form however driver_info spells them. Finds nodes that share a BMC. */
  bmc_address: string | null;
}

/** How messages name a node. */
export function nodeLabel(node: Pick<Node, 'name' | 'uuid'>): string {
  return node.name ?? node.uuid;
}

/** Capabilities are written as an object, as JSON text, or as "key:value,key:value". */
export function parseCapabilities(value: unknown): Map<string, string> {
  if (isObject(value)) {
    return new Map(
      Object.entries(value).map(([key, each]) => [key, typeof each === 'string' ? each : JSON.stringify(each)]),
    );
  }
  if (typeof value !== 'string') return new Map();
  try {
    return parseCapabilities(JSON.parse(value));
  } catch {
    const pairs = value.split(',').map((pair) => /^([^:]+):(.*)$/s.exec(pair));
    return new Map(pairs.flatMap((pair) => (pair?.[1] && pair[2] ? [[pair[1].trim(), pair[2].trim()]] : [])));
  }
}

/** The tenant's value (instance_info) overrides the operator's (properties). */
export function capability(node: Pick<Node, 'instance_info' | 'properties'>, name: string): string | undefined {
  return (
    parseCapabilities(node.instance_info.capabilities).get(name) ??
    parseCapabilities(node.properties.capabilities).get(name)
  );
}

/** The mode that was asked for, else the one the machine is in; null when neither is known. */
export function wantedBootMode(node: Node): BootMode | null {
  const asked = capability(node, 'boot_mode') ?? node.instance_info.deploy_boot_mode;
  const mode = typeof asked === 'string' ? asked.toLowerCase() : null;
  return mode === 'uefi' || mode === 'bios' ? mode : node.boot_mode;
}
