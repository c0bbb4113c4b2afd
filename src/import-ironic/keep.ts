// Stores imported records. A receipt has digests of each as the source had it and as it was stored, so that a later run
// can tell which side changed it. A node and all its records are one unit.

import { type Json, omit } from '../base/json.ts';
import { occupied } from '../model/disks/record.ts';
import { invalid } from '../model/errors.ts';
import type { Node } from '../model/node.ts';
import type { Stored } from '../model/stored.ts';
import { holdsTenant } from '../model/tenancy.ts';
import { requireEraseOnSameMachine } from '../services/disk-record.ts';
import type { Writer } from '../store/repository.ts';
import type { Transaction } from '../store/store.ts';
import { fingerprint, type ImportedFields, type RecordKind } from './records.ts';
import { type PartKind, partKinds } from './sources/source.ts';

export interface Unit {
  kind: RecordKind;
  record: ImportedFields & { uuid: string };
  /** Only for a node. */
  parts?: Record<PartKind, ImportedFields[]>;
  configDrive?: Json | undefined;
}

export type ImportOutcome =
  'new' | 'updated' | 'unchanged' | 'changed here' | 'taken there' | 'deleted here' | 'made here';

type Loose = Stored & ImportedFields;
const writerOf = (tx: Transaction, kind: RecordKind): Writer<Loose> => tx[kind] as unknown as Writer<Loose>;

/** A node's parts that a person can edit. */
const editable = ['portgroups', 'ports', 'volumeConnectors', 'volumeTargets', 'allocations'] as const;
/** Fields that change when the service merely reads a machine. */
const observed = ['id', 'updated_at', 'power_state', 'power_observed', 'health', 'reservation'];

async function stateHere(tx: Transaction, kind: RecordKind, record: Loose): Promise<string> {
  const parts: ImportedFields[][] = [];
  for (const part of kind === 'nodes' ? editable : [])
    parts.push(await writerOf(tx, part).list({ where: { node_uuid: record.uuid } }));
  return fingerprint([omit(record, observed), parts.flat().map((each) => omit(each, ['id']))]);
}

const wasDriven = async (tx: Transaction, node_uuid: string): Promise<boolean> =>
  (await tx.hosts.count({ node_uuid })) > 0 ||
  (await tx.operations.count({ node_uuid, any: [{ verb: { not: 'refresh' } }, { status: 'running' }] })) > 0;

/** History and inventories only grow: the service may have added its own. */
async function unknownAmong(
  tx: Transaction,
  node_uuid: string,
  kind: PartKind,
  records: ImportedFields[],
): Promise<ImportedFields[]> {
  const key = (record: Partial<Loose>): unknown =>
    kind === 'history' ? record.uuid : fingerprint(record.inventory ?? {});
  const columns = [kind === 'history' ? 'uuid' : 'inventory'];
  const known = new Set((await writerOf(tx, kind).list({ where: { node_uuid }, columns })).map(key));
  return records.filter((record) => !known.has(key(record)));
}

async function storeParts(tx: Transaction, { record, parts, configDrive }: Unit, isNew: boolean): Promise<void> {
  if (!parts) return;
  const node_uuid = record.uuid;
  for (const kind of partKinds) {
    const grows = kind === 'history' || kind === 'inventories';
    if (!isNew && !grows) await writerOf(tx, kind).deleteWhere({ node_uuid });
    for (const part of !isNew && grows ? await unknownAmong(tx, node_uuid, kind, parts[kind]) : parts[kind]) {
      // An earlier run may have imported this allocation before it had a node.
      if (kind === 'allocations') await writerOf(tx, kind).deleteWhere({ uuid: part.uuid as string, node_uuid: null });
      await writerOf(tx, kind).insert({ ...part, node_uuid } as Partial<Loose>);
    }
  }
  if (!isNew) await tx.configDrives.deleteWhere({ node_uuid });
  if (configDrive !== undefined) await tx.configDrives.insert({ node_uuid, content: configDrive });
}

async function checkChassis(tx: Transaction, { chassis_uuid }: Partial<Node>): Promise<void> {
  if (chassis_uuid && !(await tx.chassis.get(chassis_uuid)))
    throw invalid(`Its chassis, ${chassis_uuid}, is not here.`);
}

const takenReason =
  'Ironic has put a tenant on this machine, and the node was not updated because it had changed here. To keep that tenant, adopt the node.';

/** Leaves a locally changed node alone, but holds it if Ironic has since put a tenant on its machine. */
async function leaveChanged(tx: Transaction, { kind, record }: Unit, stored: Loose): Promise<ImportOutcome> {
  const [there, here] = [record, stored] as unknown as [Node, Node];
  if (kind !== 'nodes' || !holdsTenant(there) || holdsTenant(here)) return 'changed here';
  // After the cut-over, Ironic's database still shows the tenants that have since left here.
  if ((there.provision_updated_at ?? '') <= (here.provision_updated_at ?? '')) return 'changed here';
  const { maintenance, maintenance_reason: before } = here;
  if (maintenance && before?.startsWith(takenReason)) return 'taken there';
  await tx.nodes.update(here.uuid, {
    maintenance: true,
    maintenance_reason: maintenance && before ? `${takenReason} Before: ${before}` : takenReason,
    fault: 'held after import',
    power_observed: false,
    ...occupied(here, there.provision_updated_at),
  });
  await requireEraseOnSameMachine(tx, here);
  return 'taken there';
}

/** `source` names where the unit comes from. Throws a Refusal if a name or address of it is taken. */
export async function keep(tx: Transaction, unit: Unit, source: string): Promise<ImportOutcome> {
  const { kind, record } = unit;
  const { uuid } = record;
  const writer = writerOf(tx, kind);
  const here = await writer.lock(uuid);
  const receipt = await tx.importReceipts.find({ record_uuid: uuid, kind });
  if (!receipt && here) return 'made here';
  if (receipt && !here) return 'deleted here';
  const there = fingerprint(unit);
  if (receipt && here) {
    const isEdited = receipt.stored !== (await stateHere(tx, kind, here));
    if (isEdited || (kind === 'nodes' && (await wasDriven(tx, uuid)))) return leaveChanged(tx, unit, here);
    if (receipt.found === there) return 'unchanged';
  }
  await checkChassis(tx, record as Partial<Node>);
  const fields = { ...record, id: undefined, created_at: record.created_at ?? undefined } as Partial<Loose>;
  const stored = await (here ? writer.update(uuid, fields) : writer.insert(fields));
  await storeParts(tx, unit, !here);
  if (kind === 'nodes' && holdsTenant(stored as unknown as Node))
    await requireEraseOnSameMachine(tx, stored as unknown as Node);
  const facts = { source, found: there, stored: await stateHere(tx, kind, stored) };
  if (receipt) await tx.importReceipts.update(receipt.uuid, facts);
  else await tx.importReceipts.insert({ ...facts, record_uuid: uuid, kind });
  return here ? 'updated' : 'new';
}
