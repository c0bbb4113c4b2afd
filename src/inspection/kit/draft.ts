// Hooks and rules change a private copy of the node, its ports and its plugin data. Nothing is stored from here:
// the caller compares the copy with the original, and so gets every change or, after a failure, none.
import type { JsonObject } from '../../base/json.ts';
import { type Node, parseCapabilities } from '../../model/node.ts';
import type { Port } from '../../model/resources.ts';
import type { Stored } from '../../model/stored.ts';

/** `uuid` is null for a port that is not stored yet. */
export type DraftPort = Omit<Port, keyof Stored | 'node_uuid'> & { uuid: string | null };

/** What a machine reported about itself. */
export type Findings = { inventory: JsonObject; plugin_data: JsonObject };

export type LogLevel = 'debug' | 'info' | 'warn' | 'error';

/** A GET that a rule asks for. */
export type ApiCall = {
  rule: string;
  url: string;
  headers: Record<string, string>;
  proxy: string | null;
  timeoutSeconds: number;
  retries: number;
  backoffSeconds: number;
};

export interface InspectionDraft extends Findings {
  node: Node;
  ports: DraftPort[];
  warnings: string[];
  logs: { level: LogLevel; message: string }[];
  calls: ApiCall[];
  /** The driver_info keys that rules have set, even if to the same value. */
  sentInfo: JsonObject;
}

export function createDraft(node: Node, ports: readonly Port[], findings: Findings): InspectionDraft {
  return {
    node: structuredClone(node),
    ports: structuredClone([...ports]),
    inventory: findings.inventory,
    plugin_data: structuredClone(findings.plugin_data),
    warnings: [],
    logs: [],
    calls: [],
    sentInfo: {},
  };
}

export function newPort(address: string, pxeEnabled: boolean): DraftPort {
  return {
    uuid: null,
    address,
    pxe_enabled: pxeEnabled,
    portgroup_uuid: null,
    name: null,
    description: null,
    vendor: null,
    category: null,
    physical_network: null,
    is_smartnic: false,
    available_for_dynamic_portgroup: true,
    local_link_connection: {},
    internal_info: {},
    extra: {},
  };
}

/** A value of null removes that capability. */
export function setCapabilities(
  { node }: InspectionDraft,
  changes: readonly (readonly [string, string | null])[],
): void {
  const capabilities = parseCapabilities(node.properties.capabilities);
  for (const [name, value] of changes) {
    if (value === null) capabilities.delete(name);
    // A comma would smuggle in a second capability.
    else capabilities.set(name.replaceAll(/[,:]/g, ' '), value.replaceAll(',', ' '));
  }
  node.properties.capabilities = [...capabilities].map((pair) => pair.join(':')).join(',');
}
