import type { Explanation } from '../model/explanation.ts';
import type { Fleet, Selection } from '../model/fleet.ts';
import type { Node } from '../model/node.ts';
import type { OperationView, StepOffer } from '../model/operation-view.ts';
import type { HistoryEvent } from '../model/resources.ts';
import type { ReconcileRequest, Reconciliation } from '../model/restore.ts';
import { type CallOptions, type Connection, path } from './connection.ts';

/** A node as /v1 shows it, with its secrets masked. */
export type NodeDetail = Omit<
  Node,
  | 'id'
  | 'power_observed'
  | 'disk_state'
  | 'disk_record'
  | 'erase_due'
  | 'machine_doubt'
  | 'tenant_since'
  | 'bmc_address'
>;

export type HistoryEntry = Omit<HistoryEvent, 'id' | 'updated_at' | 'node_uuid'>;

export type PatchOperation = { op: 'add' | 'replace'; path: string; value: unknown } | { op: 'remove'; path: string };

/** `node` is a name or a UUID. */
export interface NodeCalls {
  /** Compact rows of all the nodes that match, in one answer. */
  list(selection?: Selection, options?: CallOptions): Promise<Fleet>;
  get(node: string, options?: CallOptions): Promise<NodeDetail>;
  update(node: string, patch: PatchOperation[], options?: CallOptions): Promise<NodeDetail>;
  explain(node: string, options?: CallOptions): Promise<Explanation>;
  /** After a restore: compares the node with its machine, and releases or adopts it. */
  reconcile(node: string, request?: ReconcileRequest, options?: CallOptions): Promise<Reconciliation>;
  /** Newest first. */
  operations(node: string, options?: CallOptions & { limit?: number }): Promise<OperationView[]>;
  /** Newest first. */
  history(node: string, options?: CallOptions & { limit?: number }): Promise<HistoryEntry[]>;
  /** Without a node, lists the steps that any node can run. */
  steps(node?: string, options?: CallOptions & { phase?: string }): Promise<StepOffer[]>;
  /** A gzipped tar archive. */
  agentLogs(node: string, operation: string, options?: CallOptions): Promise<Uint8Array>;
}

export function nodeCalls({ request, send }: Connection): NodeCalls {
  return {
    list: ({ nodes, selector } = {}, options) =>
      request('GET', '/wrought/v1/fleet', {
        ...options,
        query: { nodes: nodes?.length ? nodes : undefined, selector },
      }),
    get: async (node, options) => request('GET', path`/v1/nodes/${node}`, options),
    update: async (node, body, options) => request('PATCH', path`/v1/nodes/${node}`, { ...options, body }),
    explain: async (node, options) => request('GET', path`/wrought/v1/nodes/${node}/explanation`, options),
    reconcile: async (node, body = {}, options) =>
      request('POST', path`/wrought/v1/nodes/${node}/reconcile`, { ...options, body }),
    async operations(node, { signal, ...query } = {}) {
      const route = path`/wrought/v1/nodes/${node}/operations`;
      return (await request<{ operations: OperationView[] }>('GET', route, { query, signal })).operations;
    },
    async history(node, { signal, limit } = {}) {
      const query = { detail: true, sort_key: 'id', sort_dir: 'desc', limit };
      const route = path`/v1/nodes/${node}/history`;
      return (await request<{ history: HistoryEntry[] }>('GET', route, { query, signal })).history;
    },
    async steps(node, { signal, ...query } = {}) {
      const route = node === undefined ? '/wrought/v1/steps' : path`/wrought/v1/nodes/${node}/steps`;
      return (await request<{ steps: StepOffer[] }>('GET', route, { query, signal })).steps;
    },
    async agentLogs(node, operation, options) {
      const reply = await send('GET', path`/wrought/v1/nodes/${node}/operations/${operation}/agent-logs`, options);
      return new Uint8Array(await reply.arrayBuffer());
    },
  };
}
