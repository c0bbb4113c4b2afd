// Runs at start-up, so that old erases are certified before history is pruned, and every backup has the signing key.
import type { KeyObject } from 'node:crypto';
import type { Store, Transaction } from '../store/store.ts';
import { eraseLines, erasesIn } from './erase-lines.ts';
import { certificateUuid, issue, machineIn, ownKeys, signingKey, storedKey } from './issue.ts';

const copied =
  "Copied from the node's history, which was not signed. It lacks the disks' makers, models and sizes, the start " +
  "time, the version that erased, and any RAID drives. The machine's details are from its last inventory before the erase.";

async function copyHistory(tx: Transaction, node_uuid: string, key: KeyObject): Promise<void> {
  const node = await tx.nodes.get(node_uuid);
  for (const { last, disks } of erasesIn(await tx.history.list({ where: { node_uuid, ...eraseLines } }))) {
    const before = await tx.inventories.newest({ node_uuid, created_at: { below: last.created_at } }, ['inventory']);
    const erase = {
      uuid: certificateUuid(last.uuid),
      node: { uuid: node_uuid, name: node?.name ?? null, owner: node?.owner ?? null },
      machine: machineIn(before?.inventory.system_vendor),
      report: { error: null, disks, drives: null },
      requested_by: { user: last.user, project: last.project },
      operation: { uuid: null, verb: null, step: null },
      agent: null,
      conductor: last.conductor,
      started_at: null,
      finished_at: last.created_at,
      gaps: [copied],
    };
    await issue(tx, erase, key);
  }
}

/** The first key is stored in the same transaction as the certificates for old erases, so those are made only once. */
export async function prepareCertificates(store: Store): Promise<void> {
  if (await storedKey(store)) return;
  await store.transaction(async (tx) => {
    await tx.exclusive('signing key');
    const isFirst = (await tx.signingKeys.count(ownKeys)) === 0;
    const key = await signingKey(tx);
    if (isFirst)
      for (const [node] of await tx.history.countBy('node_uuid', eraseLines)) await copyHistory(tx, node, key);
  });
}
