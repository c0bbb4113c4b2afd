// The keys of a node's `driver_internal_info` that Wrought reads or writes. They are stored and /v1 shows them, so never
// rename one. The types are those that Wrought writes. An imported node also has Ironic's other keys, which are kept,
// and its values may have any shape: check a value before you rely on it.
import type { JsonObject } from '../base/json.ts';

/** Who may have a volume's CHAP password. `until` is on the steady clock. */
export type VolumeGrant = { kind: 'nonce'; hash: string } | { kind: 'once'; until: number };

type ShownPhase = 'clean' | 'deploy' | 'service';
/** The visible steps of the running phase, and which of them runs. Only for display; see progress.ts. */
type ShownSteps = { [K in `${ShownPhase}_steps`]?: JsonObject[] } & {
  [K in `${ShownPhase}_step_index`]?: number | null;
};

export type InternalInfo = ShownSteps & {
  /** What the node is doing or waiting for, in words. Only for display. */
  activity?: string;
  /** Copies from the agent's boot record, for clients. */
  agent_url?: string;
  agent_version?: string | null;
  /** The address of the serial console, while it is open. */
  console_url?: string;
  /** The boot device to set before each start, for a BMC that can't remember one. */
  redfish_boot_device?: string;
  /** The `NetworkPurpose` that the node's ports were last set up for. */
  switch_network?: string;
  /** The image cache's receipt for each boot file, by the file's name. */
  boot_files?: Record<string, string>;

  /** The machine has a tenant, whatever its provision state says. */
  holds_tenant?: boolean;
  /** The deploy set the lessee, so the tear-down clears it. */
  automatic_lessee?: boolean;
  /** The partition layout of the last deploy. */
  instance?: JsonObject;
  is_whole_disk_image?: boolean;
  /** The UUID of the tenant's root file system. */
  root_uuid_or_disk_id?: string;
  /** What the running tenant boots; only on a node that boots from the network. */
  boots_from?: 'disk' | 'kernel' | 'iso' | 'volume';
  /** Secure boot was turned on for the tenant, and must be turned off again. */
  secure_boot_for_tenant?: boolean;

  /** Whether the BMC took the last nonce. */
  bmc_carries_nonce?: boolean;
  /** The asset tag to put back, while a nonce is in its place. */
  displaced_asset_tag?: string;
  /** A boot script uses up a `once` grant. */
  volume_grant?: VolumeGrant;
};
