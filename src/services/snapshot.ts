// Reads all that a decision about one node depends on. The decisions themselves are pure functions of the result, so a
// plan can make them outside any transaction, and a request makes the same ones under the node's lock.

import type { NodeVolumes } from '../model/iscsi-volume.ts';
import type { Node } from '../model/node.ts';
import type { Operation } from '../model/operation.ts';
import type { DeployTemplate, Runbook } from '../model/resources.ts';
import type { Cables } from '../model/wiring.ts';
import type { Readers } from '../store/store.ts';
import { volumesOf } from '../store/volumes.ts';
import type { App } from './app.ts';
import { findCleaningRunbook } from './cleaning-runbook.ts';
import { whyUndriven } from './operations.ts';
import { lockOn } from './power-guard.ts';
import { cablesOf } from './wiring.ts';

/** The part of the app that a pure decision may use. It asks `drivers` only to validate. */
export type Rules = Pick<App, 'settings' | 'drivers'>;

/** What every request looks at. */
export interface NodeStatus {
  node: Node;
  /** Why no conductor would carry out a request. */
  undriven: string | null;
  /** Why its power must stay as it is. */
  powerLock: string | null;
  /** Its unfinished operations, oldest first. */
  running: Operation[];
}

/** What a provision verb looks at. */
export interface Snapshot extends NodeStatus {
  children: Node[];
  /** The deploy templates that are named after the node's traits. */
  templates: DeployTemplate[];
  cleaningRunbook: Runbook | undefined;
  volumes: NodeVolumes;
  cables: Cables;
  /** For a node that has failed or is held: its last operations that moved the provision state, newest first. */
  earlier: Operation[];
}

const mostEarlier = 50;

/** The operation that moves the provision state. There is at most one. */
export const provisioningIn = ({ running }: NodeStatus): Operation | undefined =>
  running.find(({ goal }) => goal !== null);

export async function readStatus(app: App, source: Readers, node: Node): Promise<NodeStatus> {
  return {
    node,
    undriven: await whyUndriven(app, source, node),
    powerLock: await lockOn(source, node),
    running: await source.operations.list({ where: { node_uuid: node.uuid, status: 'running' } }),
  };
}

export const templatesOf = async (source: Readers, { traits }: Node): Promise<DeployTemplate[]> =>
  traits.length > 0 ? source.deployTemplates.list({ where: { name: { in: traits } } }) : [];

/** The children are read only if a step may reach them. */
export async function readSnapshot(app: App, source: Readers, node: Node, withChildren: boolean): Promise<Snapshot> {
  const unfinished = /^error$| (failed|hold)$/.test(node.provision_state);
  const where = { node_uuid: node.uuid, goal: { not: null } };
  return {
    ...(await readStatus(app, source, node)),
    children: withChildren ? await source.nodes.list({ where: { parent_node: node.uuid } }) : [],
    templates: await templatesOf(source, node),
    cleaningRunbook: await findCleaningRunbook(source, node, app.settings),
    volumes: await volumesOf(source, node),
    cables: await cablesOf(source, node),
    earlier: unfinished
      ? await source.operations.list({ where, sort: { key: 'id', direction: 'desc' }, limit: mostEarlier })
      : [],
  };
}
