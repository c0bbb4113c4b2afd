// What the service has recorded about a node. The caller has already checked access to the node.

import { maskForReaders } from '../base/masking.ts';
import { type Caller, isSystemAdmin } from '../model/caller.ts';
import { notFound, Refusal } from '../model/errors.ts';
import type { Node } from '../model/node.ts';
import type { Operation } from '../model/operation.ts';
import type { BiosSetting, FirmwareComponent, HistoryEvent } from '../model/resources.ts';
import { swiftContainers } from '../model/swift-copies.ts';
import type { App } from './app.ts';
import { nodes } from './nodes.ts';

export async function historyEventOf({ store }: App, node: Node, uuid: string): Promise<HistoryEvent> {
  const event = await store.history.find({ uuid, node_uuid: node.uuid });
  if (!event) throw notFound('Node history record', uuid);
  return event;
}

export async function lastInspectionOf(
  { store, cloud, settings }: App,
  caller: Caller,
  node: Node,
): Promise<object | undefined> {
  let last = await store.inventories.newest({ node_uuid: node.uuid }, ['inventory', 'plugin_data']);
  const container = swiftContainers(settings).inventory;
  if (!last && container && cloud.swift) {
    const context = { signal: new AbortController().signal, requestId: caller.requestId };
    last = await (await import('./swift-copies.ts')).inventoryInSwift(cloud.swift, container, node.uuid, context);
  }
  return isSystemAdmin(caller) ? last : maskForReaders(last);
}

export const biosSettingsOf = ({ store }: App, node: Node, name?: string): Promise<BiosSetting[]> =>
  store.biosSettings.list({ where: { node_uuid: node.uuid, name } });

export const firmwareOf = ({ store }: App, node: Node): Promise<FirmwareComponent[]> =>
  store.firmwareComponents.list({ where: { node_uuid: node.uuid } });

export async function visibleChildrenOf({ store }: App, caller: Caller, node: Node): Promise<string[]> {
  const where = { ...nodes.visibleTo(caller), parent_node: node.uuid };
  return (await store.nodes.list({ where, columns: ['uuid'] })).map((child) => child.uuid);
}

/** Newest first. */
export async function operationsOf(
  { store }: App,
  node: Node,
  limit: number,
): Promise<[Operation, hasLogs: boolean][]> {
  const where = { node_uuid: node.uuid };
  const operations = await store.operations.list({ where, sort: { key: 'id', direction: 'desc' }, limit });
  const logs = await store.agentLogs.list({ where, columns: ['operation_uuid'] });
  return operations.map((operation) => [operation, logs.some((log) => log.operation_uuid === operation.uuid)]);
}

/** A gzipped tar archive. */
export async function agentLogsOf({ store }: App, node: Node, operation_uuid: string): Promise<Buffer> {
  const log = await store.agentLogs.newest({ node_uuid: node.uuid, operation_uuid });
  if (log) return Buffer.from(log.archive, 'base64');
  throw new Refusal(
    'not-found',
    'That operation has no agent logs. They are kept after failures, or as agent.deploy_logs_collect says.',
  );
}
