// Declared hosts as clients see them. A host keeps the shape and the spelling of Metal³'s BareMetalHost.

import type { JsonObject } from '../base/json.ts';
import type { DiskState } from './disk-types.ts';
import type { NodePlan, PlanCheck } from './plan.ts';

export type SecretReference = { name: string; namespace?: string };

export type DeviceHints = {
  deviceName?: string;
  hctl?: string;
  model?: string;
  vendor?: string;
  serialNumber?: string;
  minSizeGigabytes?: number;
  wwn?: string;
  wwnWithExtension?: string;
  wwnVendorExtension?: string;
  rotational?: boolean;
};

export type HardwareVolume = {
  level: string;
  /** All the room that is left, when absent or 0. */
  sizeGibibytes?: number;
  name?: string;
  rotational?: boolean;
  numberOfPhysicalDisks?: number;
  controller?: string;
  physicalDisks?: string[];
};

export type HostSoftwareVolume = {
  level: string;
  sizeGibibytes?: number;
  rootVolume?: boolean;
  physicalDisks?: DeviceHints[];
};

/** A list that is absent leaves that kind of RAID alone; an empty one removes it. */
export type HostRaid = { hardwareRAIDVolumes?: HardwareVolume[]; softwareRAIDVolumes?: HostSoftwareVolume[] };

export type HostFirmware = {
  virtualizationEnabled?: boolean;
  simultaneousMultithreadingEnabled?: boolean;
  sriovEnabled?: boolean;
};

export type HostImage = {
  url: string;
  checksum?: string;
  checksumType?: 'md5' | 'sha256' | 'sha512' | 'auto';
  format?: 'raw' | 'qcow2' | 'live-iso';
  ociAuthSecretName?: string;
};

export type HostSpec = {
  bmc?: { address: string; credentialsName: string; disableCertificateVerification?: boolean };
  online?: boolean;
  bootMACAddress?: string;
  bootMode?: 'UEFI' | 'UEFISecureBoot' | 'legacy';
  image?: HostImage;
  customDeploy?: { method: string };
  userData?: SecretReference;
  networkData?: SecretReference;
  metaData?: SecretReference;
  /** A Secret with the ramdisk's network data. It is the tenant's too, unless `networkData` is set. */
  preprovisioningNetworkDataName?: string;
  rootDeviceHints?: DeviceHints;
  /** Stands for root device hints, in a host that has none. */
  hardwareProfile?: string;
  raid?: HostRaid;
  firmware?: HostFirmware;
  automatedCleaningMode?: 'metadata' | 'disabled';
  externallyProvisioned?: boolean;
  inspectionMode?: 'agent' | 'fast' | 'disabled';
  disablePowerOff?: boolean;
  architecture?: string;
  description?: string;
  /** These two are only kept and shown, as in Metal³. */
  consumerRef?: Record<string, string>;
  taints?: { key: string; effect: string; value?: string; timeAdded?: string }[];
};

export const hostStates = [
  'unmanaged',
  'registering',
  'inspecting',
  'preparing',
  'available',
  'provisioning',
  'provisioned',
  'externally provisioned',
  'deprovisioning',
  'deleting',
] as const;
export type HostState = (typeof hostStates)[number];

export type HostErrorType =
  | 'registration error'
  | 'provisioned registration error'
  | 'inspection error'
  | 'preparation error'
  | 'provisioning error'
  | 'power management error';

export type HostStatus = {
  operationalStatus: 'OK' | 'discovered' | 'error' | 'detached' | 'paused';
  errorType?: HostErrorType;
  /** Empty when all is well. */
  errorMessage: string;
  /** Failures in a row. It is 0 for an error that waits for a person, such as a missing Secret. */
  errorCount: number;
  /** When what failed is tried again. */
  retryAt?: string;
  poweredOn: boolean;
  lastUpdated: string;
  provisioning: {
    state: HostState;
    /** The node's UUID; empty while the host has no BMC. */
    ID: string;
    /** The node's name. */
    node?: string;
    disks?: DiskState;
    /** `number` counts from 1, and `progress` runs from 0 to 1 where the step reports it. */
    step?: { name: string; number: number; of: number; progress?: number; message?: string };
    /** What has been deployed. */
    image?: HostImage;
    customDeploy?: HostSpec['customDeploy'];
    rootDeviceHints?: DeviceHints;
    bootMode?: HostSpec['bootMode'];
    /** What has been applied. */
    raid?: HostRaid;
    firmware?: HostFirmware;
    /** From the host's HostFirmwareSettings, with passwords masked. */
    firmwareSettings?: Record<string, string>;
  };
  /** The last inspection, in Metal³'s shape. */
  hardware?: JsonObject;
};

export type Host = {
  apiVersion: 'metal3.io/v1alpha1';
  kind: 'BareMetalHost';
  metadata: {
    namespace: string;
    name: string;
    uid: string;
    generation: number;
    creationTimestamp: string;
    deletionTimestamp?: string;
    labels: Record<string, string>;
    annotations: Record<string, string>;
  };
  spec: HostSpec;
  status: HostStatus;
};

/** In bytes, for all the files of one apply. */
export const largestApply = 8 * 2 ** 20;

/** The body of POST /wrought/v1/hosts. */
export type ApplyRequest = {
  /** `name` is for messages; `text` is YAML or JSON. */
  files: { name: string; text: string }[];
  /** For documents that name none; by default `default`. */
  namespace?: string;
  dry_run?: boolean;
  /** False skips checking BMCs and images now. Each host still checks both before it destroys anything. */
  checks?: boolean;
  /** The `confirmation` of each loss that the caller accepts. */
  confirm?: string[];
};

/** A message about a place in a file. It never quotes a secret. */
export type ManifestRemark = { file: string; line: number; message: string };

/** The check `steps` fails if the node would refuse one of the requests that the host needs. */
export type HostCheck = Omit<PlanCheck, 'name'> & { name: PlanCheck['name'] | 'steps' };

/** All that a host will do to its machine until it is as declared. */
export type HostWork = Pick<NodePlan, 'steps' | 'writes' | 'erases' | 'image' | 'ssh_keys' | 'notes'> & {
  checks: HostCheck[];
};

/** A tenant's data that a request would destroy. */
export type Loss = {
  /** `namespace/name`. */
  host: string;
  reason: string;
  work: HostWork;
  /** Identifies this tenant and this work: it confirms nothing once either has changed. */
  confirmation: string;
};

export type AppliedDocument = {
  kind: 'BareMetalHost' | 'Secret' | 'HostFirmwareSettings';
  namespace: string;
  name: string;
  change: 'created' | 'configured' | 'unchanged';
  /** For a host: what will happen to its machine, in words and in order. */
  plan?: string[];
  work?: HostWork;
};

export type ApplyResult = {
  /** False after a dry run, and while there are `mistakes` or `unconfirmed` losses. Nothing has changed then. */
  applied: boolean;
  documents: AppliedDocument[];
  mistakes: ManifestRemark[];
  /** Fields and documents that are not acted on, and things that a host will wait for. */
  notes: ManifestRemark[];
  unconfirmed: Loss[];
};

/** The query of DELETE /wrought/v1/hosts/:namespace/:name. */
export type HostDeletionRequest = {
  dry_run?: boolean;
  confirm?: string;
  /** Forgets the host at once, and leaves its node and its machine as they are. */
  keep_node?: boolean;
};

export type HostDeletionResult = {
  /** False after a dry run, and while a loss is unconfirmed. The host stays listed until its `plan` is done. */
  accepted: boolean;
  plan: string[];
  work?: HostWork;
  unconfirmed: Loss[];
};
