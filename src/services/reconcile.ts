// Ends the hold that a restore puts on a node. Nothing else does.
//
// Guarantees:
// - The machine is only read: it is neither booted nor changed.
// - A released node counts as holding somebody's data, and no earlier confirmation covers that data.
// - Maintenance from before the restore, or set by a person since, stays.

import { stringAt } from '../inspection/kit/values.ts';
import type { Caller } from '../model/caller.ts';
import { occupied } from '../model/disks/record.ts';
import { conflict, Refusal } from '../model/errors.ts';
import { contradiction } from '../model/machine-identity.ts';
import { type Node, nodeLabel, type PowerState } from '../model/node.ts';
import { atRest } from '../model/progress.ts';
import { compare, type Sight, type Verdict } from '../model/reconcile.ts';
import {
  isRestored,
  type ReconcileRequest,
  type Reconciliation,
  type RestoreHold,
  restoredReason,
} from '../model/restore.ts';
import { noteInHistory } from '../store/history.ts';
import type { Transaction } from '../store/store.ts';
import { type App, within } from './app.ts';
import { askBmc, type NodeRequest } from './management.ts';
import { lockNode } from './operations.ts';
import { requestTransition } from './provision.ts';

async function look(request: NodeRequest): Promise<Sight | string> {
  const { app, node } = request;
  const where = { node_uuid: node.uuid };
  const last = await app.store.inventories.newest(where);
  const known = (key: string): string | null => stringAt(last?.inventory ?? {}, 'system_vendor', key) ?? null;
  return askBmc<Sight | string>(request, async ({ power, management }, signal) => {
    const state = await power.read(signal);
    if (state === 'unknown') return 'Its power state is unknown.';
    const boot = await management.readBootDevice(signal);
    const memory = await management.readBootMemory?.(signal);
    // No boot device means no tenant only where a deploy's choice would have stayed. IPMI's flags are often cleared.
    const unset = memory?.keepsDevice ? 'none' : 'unknown';
    const device = boot === null ? unset : boot.device === 'disk' ? 'disk' : 'other';
    const identity = await management.identify?.(signal);
    return {
      power: state,
      boots: node.management_interface === 'noop' ? 'unknown' : device,
      bootLasts: boot?.persistent ?? false,
      startedSince: (memory?.lastStart ?? 0) > Date.parse(node.provision_updated_at ?? node.created_at),
      hasMedium: (await management.media?.list(signal))?.some(({ inserted }) => inserted) ?? false,
      stranger: identity
        ? contradiction(identity, { uuid: known('system_uuid'), serial: known('serial_number') })
        : null,
    };
  }).catch((error: unknown) => (error instanceof Refusal ? error.message : Promise.reject(error)));
}

async function verdictOn({ app, node }: NodeRequest, hold: RestoreHold, sight: Sight | string): Promise<Verdict> {
  const host = await app.store.hosts.find({ node_uuid: node.uuid });
  const wantedOff = host?.spec.online === false && hold.provision_state === 'active';
  const wantsTenant = Boolean(host?.spec.online && (host.spec.image ?? host.spec.customDeploy));
  return compare({ ...hold, needsMedium: node.deploy_interface === 'ramdisk', wantedOff, wantsTenant }, sight);
}

function maintenanceAfter(node: Node, { maintenance, maintenance_reason, fault }: RestoreHold): Partial<Node> {
  const setSince = !node.maintenance_reason?.startsWith(restoredReason);
  return setSince ? { fault: null } : { maintenance, maintenance_reason, fault };
}

async function endHold(
  app: App,
  tx: Transaction,
  caller: Caller,
  { seen, hold, verdict, power }: { seen: Node; hold: RestoreHold; verdict: Verdict; power: PowerState | undefined },
): Promise<void> {
  const node = await lockNode(tx, seen.uuid);
  if (
    node.updated_at !== seen.updated_at ||
    (await tx.operations.count({ node_uuid: node.uuid, status: 'running' })) > 0
  )
    throw conflict(`Node ${nodeLabel(node)} is busy, or changed while its machine was read. Try again.`);
  const adopts = verdict.outcome === 'adopted' && node.provision_state !== 'active';
  await tx.restoreHolds.delete(node.uuid);
  const released = await tx.nodes.update(node.uuid, {
    ...maintenanceAfter(node, hold),
    ...occupied(node),
    ...(adopts && atRest(node, 'manageable', null)),
    power_state: power,
  });
  const event = `Compared with its machine after a restore, and ${verdict.outcome}. ${verdict.reason}`;
  await noteInHistory(tx, released, 'maintenance', event, caller);
  if (adopts) await requestTransition(within(app, tx), caller, node.uuid, { verb: 'adopt' });
}

export async function reconcileNode(
  request: NodeRequest,
  { decision, dry_run }: ReconcileRequest,
): Promise<Reconciliation> {
  const { app, caller, node } = request;
  const { uuid, name } = node;
  const hold = isRestored(node) ? await app.store.restoreHolds.get(uuid) : undefined;
  if (!hold) return { uuid, name, outcome: 'unchanged', reason: 'It is not held after a restore.' };
  const sight = await look(request);
  const found = await verdictOn(request, hold, sight);
  const verdict: Verdict = decision
    ? { outcome: decision === 'adopt' ? 'adopted' : 'released', reason: `By request. ${found.reason}` }
    : found;
  const power = typeof sight === 'string' ? undefined : sight.power;
  if (!dry_run && verdict.outcome !== 'held')
    await app.store.transaction((tx) => endHold(app, tx, caller, { seen: node, hold, verdict, power }));
  return { uuid, name, ...verdict };
}
