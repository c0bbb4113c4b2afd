// Writes one row through the use cases of the API, so that the same rights and state rules hold.

import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { isObject, type JsonObject } from '../base/json.ts';
import { unmask } from '../base/masking.ts';
import { infoPrefix } from '../model/bmc-address.ts';
import { withMachineDoubt, withUnchecked } from '../model/disks/record.ts';
import type { EnrolledRow } from '../model/enrollment.ts';
import { invalid, Refusal } from '../model/errors.ts';
import { hostLabel } from '../model/host-record.ts';
import { type Node, nodeLabel } from '../model/node.ts';
import { authorize } from '../model/policy.ts';
import { etagOf, type Stored } from '../model/stored.ts';
import { classicRefusal } from '../model/vendor-drivers.ts';
import { chassis } from '../services/chassis.ts';
import { nodes } from '../services/nodes.ts';
import { portgroups, ports } from '../services/ports.ts';
import type { RecordUseCases, Work } from '../services/records.ts';
import type { CellPosition, FieldRules, RowDraft, SheetRemarks } from './draft.ts';
import { addressFields, placeOf, type RowMatch } from './match.ts';
import { changeOf } from './wanted.ts';

export interface Writing extends Work, SheetRemarks {
  rules: FieldRules;
  /** Refuse a row with no BMC: in a hand-typed table that is an oversight. `baremetal create` allows such a node. */
  strict: boolean;
  /** The versions that the caller saw in a preview, if there was one. */
  shown: ReadonlyMap<number, string> | undefined;
}

export interface Written {
  draft: RowDraft;
  node: Node;
  /** All of the node's MACs, after this row. */
  macs: string[];
  report: EnrolledRow;
}

/** The cell to blame for a refusal of the whole node: that of the first field that the message names. */
export function placeOfRefusal(draft: RowDraft, { message }: Error): CellPosition {
  const fields = [...draft.places.keys()];
  for (const word of message.match(/[a-z]+(_[a-z]+)+|\bdriver\b|\bowner\b|\btraits\b|\bretired\b/g) ?? []) {
    const short = /^(?:redfish|ipmi)_(username|password|address|port|system_id)$/.exec(word)?.[1];
    const field =
      fields.find((each) => word !== 'driver_info' && each.split('.').includes(word)) ??
      (short && fields.find((each) => each === (/^(user|pass)/.test(short) ? short : 'bmc')));
    if (field) return placeOf(draft, field);
  }
  return placeOf(draft, ...(message.includes('driver_info') ? addressFields : []));
}

function checkDriver({ app }: Writing, { draft, wanted }: RowMatch): void {
  const names = app.drivers.types.map(({ name }) => name);
  if (names.some((name) => name === wanted.driver)) return;
  if (wanted.driver === undefined)
    throw invalid(`It has no BMC address. ${draft.bmcAdvice ?? 'Give one in a column "bmc", or name a driver.'}`);
  const classic = typeof wanted.driver === 'string' && classicRefusal(wanted.driver);
  if (classic) throw invalid(classic);
  const what = draft.places.has('driver') ? 'This driver is unknown' : 'The driver for this address is not enabled';
  throw invalid(`${what}. Use one of: ${names.join(', ')}.`);
}

function checkBmc({ app, strict, warnings }: Writing, draft: RowDraft, node: Node): void {
  const { result, reason = '' } = app.drivers.validate(node, 'power');
  const lacksAddress = /^Missing.*\['(redfish|ipmi)_address/.test(reason);
  const problem = lacksAddress
    ? `It has no BMC address, which ${node.driver} needs. ${draft.bmcAdvice ?? 'Give one in a column "bmc".'}`
    : reason;
  if (result === false && (strict || draft.bmcAdvice || !reason.startsWith('Missing'))) throw invalid(problem);
  const prefix = infoPrefix(node.driver);
  if (result === false) warnings.push({ ...placeOf(draft), message: reason });
  else if (node.bmc_address && node.driver_info[`${prefix}_username`] && !node.driver_info[`${prefix}_password`])
    warnings.push({ ...placeOf(draft, 'username'), message: 'There is a user name, but no password.' });
}

/** What the row says of the machine, if no BMC has been asked about it yet. */
function uncheckedOf(
  { ports, serials, doubt }: RowDraft,
  driver: string,
): Parameters<typeof withUnchecked>[0] | undefined {
  const macs = ports.length > 0 && infoPrefix(driver) === 'redfish';
  return doubt === undefined && (macs || serials.length > 0) ? { macs, serials } : undefined;
}

async function writeNode(writing: Writing, match: RowMatch): Promise<{ node: Node; changes: string[] }> {
  const { draft, stored, wanted } = match;
  const { caller, rules } = writing;
  if (stored && changeOf(stored, wanted).names.length === 0) return { node: stored, changes: [] };
  // The host's reconciler would undo the change.
  const host = stored && (await writing.tx.hosts.find({ node_uuid: stored.uuid }));
  if (host) throw invalid(`This node belongs to the declared host ${hostLabel(host)}. Change that with: wrought apply`);
  checkDriver(writing, match);
  let changes: string[] = [];
  const unchecked = uncheckedOf(draft, wanted.driver as string);
  const node = stored
    ? await nodes.updateIn(writing, stored.uuid, {
        policies: [],
        sent: (_, field) => (isObject(wanted[field]) ? wanted[field] : {}),
        change(current) {
          const { change, names } = changeOf(current, wanted);
          for (const [field, value] of Object.entries(change))
            authorize(caller, rules.rightToChange(field, value), current);
          changes = names;
          return change;
        },
      })
    : await nodes.createIn(writing, {
        ...(wanted as Partial<Node>),
        ...(unchecked && withUnchecked(unchecked)),
      });
  if (!stored && wanted.traits) authorize(caller, 'baremetal:node:traits:set', node);
  if (!stored || changes.some((name) => name.startsWith('driver'))) checkBmc(writing, draft, node);
  return { node, changes };
}

/** Creates the record, or updates the fields that differ. Returns whether anything changed. */
async function ensure<T extends Stored>(
  work: Work,
  records: RecordUseCases<T>,
  stored: T | undefined,
  fields: JsonObject,
): Promise<{ record: T; changed: boolean }> {
  if (!stored) return { record: await records.createIn(work, fields as Partial<T>), changed: true };
  const { uuid: _, ...change } = fields;
  const known = stored as unknown as JsonObject;
  const same = Object.entries(change).every(([key, value]) => isDeepStrictEqual(known[key], unmask(value, known[key])));
  if (same) return { record: stored, changed: false };
  return { record: await records.updateIn(work, stored.uuid, { change: () => change as Partial<T> }), changed: true };
}

/** A chassis has no name, so a second run finds it by its UUID, by one of its nodes, or by its description. */
export async function writeChassis(work: Work, fields: JsonObject, members: readonly RowMatch[]): Promise<string> {
  const { uuid, description } = fields as { uuid?: string; description?: string };
  const known = uuid ?? members.find(({ stored }) => stored?.chassis_uuid)?.stored?.chassis_uuid;
  const stored = known
    ? await work.tx.chassis.get(known)
    : description
      ? await work.tx.chassis.find({ description })
      : undefined;
  if (stored) authorize(work.caller, 'baremetal:chassis:get');
  return (await ensure(work, chassis, stored, fields)).record.uuid;
}

async function writePortgroups(work: Work, match: RowMatch, node: Node, changes: Set<string>): Promise<string[]> {
  const { draft } = match;
  const known = draft.portgroups.length > 0 ? await work.tx.portgroups.list({ where: { node_uuid: node.uuid } }) : [];
  const uuids: string[] = [];
  for (const [index, fields] of draft.portgroups.entries()) {
    const members = draft.ports.filter(({ group }) => group === index).map(({ address }) => address);
    const stored = known.find(
      (each) =>
        (['uuid', 'name', 'address'] as const).some((key) => fields[key] && fields[key] === each[key]) ||
        match.ports.some((port) => port.portgroup_uuid === each.uuid && members.includes(port.address)),
    );
    const { record, changed } = await ensure(work, portgroups, stored, { ...fields, node_uuid: node.uuid });
    if (changed) changes.add('portgroups');
    uuids.push(record.uuid);
  }
  return uuids;
}

/** A refusal together with the cell that caused it. */
export class Misplaced extends Error {
  readonly place: CellPosition;
  constructor(place: CellPosition, cause: Refusal) {
    super(cause.message, { cause });
    this.place = place;
  }
}

const at = <T>(place: CellPosition, work: Promise<T>): Promise<T> =>
  work.catch((error: unknown) => Promise.reject(error instanceof Refusal ? new Misplaced(place, error) : error));

async function versionOf({ tx, shown }: Writing, { stored, ports }: RowMatch): Promise<string | null> {
  if (!stored) return null;
  const node = (shown && (await tx.nodes.lock(stored.uuid))) ?? stored;
  const parts = [node, ...ports].map((record) => record.uuid + etagOf(record)).sort();
  return createHash('sha256').update(parts.join()).digest('hex').slice(0, 32);
}

function checkShown({ shown }: Writing, { draft, stored }: RowMatch, version: string | null): void {
  if (!shown || shown.get(draft.row) === (version ?? undefined)) return;
  const what = stored ? `Node ${nodeLabel(stored)} was added or changed` : 'Its node was deleted';
  throw invalid(`${what} after the preview. Look at a new preview first.`);
}

export async function writeRow(writing: Writing, match: RowMatch): Promise<Written> {
  const { draft, stored } = match;
  const version = await versionOf(writing, match);
  const { node, changes: own } = await writeNode(writing, match);
  const changes = new Set(own);
  const groups = await at(placeOf(draft, 'portgroups'), writePortgroups(writing, match, node, changes));
  const new_macs: string[] = [];
  for (const { address, fields, group, place } of draft.ports) {
    const known = match.ports.find((port) => port.address === address);
    const wanted = {
      ...fields,
      address,
      node_uuid: node.uuid,
      ...(group !== undefined && { portgroup_uuid: groups[group] }),
    };
    if ((await at(place, ensure(writing, ports, known, wanted))).changed) changes.add(known ? 'ports' : 'mac');
    if (!known) new_macs.push(address);
  }
  const had = match.ports.map(({ address }) => address);
  const unlisted = had.filter((address) => !draft.ports.some((port) => port.address === address));
  if (new_macs.length > 0 && unlisted.length > 0) {
    const message = `The node also keeps ${unlisted.join(', ')}. A file removes no port; delete a wrong one yourself.`;
    writing.warnings.push({ ...placeOf(draft, 'mac', 'ports'), message });
  }
  if (!stored && !node.name && !draft.fields.uuid && !node.bmc_address && new_macs.length === 0)
    writing.warnings.push({ ...placeOf(draft), message: 'It has no name, BMC or MAC, so each run creates it anew.' });
  const unchecked = stored && changes.size > 0 ? uncheckedOf(draft, node.driver) : undefined;
  if (draft.doubt !== undefined && (draft.doubt !== node.machine_doubt || node.disk_record?.serials_unchecked))
    await writing.tx.nodes.update(node.uuid, withMachineDoubt(node, draft.doubt));
  else if (unchecked && node.provision_state === 'enroll')
    await writing.tx.nodes.update(node.uuid, withUnchecked(unchecked, node));
  const action = !stored ? 'create' : changes.size > 0 ? 'update' : 'unchanged';
  if (action !== 'unchanged') checkShown(writing, match, version);
  const { name, uuid, provision_state } = node;
  const report: EnrolledRow = {
    row: draft.row,
    name,
    uuid,
    action,
    version,
    changes: stored ? [...changes] : [],
    new_macs,
    provision_state,
    error: null,
  };
  return { draft, node, macs: [...had, ...new_macs], report };
}
