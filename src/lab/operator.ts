// The few calls of Ironic's API that take a lab machine through its life.
import { pause } from '../base/clock.ts';
import { faultIn, type Json, type JsonObject } from '../base/json.ts';
import type { LabMachine } from './index.ts';

export interface NodeView extends JsonObject {
  uuid: string;
  name: string;
  provision_state: string;
  target_provision_state: string | null;
  power_state: string | null;
  last_error: string | null;
}

/** Where each verb leaves a node that does not fail. */
export const goals = {
  manage: 'manageable',
  inspect: 'manageable',
  clean: 'manageable',
  provide: 'available',
  active: 'active',
  rebuild: 'active',
  service: 'active',
  adopt: 'active',
  deleted: 'available',
} as const;
export type ProvisionTarget = keyof typeof goals;

export class ApiRefused extends Error {
  readonly status: number;
  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export interface Operator {
  /** Throws an ApiRefused unless the answer is a success. */
  call<T = JsonObject>(method: string, path: string, body?: Json): Promise<T>;
  node(id: string): Promise<NodeView>;
  /** Creates the node and its ports, and yields the node's UUID. */
  enroll(machine: LabMachine, overrides?: JsonObject): Promise<string>;
  set(id: string, field: string, value: Json): Promise<void>;
  /** Returns once the verb is accepted. */
  start(id: string, target: string, extra?: JsonObject): Promise<void>;
  /** Waits until the node's work has succeeded or failed. */
  settled(id: string, onLook?: (node: NodeView) => void): Promise<NodeView>;
  /** Starts a verb and waits for its end. Throws the node's error unless it reaches the verb's goal. */
  drive(id: string, verb: ProvisionTarget, extra?: JsonObject, onLook?: (node: NodeView) => void): Promise<NodeView>;
}

export interface OperatorOptions {
  signal?: AbortSignal;
  headers?: Record<string, string>;
  /** The longest pause between two looks at a node. */
  pollMs?: number;
}

const atWork = /(ing|wait|wait call-back)$/;
export const hasSettled = (node: NodeView): boolean => !atWork.test(node.provision_state);

export function operate(url: string, { signal, headers, pollMs = 500 }: OperatorOptions = {}): Operator {
  async function call<T>(method: string, path: string, body?: Json): Promise<T> {
    const response = await fetch(url + path, {
      method,
      signal,
      headers: { 'X-OpenStack-Ironic-API-Version': 'latest', 'Content-Type': 'application/json', ...headers },
      body: JSON.stringify(body),
    });
    const text = await response.text();
    if (!response.ok)
      throw new ApiRefused(response.status, `${method} ${path}: ${response.status} ${faultIn(text) ?? text}`);
    return JSON.parse(text || 'null') as T;
  }

  const operator: Operator = {
    call,
    node: (id) => call('GET', `/v1/nodes/${id}`),
    async enroll({ node, hardware }, overrides) {
      const { uuid } = await call<NodeView>('POST', '/v1/nodes', { ...node, ...overrides });
      for (const address of hardware.macs) await call('POST', '/v1/ports', { node_uuid: uuid, address });
      return uuid;
    },
    set: (id, field, value) => call('PATCH', `/v1/nodes/${id}`, [{ op: 'add', path: `/${field}`, value }]),
    start: (id, target, extra) => call('PUT', `/v1/nodes/${id}/states/provision`, { target, ...extra }),
    async settled(id, onLook) {
      for (let ms = 20; ; ms = Math.min(pollMs, ms * 1.5)) {
        const node = await operator.node(id);
        onLook?.(node);
        if (hasSettled(node)) return node;
        await pause(ms, signal);
        signal?.throwIfAborted();
      }
    },
    async drive(id, verb, extra, onLook) {
      await operator.start(id, verb, extra);
      const node = await operator.settled(id, onLook);
      if (node.provision_state !== goals[verb]) throw new Error(`${node.provision_state}: ${node.last_error}`);
      return node;
    },
  };
  return operator;
}
