import { timestamp } from '../base/clock.ts';
import { randomSecret } from '../base/secret.ts';
import type { Caller } from '../model/caller.ts';
import { conflict, invalid, notFound } from '../model/errors.ts';
import { type InterfaceKind, type Node, nodeLabel } from '../model/node.ts';
import { type Operation, stepId } from '../model/operation.ts';
import { drives } from '../model/placement.ts';
import { classicRefusal } from '../model/vendor-drivers.ts';
import { isAbortable } from '../steps/catalogue.ts';
import { addHistory } from '../store/history.ts';
import type { Readers, Transaction } from '../store/store.ts';
import type { App } from './app.ts';

type NewOperation = Pick<Operation, 'verb' | 'steps'> & Partial<Pick<Operation, 'goal' | 'facts'>>;

/** Stores the operation and wakes the node, which the transaction must have locked. */
export async function startOperation(
  tx: Transaction,
  node: Node,
  caller: Caller,
  operation: NewOperation,
): Promise<Operation> {
  const { user, project, requestId } = caller;
  const started = await tx.operations.insert({
    ...operation,
    ...(requestId && { facts: { ...operation.facts, request_id: requestId } }),
    node_uuid: node.uuid,
    secret: randomSecret(),
    user,
    project,
  });
  await tx.leases.wake(node.uuid);
  return started;
}

/** The operation that moves the node's provision state. There is at most one. */
export function provisioningOperation(tx: Transaction, node: Node): Promise<Operation | undefined> {
  return tx.operations.find({ node_uuid: node.uuid, status: 'running', goal: { not: null } });
}

/** Ends an operation from outside. Its conductor notices, interrupts the step and stores nothing more of it. */
export async function supersede(tx: Transaction, operation: Operation): Promise<void> {
  const status = operation.failure && !operation.abort_requested ? 'failed' : 'aborted';
  await tx.operations.update(operation.uuid, { status, slot: null, finished_at: timestamp() });
}

/** Drops queued power and similar changes that would delay a more urgent request, such as an ignored soft shutdown. */
export async function dropChanges(
  tx: Transaction,
  node: Node,
  because: string,
  chosen: (change: Operation) => boolean = () => true,
): Promise<void> {
  const where = { node_uuid: node.uuid, status: 'running', goal: null, verb: { not: 'parent_step' } } as const;
  for (const change of (await tx.operations.list({ where })).filter(chosen)) {
    await supersede(tx, change);
    const event = `An unfinished request (${change.verb}) was dropped, because ${because} came after it.`;
    await addHistory(tx, node, { severity: 'WARNING', event_type: 'power', event });
  }
}

/** Call it when a node points at another machine, so that work left from the old one never reaches the new one. */
export async function forgetMachine(tx: Transaction, node: Node): Promise<void> {
  await dropChanges(tx, node, 'a change of its BMC');
  const cleanUp = await provisioningOperation(tx, node);
  if (cleanUp?.failure) await supersede(tx, cleanUp);
  await tx.agentBoots.deleteWhere({ node_uuid: node.uuid });
  await tx.bootTimes.deleteWhere({ node_uuid: node.uuid });
}

export function refuseToInterrupt(node: Node, running: Operation | undefined): void {
  const step = running?.steps[running.cursor];
  if (!step || isAbortable(node, step)) return;
  throw conflict(
    `Node ${nodeLabel(node)} is running ${stepId(step)}, which must not be interrupted. Try again after it, or send abort, which waits for it.`,
  );
}

export async function lockNode(tx: Transaction, uuid: string): Promise<Node> {
  const node = await tx.nodes.lock(uuid);
  if (!node) throw notFound('Node', uuid);
  return node;
}

/** Why no conductor would carry out a request for this node; null if one would. */
export async function whyUndriven(app: App, source: Readers, node: Node): Promise<string | null> {
  if (drives(app.conductor, node)) return null;
  const conductors = await source.conductors.list({ where: { alive: true, conductor_group: node.conductor_group } });
  if (conductors.some((conductor) => drives(conductor, node))) return null;
  const classic = classicRefusal(node.driver);
  if (classic) return `Node ${nodeLabel(node)}: ${classic}`;
  return (
    `No valid host was found for node ${nodeLabel(node)}: no live conductor has driver ${node.driver}, ` +
    `conductor group "${node.conductor_group}"${node.shard ? ` and shard "${node.shard}"` : ''}. Start one, or change the node.`
  );
}

export function requireValid(app: Pick<App, 'drivers'>, node: Node, kinds: readonly InterfaceKind[]): void {
  for (const kind of kinds) {
    const { result, reason } = app.drivers.validate(node, kind);
    if (result === false) throw invalid(`Failed to validate ${kind} info for node ${nodeLabel(node)}: ${reason}`);
  }
}
