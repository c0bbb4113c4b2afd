// Reads everything that an action's plan for one node depends on.
import type { Json } from '../base/json.ts';
import type { ActionOptions, ActionVerb } from '../model/action.ts';
import type { HostRecord } from '../model/host-record.ts';
import type { Node } from '../model/node.ts';
import type { Operation } from '../model/operation.ts';
import { allowed } from '../model/policy.ts';
import type { InventoryRecord, PreviousInstance, Runbook } from '../model/resources.ts';
import type { App } from '../services/app.ts';
import { normalizeUuid } from '../services/identity.ts';
import { readSnapshot, type Snapshot } from '../services/snapshot.ts';
import type { Readers } from '../store/store.ts';
import { type Order, powerTargets } from './order.ts';

export interface ActionSnapshot extends Snapshot {
  /** The host that declares the node. */
  host: Pick<HostRecord, 'namespace' | 'name'> | undefined;
  /** For `retry`: the last operation that somebody asked for. */
  newest: Operation | undefined;
  /** The runbook that the action names, or that the failed request named. */
  runbook: Runbook | undefined;
  /** The stored one, for a deploy. */
  configDrive: Json | undefined;
  /** For `abort`, after a failed rebuild. */
  previous: PreviousInstance | undefined;
  /** The newest, where disks may be touched and the caller may read it. */
  inventory: InventoryRecord | undefined;
}

const leavesDisksAlone: readonly ActionVerb[] = ['manage', 'abort', 'delete', 'maintenance-on', 'maintenance-off'];

/** The steps or the runbook that an operation was requested with. */
export const askedOf = (operation: Operation | undefined): ActionOptions => operation?.facts.request ?? {};

const askedFor = { all: [{ verb: { not: 'refresh' } }, { verb: { not: 'parent_step' } }] } as const;

export async function readActionSnapshot(app: App, source: Readers, node: Node, order: Order): Promise<ActionSnapshot> {
  const [{ caller, verb, options }, own] = [order, { node_uuid: node.uuid }];
  const mayTouchDisks = !powerTargets[verb] && !leavesDisksAlone.includes(verb);
  const snapshot = await readSnapshot(app, source, node, mayTouchDisks);
  const name = verb === 'retry' ? askedOf(snapshot.earlier[0]).runbook : options.runbook;
  const uuid = normalizeUuid(name ?? '');
  const deploys = verb === 'deploy' || verb === 'rebuild' || verb === 'retry';
  const readsInventory = mayTouchDisks && allowed(caller, 'baremetal:node:inventory:get', node);
  return {
    ...snapshot,
    host: (await source.hosts.list({ where: own, columns: ['namespace', 'name'] }))[0],
    newest: verb === 'retry' ? await source.operations.newest({ ...own, ...askedFor }) : undefined,
    runbook: name ? await source.runbooks.find(uuid ? { uuid } : { name }) : undefined,
    configDrive: deploys ? (await source.configDrives.find(own))?.content : undefined,
    previous: verb === 'abort' ? await source.previousInstances.find(own) : undefined,
    inventory: readsInventory ? await source.inventories.newest({ node_uuid: node.uuid }) : undefined,
  };
}
