// Each table's columns: how a value is stored, and what a new record gets when it is left out.

import type { ActionRecord, ActionResultRecord } from '../model/action-records.ts';
import type { BootTimes } from '../model/boot-time.ts';
import type { CertificateRecord, SigningKey } from '../model/certificate.ts';
import type { HostDocument, HostRecord } from '../model/host-record.ts';
import { keysOutline, progressOutline } from '../model/lost-secrets.ts';
import type { Node } from '../model/node.ts';
import { type AgentBoot, freshAttempt, type Operation } from '../model/operation.ts';
import type { Receipt } from '../model/receipt.ts';
import type * as resources from '../model/resources.ts';
import type { RestoreHold } from '../model/restore.ts';
import type { Stored } from '../model/stored.ts';
import type { Webhook } from '../model/webhook.ts';

/** In `json`, the values that look secret are encrypted; a `secret` is encrypted whole. */
export type Encoding = 'plain' | 'flag' | 'json' | 'secret';

export interface ColumnDefinition {
  encoding: Encoding;
  fallback: unknown;
  /** For a `secret`: the harmless part of a value, which is stored unencrypted and survives a lost key. */
  outline?(value: never): unknown;
}

export interface TableDefinition<T> {
  name: string;
  /** What messages call one record. */
  noun: string;
  columns: Record<keyof T & string, ColumnDefinition>;
}

const plain: ColumnDefinition = { encoding: 'plain', fallback: null };
const plainOr = (fallback: string | number): ColumnDefinition => ({ encoding: 'plain', fallback });
const flag = (fallback: boolean | null): ColumnDefinition => ({ encoding: 'flag', fallback });
const json = (fallback: unknown): ColumnDefinition => ({ encoding: 'json', fallback });
const secret = (fallback: unknown): ColumnDefinition => ({ encoding: 'secret', fallback });
const object = json({});
const array = json([]);

function table<T extends Stored>(
  name: string,
  noun: string,
  own: Record<Exclude<keyof T, keyof Stored>, ColumnDefinition>,
): TableDefinition<T> {
  const columns = { id: plain, uuid: plain, created_at: plain, updated_at: plain, ...own };
  return { name, noun, columns: columns as TableDefinition<T>['columns'] };
}

/** Parents come before their children, which is the order for copying. */
export const tables = {
  chassis: table<resources.Chassis>('chassis', 'chassis', { description: plain, extra: object }),
  nodes: table<Node>('nodes', 'node', {
    name: plain,
    description: plain,
    driver: plain,
    driver_info: object,
    driver_internal_info: object,
    properties: object,
    extra: object,
    network_data: object,
    traits: array,
    resource_class: plain,
    chassis_uuid: plain,
    parent_node: plain,
    conductor_group: plainOr(''),
    shard: plain,
    owner: plain,
    lessee: plain,
    instance_uuid: plain,
    instance_name: plain,
    instance_info: object,
    allocation_uuid: plain,
    provision_state: plainOr('enroll'),
    target_provision_state: plain,
    provision_updated_at: plain,
    power_state: plain,
    power_observed: flag(false),
    target_power_state: plain,
    boot_mode: plain,
    secure_boot: flag(null),
    health: plain,
    last_error: plain,
    clean_step: object,
    deploy_step: object,
    service_step: object,
    raid_config: object,
    target_raid_config: object,
    inspection_started_at: plain,
    inspection_finished_at: plain,
    console_enabled: flag(false),
    maintenance: flag(false),
    maintenance_reason: plain,
    fault: plain,
    protected: flag(false),
    protected_reason: plain,
    retired: flag(false),
    retired_reason: plain,
    automated_clean: flag(null),
    disable_power_off: flag(false),
    power_lock: json(null),
    disk_state: plainOr('unerased'),
    disk_record: json(null),
    erase_due: plain,
    machine_doubt: plain,
    tenant_since: plain,
    tenant_urls: array,
    pin_unproven: flag(false),
    reservation: plain,
    bmc_address: plain,
    bios_interface: plain,
    boot_interface: plain,
    console_interface: plain,
    deploy_interface: plain,
    firmware_interface: plain,
    inspect_interface: plain,
    management_interface: plain,
    network_interface: plain,
    power_interface: plain,
    raid_interface: plain,
    rescue_interface: plain,
    storage_interface: plain,
    vendor_interface: plain,
  }),
  portgroups: table<resources.Portgroup>('portgroups', 'portgroup', {
    node_uuid: plain,
    address: plain,
    name: plain,
    mode: plainOr('active-backup'),
    category: plain,
    physical_network: plain,
    standalone_ports_supported: flag(true),
    dynamic_portgroup: flag(false),
    properties: object,
    internal_info: object,
    extra: object,
  }),
  ports: table<resources.Port>('ports', 'port', {
    node_uuid: plain,
    portgroup_uuid: plain,
    address: plain,
    name: plain,
    description: plain,
    vendor: plain,
    category: plain,
    physical_network: plain,
    pxe_enabled: flag(true),
    is_smartnic: flag(false),
    available_for_dynamic_portgroup: flag(true),
    local_link_connection: object,
    internal_info: object,
    extra: object,
  }),
  allocations: table<resources.Allocation>('allocations', 'allocation', {
    name: plain,
    node_uuid: plain,
    state: plainOr('allocating'),
    owner: plain,
    last_error: plain,
    resource_class: plain,
    traits: array,
    candidate_nodes: array,
    extra: object,
  }),
  deployTemplates: table<resources.DeployTemplate>('deploy_templates', 'deploy template', {
    name: plain,
    steps: array,
    extra: object,
  }),
  runbooks: table<resources.Runbook>('runbooks', 'runbook', {
    name: plain,
    description: plain,
    public: flag(false),
    owner: plain,
    disable_ramdisk: flag(false),
    tenant_steps: flag(false),
    traits: array,
    steps: array,
    extra: object,
  }),
  inspectionRules: table<resources.InspectionRule>('inspection_rules', 'inspection rule', {
    description: plain,
    priority: plainOr(0),
    scope: plain,
    sensitive: flag(false),
    phase: plainOr('main'),
    conditions: secret([]),
    actions: secret([]),
  }),
  volumeConnectors: table<resources.VolumeConnector>('volume_connectors', 'volume connector', {
    node_uuid: plain,
    type: plain,
    connector_id: plain,
    extra: object,
  }),
  volumeTargets: table<resources.VolumeTarget>('volume_targets', 'volume target', {
    node_uuid: plain,
    volume_type: plain,
    volume_id: plain,
    boot_index: plain,
    properties: object,
    extra: object,
  }),
  biosSettings: table<resources.BiosSetting>('bios_settings', 'BIOS setting', {
    node_uuid: plain,
    name: plain,
    value: json(null),
    registry: object,
  }),
  firmwareComponents: table<resources.FirmwareComponent>('firmware_components', 'firmware component', {
    node_uuid: plain,
    component: plain,
    initial_version: plain,
    current_version: plain,
    last_version_flashed: plain,
    vendor: plain,
    model: plain,
    serial_number: plain,
  }),
  inventories: table<resources.InventoryRecord>('inventories', 'inventory', {
    node_uuid: plain,
    source: plainOr('agent'),
    incomplete: flag(false),
    instance_uuid: plain,
    inventory: object,
    plugin_data: object,
  }),
  history: table<resources.HistoryEvent>('history', 'history event', {
    node_uuid: plain,
    severity: plain,
    event_type: plain,
    event: plain,
    conductor: plain,
    user: plain,
    project: plain,
    state: plain,
    target_provision_state: plain,
    duration_seconds: plain,
  }),
  configDrives: table<resources.ConfigDrive>('config_drives', 'config drive', {
    node_uuid: plain,
    content: secret(null),
  }),
  previousInstances: table<resources.PreviousInstance>('previous_instances', 'previous instance', {
    node_uuid: plain,
    tenant_since: plain,
    instance_info: secret({}),
    config_drive: secret(null),
  }),
  restoreHolds: table<RestoreHold>('restore_holds', 'hold', {
    provision_state: plain,
    power_state: plain,
    maintenance: flag(false),
    maintenance_reason: plain,
    fault: plain,
  }),
  deletedNodes: table<resources.DeletedNode>('deleted_nodes', 'deleted node', {
    node_uuid: plain,
    name: plain,
    owner: plain,
    lessee: plain,
  }),
  operations: table<Operation>('operations', 'operation', {
    node_uuid: plain,
    verb: plain,
    status: plainOr('running'),
    goal: plain,
    steps: array,
    cursor: plainOr(0),
    attempt: json(freshAttempt),
    facts: object,
    failure: json(null),
    abort_requested: flag(false),
    slot: plain,
    secret: secret(null),
    user: plain,
    project: plain,
    finished_at: plain,
  }),
  agentBoots: table<AgentBoot>('agent_boots', 'boot', {
    node_uuid: plain,
    token: secret(null),
    token_given_by: plain,
    nonce: secret(null),
    over_tls: flag(false),
    inspect: flag(false),
    callback_url: plain,
    agent_version: plain,
    agent_certificate: plain,
    powered_on_at: plain,
    medium_fetched_at: plain,
    trail: json({}),
    lookup_at: plain,
    heartbeat_at: plain,
    cut_off_at: plain,
    inspection: json(null),
  }),
  bootTimes: table<BootTimes>('boot_times', 'boot time', { node_uuid: plain, model: plain, seconds: array }),
  agentLogs: table<resources.AgentLog>('agent_logs', 'agent log', {
    node_uuid: plain,
    operation_uuid: plain,
    archive: secret(null),
  }),
  recordings: table<resources.RecordingPart>('recordings', 'recording', {
    node_uuid: plain,
    operation_uuid: plain,
    exchanges: secret([]),
  }),
  actions: table<ActionRecord>('actions', 'action', {
    verb: plain,
    status: plainOr('running'),
    selection: plain,
    options: secret({}),
    concurrency: plain,
    max_failures: plain,
    cancel_requested: flag(false),
    counts: object,
    user: plain,
    project: plain,
    roles: array,
    rights: json(null),
    credential: plain,
    stop_reason: plain,
    finished_at: plain,
  }),
  actionResults: table<ActionResultRecord>('action_results', 'result of an action', {
    action_uuid: plain,
    node_uuid: plain,
    name: plain,
    status: plainOr('pending'),
    message: plain,
    confirmed: flag(false),
    fingerprint: plain,
    plan_changed: flag(false),
    begun: array,
    allocation_uuid: plain,
    legs: array,
    operation_uuid: plain,
    started_at: plain,
    finished_at: plain,
  }),
  hosts: table<HostRecord>('hosts', 'host', {
    namespace: plain,
    name: plain,
    node_uuid: plain,
    generation: plainOr(1),
    labels: object,
    annotations: object,
    spec: object,
    progress: { ...secret({}), outline: progressOutline },
    deleted_at: plain,
  }),
  hostDocuments: table<HostDocument>('host_documents', 'document', {
    kind: plain,
    namespace: plain,
    name: plain,
    content: { ...secret({}), outline: keysOutline },
  }),
  importReceipts: table<resources.ImportReceipt>('import_receipts', 'import receipt', {
    kind: plain,
    record_uuid: plain,
    source: plain,
    found: secret(null),
    stored: secret(null),
  }),
  receipts: table<Receipt>('receipts', 'receipt', {
    caller: plain,
    key_hash: plain,
    fingerprint: secret(''),
    changed: flag(false),
    made: plain,
    answer: secret(null),
  }),
  authorities: table<resources.Authority>('authorities', 'authority', { certificate: plain, private_key: secret('') }),
  tokens: table<resources.Token>('tokens', 'token', {
    name: plain,
    hash: plain,
    role: plain,
    project: plain,
    expires_at: plain,
    revoked_at: plain,
  }),
  webhooks: table<Webhook>('webhooks', 'webhook', {
    name: plain,
    url: secret(''),
    kinds: array,
    enabled: flag(true),
    secret: secret(''),
    old_secret: secret(null),
    old_secret_until: plain,
    cursor: plain,
    failures: plainOr(0),
    last_error: plain,
    retry_at: plain,
    delivered_at: plain,
  }),
  // The document is plain text, not `json`: nothing in it may depend on the key that encrypts secrets.
  certificates: table<CertificateRecord>('certificates', 'certificate', {
    node_uuid: plain,
    node_name: plain,
    owner: plain,
    serials: plainOr(''),
    document: plain,
  }),
  signingKeys: table<SigningKey>('signing_keys', 'signing key', { public_key: plain, private_key: secret('') }),
  conductors: table<resources.Conductor>('conductors', 'conductor', {
    hostname: plain,
    conductor_group: plainOr(''),
    drivers: array,
    shards: json(null),
    alive: flag(false),
  }),
};

export type TableKey = keyof typeof tables;
export type RecordOf<K extends TableKey> = (typeof tables)[K] extends TableDefinition<infer T> ? T : never;
export const tableKeys = Object.keys(tables) as TableKey[];
