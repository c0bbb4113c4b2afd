// Stores a provision verb: one transaction decides it, moves the state, writes history and wakes a conductor.

import type { Caller } from '../model/caller.ts';
import { checkConfigDrive } from '../model/config-drive.ts';
import type { Node } from '../model/node.ts';
import { freshAttempt, type Operation, stepId } from '../model/operation.ts';
import { atRest, inProgress } from '../model/progress.ts';
import type { Verb } from '../model/states.ts';
import { copiesToSwift, swiftJobKind } from '../model/swift-copies.ts';
import { isAbortable } from '../steps/catalogue.ts';
import { releaseHold } from '../steps/core/pause.ts';
import { addHistory, noteInHistory } from '../store/history.ts';
import type { Transaction } from '../store/store.ts';
import type { App } from './app.ts';
import { requireEraseOnSameMachine } from './disk-record.ts';
import { dropChanges, lockNode, startOperation, supersede } from './operations.ts';
import { keepInstance, restoreInstance } from './previous-instance.ts';
import { provisioningIn, readSnapshot, type Snapshot } from './snapshot.ts';
import { decideTransition, type StartDecision, type TransitionRequest } from './transition.ts';

async function begin(
  tx: Transaction,
  caller: Caller,
  snapshot: Snapshot,
  { verb, configDrive, undoRebuild }: TransitionRequest,
  { change, steps, remarks, goal, facts }: StartDecision,
): Promise<Node> {
  const node = { ...snapshot.node, ...change };
  if (change.disk_state === 'in use') await requireEraseOnSameMachine(tx, node);
  for (const event of remarks) await noteInHistory(tx, node, 'provisioning', event);
  if (verb === 'rebuild') await keepInstance(tx, snapshot.node);
  if (undoRebuild?.previous) await restoreInstance(tx, undoRebuild.previous);
  if (configDrive != null) {
    await tx.configDrives.deleteWhere({ node_uuid: node.uuid });
    await tx.configDrives.insert({ node_uuid: node.uuid, content: configDrive });
  }
  if (steps.length === 0)
    return tx.nodes.update(node.uuid, { ...change, ...atRest(node, goal, null), last_error: null });
  const running = provisioningIn(snapshot);
  if (running) await supersede(tx, running);
  await startOperation(tx, node, caller, { verb, goal, steps, facts });
  const view = inProgress(node, { steps, cursor: 0, goal, attempt: freshAttempt }, 'running');
  return tx.nodes.update(node.uuid, { ...change, ...view, last_error: null });
}

async function steer(tx: Transaction, node: Node, verb: Verb, operation: Operation): Promise<Node> {
  const steered = await tx.operations.update(
    operation.uuid,
    verb === 'abort' ? { abort_requested: true } : { attempt: releaseHold(operation.attempt) },
  );
  await tx.leases.wake(node.uuid);
  const step = operation.steps[operation.cursor];
  if (verb === 'abort' && step && !isAbortable(node, step)) {
    await addHistory(tx, node, {
      severity: 'WARNING',
      event_type: 'provisioning',
      event: `${stepId(step)} must not be interrupted; the abort follows it.`,
    });
  }
  return verb === 'abort' ? node : tx.nodes.update(node.uuid, inProgress(node, steered, 'running'));
}

export async function requestTransition(
  app: App,
  caller: Caller,
  nodeUuid: string,
  request: TransitionRequest,
): Promise<void> {
  const { verb, runbook, configDrive, steps = [] } = request;
  if (configDrive != null) checkConfigDrive(configDrive);
  await app.store.transaction(async (tx) => {
    const node = await lockNode(tx, nodeUuid);
    const state = node.provision_state;
    const snapshot = await readSnapshot(
      app,
      tx,
      node,
      steps.some((step) => step.execute_on_child_nodes),
    );
    const decision = decideTransition(app, caller, snapshot, request);
    const moved =
      decision.kind === 'start'
        ? await begin(tx, caller, snapshot, request, decision)
        : await steer(tx, node, verb, decision.operation);
    if ((configDrive != null || request.undoRebuild) && copiesToSwift(app.settings))
      await tx.jobs.wake(swiftJobKind, node.uuid);
    if (verb === 'undeploy' || verb === 'abort') {
      await dropChanges(tx, moved, verb);
      if (node.target_power_state !== null) await tx.nodes.update(node.uuid, { target_power_state: null });
    }
    const event = `${verb} was requested in state "${state}"${runbook ? `, with runbook ${runbook}` : ''}.`;
    await noteInHistory(tx, moved, 'provisioning', event, caller);
  });
}
