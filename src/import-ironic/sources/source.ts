// What the import reads, whether from Ironic's API or from its database.

/** Fields under the API's names, unchecked. From a database, JSON is still text and flags may be numbers. */
export interface Found {
  /** Its position in the source, such as "ports row 17". */
  place: string;
  fields: Record<string, unknown>;
}

/** Records that belong to no node. Of allocations, only those without one. */
export const sharedKinds = ['chassis', 'deployTemplates', 'runbooks', 'inspectionRules', 'allocations'] as const;
export type SharedKind = (typeof sharedKinds)[number];

/** A node's records, in an order in which they can be stored. */
export const partKinds = [
  'portgroups',
  'ports',
  'volumeConnectors',
  'volumeTargets',
  'allocations',
  'biosSettings',
  'firmwareComponents',
  'inventories',
  'history',
] as const;
export type PartKind = (typeof partKinds)[number];

export interface FoundNode extends Found {
  parts: Record<PartKind, Found[]>;
}

export interface ImportSource {
  /** Without a password. */
  label: string;
  /** Whether secrets come as asterisks. */
  masks: boolean;
  countNodes(): Promise<number>;
  shared(kind: SharedKind): AsyncIterable<Found[]>;
  nodes(): AsyncIterable<FoundNode[]>;
  /** What the source holds that can't be imported, one sentence each. */
  leftBehind(): Promise<string[]>;
  close(): Promise<void>;
}
