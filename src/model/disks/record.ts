// Decides what is recorded about a node's disks. Each function takes a node and an event, and returns the fields to
// store. All are pure; those for what an agent or a BMC has seen are in sighting.ts.
//
// Guarantees:
// - Disks are `clean` only after automated cleaning has erased every disk that is known and not spared.
// - Whatever may have put other data on erased disks makes an erase due, and the next deploy runs it first.
// - No erase is ever due on the disks of a tenant whose system has run, until that tenant is torn down.
// - A disk that a tenant has had stays on record until it is erased, the BMC shows it gone, or a person says so.
// - A node with only a `disk_state` keeps that state's meaning.

import { isDeepStrictEqual } from 'node:util';
import { timestamp } from '../../base/clock.ts';
import { omit } from '../../base/json.ts';
import { siteStepPrefix } from '../../wire/agent-steps.ts';
import { describeDisk, factsOf, pairAcross } from '../../wire/disk-identity.ts';
import {
  erases,
  hasRunTenant,
  holdsData,
  isErased,
  presentDisks,
  reasonToErase,
  recordOf,
  strayDisks,
} from '../disk-state.ts';
import type { DiskRecord } from '../disk-types.ts';
import type { Node } from '../node.ts';
import { type Operation, type PlannedStep, stepId } from '../operation.ts';
import type { OperationFacts } from '../operation-facts.ts';
import { tenantStates, type Verb } from '../states.ts';
import { isSameMachine } from '../tenancy.ts';

/** The columns that only record.ts and sighting.ts may set. */
export type DiskFields = Pick<Node, 'disk_state' | 'tenant_since' | 'disk_record' | 'erase_due' | 'machine_doubt'>;

export type DiskChange = Partial<DiskFields>;

export const withRecord = (node: Node, change: Partial<DiskRecord>): DiskChange => ({
  disk_record: { ...recordOf(node), ...change },
});

/**
 * Makes an erase due, since the last may not cover every disk. `reason` follows "The disks are erased first, because".
 */
export function withEraseDue(node: Node, reason: string): DiskChange {
  if (hasRunTenant(node)) return {};
  const disk_state = node.disk_state === 'in use' ? 'in use' : 'unerased';
  return { disk_state, erase_due: reason, ...withRecord(node, { changed: true }) };
}

const withoutMadeMarks = ({ listed }: DiskRecord): DiskRecord['listed'] =>
  listed && listed.map((disk) => omit(disk, ['made']));

function markedUsed(record: DiskRecord): Partial<DiskRecord> {
  return {
    disks: record.disks && record.disks.map((disk) => (disk.missing ? disk : { ...disk, content: 'used' })),
    listed: withoutMadeMarks(record),
    erased_places: [],
    itemized: false,
  };
}

/** Records a tenant that we did not deploy, such as an adopted or imported one. */
export function occupied(node: Node, since: string | null = timestamp()): DiskChange {
  const record = { ...markedUsed(recordOf(node)), starting: false, ...(!hasRunTenant(node) && { root: null }) };
  return { disk_state: 'in use', tenant_since: since, erase_due: null, ...withRecord(node, record) };
}

/** Changes the record only if the node has one. */
const ifRecorded = (node: Node, change: Partial<DiskRecord>): DiskChange =>
  node.disk_record ? withRecord(node, change) : {};

/** Called when a verb starts, before the node's state changes. */
export function atStart(node: Node, verb: Verb, steps: readonly PlannedStep[], { cleans }: OperationFacts): DiskChange {
  const record = recordOf(node);
  if (verb === 'adopt') return occupied(node);
  if (verb === 'deploy' || verb === 'rebuild') {
    const starting = record.starting || !tenantStates.includes(node.provision_state);
    const tenant = { disk_state: 'in use', tenant_since: timestamp(), erase_due: reasonToErase(node) } as const;
    return { ...tenant, ...withRecord(node, { starting, changed: false }) };
  }
  if (holdsData(node) || verb === 'rescue' || verb === 'service') {
    return {
      disk_state: cleans ? 'unerased' : 'in use',
      tenant_since: node.tenant_since ?? timestamp(),
      ...(cleans && { erase_due: 'their last cleaning did not end' }),
      ...ifRecorded(node, { ...(verb === 'undeploy' && markedUsed(record)), changed: false }),
    };
  }
  const begun = cleans ? ifRecorded(node, { changed: false }) : {};
  if (!isErased(node)) return begun;
  if (steps.some(({ step }) => step.startsWith(siteStepPrefix)))
    return { ...begun, disk_state: 'unerased', erase_due: "a site's own step has run" };
  if (!steps.some((step) => step.interface === 'raid')) return begun;
  return { ...begun, disk_state: 'rearranged', erase_due: 'their RAID has been changed' };
}

export const strayReason = (disks: readonly Parameters<typeof describeDisk>[0][]): string =>
  `${disks.map(describeDisk).join(', ')} ${disks.length === 1 ? 'is' : 'are'} new since the last erase`;

function erasedPlaces(record: DiskRecord): string[] {
  const [disks, listed] = [presentDisks(record), record.listed ?? []];
  const pairs = pairAcross(listed, disks.map(factsOf));
  const places = listed.flatMap(({ place }, at) =>
    place?.drives.length && disks[pairs[at]?.index ?? -1]?.content === 'erased' ? place : [],
  );
  const parts = places.flatMap(({ drives }) => drives);
  // A controller keeps a little of each drive for itself.
  const isWhole = (id: string): boolean =>
    parts.reduce((sum, part) => sum + (part.id === id ? part.share : 0), 0) >= 0.99;
  return [
    ...new Set([
      ...record.erased_places,
      ...places.map(({ layout }) => layout),
      ...parts.map(({ id }) => id).filter(isWhole),
    ]),
  ];
}

/** Automated cleaning has ended. `erased` is false where the operator has turned every erase off. */
export function afterCleaning(node: Node, erased: boolean, state: 'clean' | 'rearranged' = 'clean'): DiskChange {
  const record = recordOf(node);
  const strays = strayDisks(node);
  if (erased && strays.length > 0) return withEraseDue(node, strayReason(strays));
  if (record.changed) return {};
  if (!erased) return { erase_due: null, ...ifRecorded(node, { itemized: false }) };
  return {
    // A deploy that erased first writes next, so its disks stay `in use`.
    ...(!(record.starting && tenantStates.includes(node.provision_state)) && { disk_state: state }),
    erase_due: state === 'clean' ? null : 'their RAID has been changed',
    ...ifRecorded(node, { root: null, erased_places: erasedPlaces(record), listed: withoutMadeMarks(record) }),
  };
}

/** The steps of a deploy that don't change the machine. */
const readOnlySteps = ['core.claim_machine', 'deploy.check_image', 'deploy.release_image'];

/** An operation has ended. `node` has its final state. */
export function afterOperation(
  node: Node,
  { verb, goal, failure, steps, facts }: Pick<Operation, 'verb' | 'goal' | 'failure' | 'steps' | 'facts'>,
): DiskChange {
  if (failure) {
    const untouched = verb === 'deploy' && steps.every((step) => readOnlySteps.includes(stepId(step)));
    return untouched && facts.was_clean && node.erase_due === null ? { disk_state: 'clean' } : {};
  }
  if (goal === 'active')
    return { erase_due: null, ...ifRecorded(node, { ...markedUsed(recordOf(node)), starting: false }) };
  const own = steps.filter((step) => !step.child);
  const [lastErase, lastRaid] = [own.findLastIndex(erases), own.findLastIndex((step) => step.interface === 'raid')];
  if (facts.cleans) {
    if (lastErase < 0 || lastErase > lastRaid) return afterCleaning(node, lastErase >= 0);
    // No erase is due: cleaning again would end in the same RAID step, and the new volumes were erased separately.
    return isErased(node) ? {} : afterCleaning(node, false);
  }
  // Whoever requested a manual erase has agreed to lose the data.
  const givenUp = verb === 'clean' && lastErase >= 0 && node.disk_state === 'in use';
  return givenUp ? { disk_state: 'unerased', erase_due: 'a tenant has had them since their last cleaning' } : {};
}

export const pointsAtOtherMachine = (before: Node, after: Node): boolean =>
  before.bmc_address !== after.bmc_address ||
  before.driver_info.redfish_system_id !== after.driver_info.redfish_system_id ||
  (before.driver_info !== after.driver_info && !isSameMachine(before, after));

function afterBmcChange(before: Node, after: Node): DiskChange {
  if (hasRunTenant(before)) return withRecord(before, { moved: true });
  // Giving the BMC or its system for the first time doesn't point the node at another machine.
  const completes =
    before.bmc_address === null || (before.bmc_address === after.bmc_address && isSameMachine(before, after));
  if (completes && !isErased(before) && !before.disk_record) return {};
  const unknown = { disks: [], listed: null, root: null, erased_places: [], itemized: false, moved: false };
  const doubt = withEraseDue(before, "the node's BMC has been changed");
  return { ...doubt, ...withRecord({ ...before, ...doubt }, unknown) };
}

/** A patch, a sheet, a host or an inspection rule has changed the node. */
export function afterEdit(before: Node, after: Node): DiskChange {
  if (pointsAtOtherMachine(before, after)) return afterBmcChange(before, after);
  const [was, is] = [before, after].map(({ properties }) => [properties.skip_block_devices ?? []].flat());
  const isLifted = was?.some((hint) => !is?.some((each) => isDeepStrictEqual(each, hint)));
  return isLifted ? withEraseDue(before, 'skip_block_devices protects less than it did') : {};
}

/** Another node that points at the same machine has got a tenant. */
export const afterTenantOnSameMachine = (node: Node): DiskChange =>
  withEraseDue(node, 'another node of the same machine has had a tenant');

/** Sets a question that blocks erasing and writing until a person answers it. Null clears it. */
export const withMachineDoubt = (node: Node, question: string | null): DiskChange => ({
  machine_doubt: question,
  ...ifRecorded(node, { macs_unchecked: undefined, serials_unchecked: undefined }),
});

/** Notes what a sheet said of the machine, so that verifying the node compares it with what its BMC says. */
export const withUnchecked = (
  { macs, serials }: { macs: boolean; serials: string[] },
  node: Pick<Node, 'disk_state' | 'disk_record'> = { disk_state: 'unerased', disk_record: null },
): DiskChange => ({
  disk_record: {
    ...recordOf(node),
    ...(macs && { macs_unchecked: true }),
    ...(serials.length > 0 && { serials_unchecked: serials }),
  },
});
