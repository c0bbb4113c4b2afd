import type { Json, JsonObject } from '../base/json.ts';
import type { Exchange } from '../base/recording.ts';
import type { Role } from './caller.ts';
import type { Stored } from './stored.ts';

export interface Port extends Stored {
  node_uuid: string;
  portgroup_uuid: string | null;
  address: string;
  name: string | null;
  description: string | null;
  vendor: string | null;
  category: string | null;
  physical_network: string | null;
  pxe_enabled: boolean;
  is_smartnic: boolean;
  available_for_dynamic_portgroup: boolean;
  local_link_connection: JsonObject;
  internal_info: JsonObject;
  extra: JsonObject;
}

export interface Portgroup extends Stored {
  node_uuid: string;
  address: string | null;
  name: string | null;
  mode: string;
  category: string | null;
  physical_network: string | null;
  standalone_ports_supported: boolean;
  dynamic_portgroup: boolean;
  properties: JsonObject;
  internal_info: JsonObject;
  extra: JsonObject;
}

export interface Chassis extends Stored {
  description: string | null;
  extra: JsonObject;
}

export interface Allocation extends Stored {
  name: string | null;
  node_uuid: string | null;
  state: 'allocating' | 'active' | 'error';
  owner: string | null;
  last_error: string | null;
  resource_class: string | null;
  traits: string[];
  candidate_nodes: string[];
  extra: JsonObject;
}

/** A step as a user names it. */
export type StepRequest = {
  interface: string;
  step: string;
  args?: JsonObject;
  priority?: number;
  execute_on_child_nodes?: boolean;
  limit_child_node_execution?: string[];
  /** The service sets it: somebody other than a system admin chose the URLs in `args`. */
  fromTenant?: true;
};

export interface DeployTemplate extends Stored {
  name: string;
  steps: (StepRequest & { priority: number })[];
  extra: JsonObject;
}

export interface Runbook extends Stored {
  name: string;
  description: string | null;
  public: boolean;
  owner: string | null;
  disable_ramdisk: boolean;
  traits: string[];
  steps: (StepRequest & { order: number })[];
  /** Whether somebody other than a system admin chose URLs in its steps. */
  tenant_steps: boolean;
  extra: JsonObject;
}

export interface InspectionRule extends Stored {
  description: string | null;
  priority: number;
  scope: string | null;
  sensitive: boolean;
  phase: string;
  conditions: JsonObject[];
  actions: JsonObject[];
}

export interface VolumeConnector extends Stored {
  node_uuid: string;
  type: string;
  connector_id: string;
  extra: JsonObject;
}

export interface VolumeTarget extends Stored {
  node_uuid: string;
  volume_type: string;
  volume_id: string;
  boot_index: number;
  properties: JsonObject;
  extra: JsonObject;
}

export interface BiosSetting extends Stored {
  node_uuid: string;
  name: string;
  value: Json;
  /** What the BMC's registry says of it: attribute_type, allowable_values, bounds, read_only and the like. */
  registry: JsonObject;
}

export interface FirmwareComponent extends Stored {
  node_uuid: string;
  component: string;
  initial_version: string;
  current_version: string | null;
  last_version_flashed: string | null;
  vendor: string | null;
  model: string | null;
  serial_number: string | null;
}

/** One result of inspection. A node's newest is its inventory; the others are its inventory history. */
export interface InventoryRecord extends Stored {
  node_uuid: string;
  source: 'agent' | 'bmc';
  /** Whether a part of the machine could not be read, and so may be missing here. */
  incomplete: boolean;
  /** The tenant at that time. */
  instance_uuid: string | null;
  inventory: JsonObject;
  plugin_data: JsonObject;
}

export interface HistoryEvent extends Stored {
  node_uuid: string;
  severity: 'INFO' | 'WARNING' | 'ERROR';
  event_type: string;
  event: string;
  conductor: string | null;
  user: string | null;
  project: string | null;
  state: string | null;
  target_provision_state: string | null;
  duration_seconds: number | null;
}

/** A running system's description from before a rebuild, kept in case the rebuild fails before it writes. */
export interface PreviousInstance extends Stored {
  node_uuid: string;
  /** The node's tenant_since at that time. */
  tenant_since: string | null;
  instance_info: JsonObject;
  config_drive: Json;
}

/** Lets a deleted node's name be told from a name that never existed. */
export interface DeletedNode extends Stored {
  node_uuid: string;
  name: string | null;
  owner: string | null;
  lessee: string | null;
}

/** Kept apart from its node, because it can be 64 MB. */
export interface ConfigDrive extends Stored {
  node_uuid: string;
  /** As it was sent: an object, gzip and base64 text, or a URL. */
  content: Json;
}

/** What the agent handed back at the end of an operation. */
export interface AgentLog extends Stored {
  node_uuid: string;
  operation_uuid: string;
  /** A gzipped tar archive, in base64. */
  archive: string;
}

/** What one step of a certification said to the BMC, with every secret in it. */
export interface RecordingPart extends Stored {
  node_uuid: string;
  operation_uuid: string;
  exchanges: Exchange[];
}

/** Outlives its record, so that a later import doesn't bring back what was deleted here. */
export interface ImportReceipt extends Stored {
  kind: string;
  record_uuid: string;
  source: string;
  /** Hashes of the record in the source, and as it was stored. They cover passwords, so they are secrets too. */
  found: string;
  stored: string;
}

export interface Conductor extends Stored {
  hostname: string;
  conductor_group: string;
  /** The hardware types that it has enabled. */
  drivers: string[];
  /** The shards that it drives; null is all of them. */
  shards: string[] | null;
  alive: boolean;
}

/** The certificate authority that signs the certificate of the listener for machines. Both parts are in PEM. */
export interface Authority extends Stored {
  certificate: string;
  private_key: string;
}

export interface Token extends Stored {
  name: string | null;
  /** The token itself is never stored. */
  hash: string;
  role: Role;
  project: string | null;
  expires_at: string | null;
  revoked_at: string | null;
}
