// Shows the record of a node's disks, and takes a person's corrections to it.
import { messageOf } from '../base/text.ts';
import type { Caller } from '../model/caller.ts';
import { recordOf, unprotected } from '../model/disk-state.ts';
import { type DiskChange, withMachineDoubt } from '../model/disks/record.ts';
import { expectedRoot, findRemembered } from '../model/disks/root.ts';
import { afterRemoval } from '../model/disks/sighting.ts';
import type { DisksView } from '../model/disks/view.ts';
import { conflict, Refusal } from '../model/errors.ts';
import { type Node, nodeLabel } from '../model/node.ts';
import type { InventoryRecord } from '../model/resources.ts';
import { steers } from '../model/states.ts';
import { erasesFirst } from '../steps/kit/erasing.ts';
import { addHistory } from '../store/history.ts';
import type { Readers } from '../store/store.ts';
import { describeDisk, factsOf } from '../wire/disk-identity.ts';
import type { App } from './app.ts';
import { nodes } from './nodes.ts';
import { lockNode } from './operations.ts';
import { onlyFromBmc } from './plan-disks.ts';

/** Whoever may change which machine a node points at may also correct its list of disks. */
export const diskPolicies = {
  read: 'baremetal:node:inventory:get',
  tell: 'baremetal:node:update:driver_info',
} as const;

function nextRoot(node: Node, inventory: InventoryRecord | undefined): { name?: string; problem?: string } {
  try {
    return { name: expectedRoot(node, inventory, [])?.disk?.name };
  } catch (error) {
    return { problem: messageOf(error) };
  }
}

async function viewOf({ settings }: App, source: Readers, node: Node): Promise<DisksView> {
  const inventory = await source.inventories.newest({ node_uuid: node.uuid });
  const record = recordOf(node, inventory?.inventory);
  const next = nextRoot(node, inventory);
  const seen = record.disks ?? [];
  const root = record.root && findRemembered(record.root, seen);
  const listed = onlyFromBmc(record, inventory);
  const protection = (isFree: boolean): string | null => (isFree ? null : 'properties.skip_block_devices protects it');
  const [freeSeen, freeListed] = [unprotected(node, seen), unprotected(node, listed)];
  return {
    uuid: node.uuid,
    name: node.name,
    state: node.disk_state,
    erase_due: erasesFirst(node, settings),
    machine_doubt: node.machine_doubt,
    root_problem: next.problem ?? null,
    disks: [
      ...seen.map((disk) => ({
        ...factsOf(disk),
        content: disk.content,
        seen: !disk.missing,
        root: disk === root,
        takes_image: !disk.missing && disk.name === next.name,
        spared: protection(freeSeen.includes(disk)) ?? (disk.attachment === 'remote' ? (disk.spared ?? null) : null),
      })),
      ...listed.map((disk) => ({
        ...disk,
        content: 'unknown' as const,
        seen: false,
        root: false,
        takes_image: false,
        spared: protection(freeListed.includes(disk)),
      })),
    ],
  };
}

export async function showDisks(app: App, caller: Caller, identity: string): Promise<DisksView> {
  return viewOf(app, app.store, await nodes.open(app.store, caller, identity, diskPolicies.read));
}

type Statement = (source: Readers, node: Node) => Promise<{ change: DiskChange; event: string } | undefined>;

function tell(app: App, caller: Caller, identity: string, statement: Statement): Promise<DisksView> {
  return app.store.transaction(async (tx) => {
    const node = await lockNode(tx, (await nodes.open(tx, caller, identity, diskPolicies.tell)).uuid);
    const told = await statement(tx, node);
    if (!told) return viewOf(app, tx, node);
    const changed = await tx.nodes.update(node.uuid, told.change);
    const { user, project } = caller;
    await addHistory(tx, changed, { severity: 'INFO', event_type: 'inventory', event: told.event, user, project });
    return viewOf(app, tx, changed);
  });
}

/** The disk with this serial number, WWN or name has been taken out of the machine, so no erase waits for it. */
export const forgetDisk = (app: App, caller: Caller, identity: string, disk: string): Promise<DisksView> =>
  tell(app, caller, identity, async (source, node) => {
    const name = nodeLabel(node);
    if (steers(node.provision_state, 'abort'))
      throw conflict(`Node ${name} is "${node.provision_state}". Wait until that has ended.`);
    const change = afterRemoval(node, (await source.inventories.newest({ node_uuid: node.uuid }))?.inventory, disk);
    if (change)
      return { change, event: `The disk ${disk} was declared taken out. Whatever is on it was not erased here.` };
    const known = (await viewOf(app, source, node)).disks.map(describeDisk).join(', ') || 'none';
    throw new Refusal('not-found', `Node ${name} has no disk "${disk}" on record. It has: ${known}.`);
  });

/** Confirms that the node points at the right machine; succeeds if nothing was asked. `seen` is the question shown. */
export const vouchFor = (app: App, caller: Caller, identity: string, seen?: string): Promise<DisksView> =>
  tell(app, caller, identity, async (_, node) => {
    const { machine_doubt } = node;
    if (machine_doubt === null) return undefined;
    if (seen !== undefined && seen !== machine_doubt)
      throw new Refusal('stale', `The question has changed since you read it. It is now: ${machine_doubt}`);
    return {
      change: withMachineDoubt(node, null),
      event: `The machine was vouched for, in answer to: ${machine_doubt}`,
    };
  });
