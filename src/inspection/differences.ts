// Finds the hardware changes between two inventories. Parts are matched by serial number or MAC address, so a disk that
// only got another device name has not changed.
import { groupBy } from '../base/group-by.ts';
import type { Json, JsonObject } from '../base/json.ts';
import { formatBytes } from '../base/text.ts';
import { isBmcLink, macOf } from './hooks/network.ts';
import { pciDevicesOf } from './hooks/properties.ts';
import type { Findings } from './kit/draft.ts';
import { objectsAt, positiveAt, stringAt, valueAt } from './kit/values.ts';

export type Difference = {
  part: string;
  change: 'added' | 'removed' | 'replaced' | 'changed';
  before: Json;
  after: Json;
  summary: string;
};

interface Item {
  /** Its serial number, WWN or MAC, which stays the same wherever it is fitted. */
  identity: string | undefined;
  /** Its slot or name. */
  place: string | undefined;
  /** Its size or model. */
  kind: string | undefined;
  data: JsonObject;
}

/** A reader gives undefined when the inventory does not cover that part, which is not the same as having none. */
const parts: Record<string, (findings: Findings) => Item[] | undefined> = {
  disk: ({ inventory }) =>
    itemsAt(inventory, ['disks'], (disk) => ({
      identity: stringAt(disk, 'serial')?.trim() || stringAt(disk, 'wwn'),
      place: stringAt(disk, 'name'),
      kind: formatBytes(positiveAt(disk, 'size') ?? 0),
    })),
  'memory module': ({ inventory }) =>
    itemsAt(inventory, ['memory', 'modules'], (module) => ({
      identity: stringAt(module, 'serial'),
      place: stringAt(module, 'slot'),
      kind: formatBytes((positiveAt(module, 'size_mb') ?? 0) * 2 ** 20),
    })),
  NIC: ({ inventory }) =>
    itemsAt(inventory, ['interfaces'], (nic) => ({
      identity: macOf(nic) ?? undefined,
      place: stringAt(nic, 'name'),
      kind: undefined,
    }))?.filter((item) => item.identity && !isBmcLink(item.data)),
  'PCI device': (findings) => {
    const devices = pciDevicesOf(findings).map((data) => ({
      identity: undefined,
      place: stringAt(data, 'bus'),
      kind: `${stringAt(data, 'vendor_id') ?? '?'}:${stringAt(data, 'product_id') ?? '?'}`,
      data,
    }));
    return devices.length > 0 ? devices : undefined;
  },
};

function itemsAt(root: JsonObject, path: string[], read: (data: JsonObject) => Omit<Item, 'data'>): Item[] | undefined {
  if (!Array.isArray(valueAt(root, ...path))) return undefined;
  return objectsAt(root, ...path).map((data) => ({ ...read(data), data }));
}

const values: Record<string, string[]> = {
  'memory (MiB)': ['memory', 'physical_mb'],
  'CPU count': ['cpu', 'count'],
  'CPU model': ['cpu', 'model_name'],
  'CPU architecture': ['cpu', 'architecture'],
  product: ['system_vendor', 'product_name'],
  'serial number': ['system_vendor', 'serial_number'],
  'firmware version': ['system_vendor', 'firmware', 'version'],
  'boot mode': ['boot', 'current_boot_mode'],
  'BMC address': ['bmc_address'],
};

const describe = ({ place, identity, kind }: Item): string => [place, kind, identity].filter(Boolean).join(', ');

/** An old item and a new one are paired if their keys are equal. An undefined key matches nothing. */
type Key = (item: Item) => string | undefined;
const keyOf = (...values: (string | undefined)[]): string => JSON.stringify(values);
const kindIfUnidentified: Key = ({ identity, kind }) => (identity === undefined ? keyOf(kind) : undefined);

/** The ways to pair items, most certain first. A null change means that the pair is not reported. */
const pairings: [change: Difference['change'] | null, old: Key, fresh?: Key][] = [
  [null, ({ identity, kind, place }) => keyOf(identity, kind, place)],
  [null, ({ identity, kind }) => (identity === undefined ? undefined : keyOf(identity, kind))],
  ['changed', ({ identity }) => identity],
  [null, ({ kind }) => keyOf(kind), kindIfUnidentified],
  [null, kindIfUnidentified, ({ kind }) => keyOf(kind)],
  ['replaced', ({ place }) => place],
];

function compareItems(part: string, old: Item[], fresh: Item[]): Difference[] {
  const [gone, come] = [new Set(old), new Set(fresh)];
  const found: Difference[] = [];
  const note = (change: Difference['change'], before?: Item, after?: Item): void => {
    const what = [before, after].flatMap((item) => (item ? describe(item) : [])).join(' -> ');
    found.push({
      part,
      change,
      before: before?.data ?? null,
      after: after?.data ?? null,
      summary: `${part} ${change}: ${what}`,
    });
  };
  for (const [change, oldKey, freshKey = oldKey] of pairings) {
    const candidates = groupBy([...come].reverse(), freshKey);
    for (const before of gone) {
      const after = candidates.get(oldKey(before))?.pop();
      if (!after) continue;
      gone.delete(before);
      come.delete(after);
      if (change) note(change, before, after);
    }
  }
  for (const item of gone) note('removed', item);
  for (const item of come) note('added', undefined, item);
  return found;
}

/** Compares only the parts that both inventories report. */
export function hardwareDifferences(old: Findings, fresh: Findings): Difference[] {
  const ofParts = Object.entries(parts).flatMap(([part, read]) => {
    const [before, after] = [read(old), read(fresh)];
    return before && after ? compareItems(part, before, after) : [];
  });
  const ofValues = Object.entries(values).flatMap(([part, path]): Difference[] => {
    const [before, after] = [old, fresh].map(
      ({ inventory }) => stringAt(inventory, ...path) ?? positiveAt(inventory, ...path),
    );
    if (before === undefined || after === undefined || before === after) return [];
    // Older inventories of a Dell have the board's number as the serial number, and the service tag as the SKU.
    if (part === 'serial number' && after === stringAt(old.inventory, 'system_vendor', 'sku')) return [];
    return [{ part, change: 'changed', before, after, summary: `${part} changed: ${before} -> ${after}` }];
  });
  return [...ofParts, ...ofValues];
}
