// Root device hints: which disk an image goes to. A hint is a value, or an operator with its values.
// Text is compared without regard to case, and `size` is in GiB.
import { createBudget, sizeOf } from '../base/budget.ts';
import { isObject, type JsonObject, objectIn, objectsIn } from '../base/json.ts';
import { clip, formatBytes } from '../base/text.ts';

const textKeys = [
  'name',
  'model',
  'vendor',
  'serial',
  'wwn',
  'wwn_with_extension',
  'wwn_vendor_extension',
  'hctl',
  'by_path',
  'tran',
] as const;
type TextKey = (typeof textKeys)[number];
const hintKeys: readonly string[] = [...textKeys, 'size', 'rotational'];

/** A disk as an inventory lists it. `size` is in bytes. */
export type HintedDisk = { name: string; size: number; rotational?: boolean | null } & {
  [Key in Exclude<TextKey, 'name'>]?: string | readonly (string | null)[] | null;
};

const gib = 2 ** 30;
export const smallestRootDisk = 4 * gib;

type Compare = <T>(actual: T, wanted: T) => boolean;
const comparisons = new Map<string, Compare>([
  ['==', (a, b) => a === b],
  ['!=', (a, b) => a !== b],
  ['<=', (a, b) => a <= b],
  ['>=', (a, b) => a >= b],
  ['<', (a, b) => a < b],
  ['>', (a, b) => a > b],
  // In Ironic, a lone "=" means "at least".
  ['=', (a, b) => a >= b],
]);

const operatorPattern = /^(<or>|<in>|<all-in>|<range-in>|s?(?:==|!=|<=|>=|<|>)|=)?\s*(.*)$/s;

function split(expression: string): { operator: string; operands: string[] } {
  const [, operator = '', rest = ''] = operatorPattern.exec(expression.trim().toLowerCase()) ?? [];
  const separator = operator === '<or>' ? '<or>' : operator === '<all-in>' ? /\s+/ : null;
  const operands = (separator ? rest.split(separator) : [rest]).map((each) => each.trim());
  if (operands.includes('')) throw new Error('lacks a value');
  return { operator, operands };
}

const numberPattern = /^\d{1,15}(\.\d+)?$/;

function numberTest(operator: string, operands: string[]): (actual: number) => boolean {
  if (operator === '<range-in>') {
    const [, open, low, high, close] = /^([[(])\s*([\d.]+)\s+([\d.]+)\s*([\])])$/.exec(operands.join('')) ?? [];
    if (!(Number(low) <= Number(high))) throw new Error('needs a range such as "<range-in> [ 100 500 ]"');
    return (n) =>
      (open === '[' ? n >= Number(low) : n > Number(low)) && (close === ']' ? n <= Number(high) : n < Number(high));
  }
  const compare = comparisons.get(['', '<or>'].includes(operator) ? '==' : operator);
  if (!compare)
    throw new Error(`is a number, so ${operator} does not apply; use ==, !=, <, <=, >, >=, <or> or <range-in>`);
  if (!operands.every((each) => numberPattern.test(each))) throw new Error('needs a number, such as 500 or ">= 500"');
  return (n) => operands.some((each) => compare(n, Number(each)));
}

function textTest(operator: string, operands: string[]): (actual: string) => boolean {
  if (operator === '' || operator === '<or>') return (text) => operands.includes(text);
  if (operator === '<in>' || operator === '<all-in>') return (text) => operands.every((each) => text.includes(each));
  const compare = operator.startsWith('s') ? comparisons.get(operator.slice(1)) : undefined;
  if (compare) return (text) => operands.some((each) => compare(text, each));
  throw new Error(`is text, so ${operator} does not apply; use s==, s!=, s<, s<=, s>, s>=, <in>, <all-in> or <or>`);
}

function compile(key: string, value: unknown): (disk: HintedDisk) => boolean {
  const expression = ['string', 'number', 'boolean'].includes(typeof value) ? String(value).trim() : '';
  if (key === 'rotational') {
    const wanted = /^(true|t|yes|y|on|1)$/i.test(expression);
    if (!wanted && !/^(false|f|no|n|off|0)$/i.test(expression)) throw new Error('must be true or false');
    return (disk) => disk.rotational === wanted;
  }
  if (key === 'size') {
    const { operator, operands } = split(expression);
    if (operands.some((each) => Number(each) <= 0)) throw new Error('must be more than 0');
    const test = numberTest(operator, operands);
    // No real disk is a whole number of GiB, and inventories show the size rounded down.
    const exact = ['<', '<=', '>', '>=', '='].includes(operator) || /[.([]/.test(expression);
    return (disk) => test(exact ? disk.size / gib : Math.floor(disk.size / gib));
  }
  const textKey = textKeys.find((each) => each === key);
  if (!textKey) throw new Error(`is not a hint. The hints are ${hintKeys.join(', ')}`);
  if (typeof value !== 'string') throw new Error('must be text');
  const { operator, operands } = split(value);
  const test = textTest(operator, operands);
  return (disk) => {
    const values = [disk[textKey]].flat().flatMap((each) => each?.trim().toLowerCase() || []);
    // A disk with two serial numbers "is not X" only if neither is.
    return values.length > 0 && (operator === 's!=' ? values.every(test) : values.some(test));
  };
}

/** What is wrong with the hints in `field`, such as `properties.root_device`. Empty when they are good or absent. */
export function checkHints(hints: unknown, field: string): string[] {
  if (hints === undefined || hints === null) return [];
  if (!isObject(hints)) return [`${field} must be an object of hints, such as {"serial": "S3Z8NB0K"}.`];
  return Object.entries(hints).flatMap(([key, value]) => {
    try {
      compile(key, value);
      return [];
    } catch (error) {
      return [`${field}: "${clip(key, 60)}" ${(error as Error).message}.`];
    }
  });
}

/** What is wrong with `properties.skip_block_devices`. Each entry is hints, or the `volume_name` of a software array. */
export function checkSkipList(list: unknown): string[] {
  const field = 'properties.skip_block_devices';
  if (list === undefined || list === null) return [];
  // An entry without hints would match every disk, and none would be erased.
  if (!Array.isArray(list) || !list.every((hints) => isObject(hints) && Object.keys(hints).length > 0))
    return [`${field} must be a list of hints, none of them empty, such as [{"serial": "S3Z8NB0K"}].`];
  return (list as JsonObject[]).flatMap((hints) => (hints.volume_name ? [] : checkHints(hints, field)));
}

/** The disks of an inventory that `properties.skip_block_devices` does not name by their hints. */
export function notSkipped<Disk extends HintedDisk>(
  disks: readonly Disk[],
  { skip_block_devices }: JsonObject,
): Disk[] {
  const entries = objectsIn(skip_block_devices);
  const skipped = entries.filter((hints) => Object.keys(hints).length > 0 && !hints.volume_name);
  if (disks.length === 0) return [];
  checkSkipCost(disks, skipped);
  const matchers = skipped.map(diskMatcher);
  return disks.filter((disk) => !matchers.some((matches) => matches(disk)));
}

/** The number of disks times the length of the hints. */
const mostComparisons = 50_000_000;

/** Throws if the list is too costly to check. Skipping an entry instead would erase the disk that it protects. */
export function checkSkipCost(disks: readonly HintedDisk[], skipped: readonly JsonObject[]): void {
  const tooLong = (): Error => new Error('skip_block_devices is too long for so many disks. Shorten it.');
  createBudget(mostComparisons, tooLong).spend(disks.length * sizeOf(skipped));
}

/** The tenant's hints come before the operator's. */
export function rootHintsOf(node: { properties?: JsonObject; instance_info?: JsonObject }): unknown {
  const own = node.instance_info?.root_device;
  const unset = own === undefined || own === null || (isObject(own) && Object.keys(own).length === 0);
  return unset ? node.properties?.root_device : own;
}

function compileAll(hints: unknown): { key: string; test: (disk: HintedDisk) => boolean }[] {
  const problems = checkHints(hints, 'root_device');
  if (problems.length > 0) throw new Error(problems.join(' '));
  return Object.entries(objectIn(hints)).map(([key, value]) => ({ key, test: compile(key, value) }));
}

/** Returns a test of whether a disk meets every hint. The hints are parsed once, and bad ones throw. */
export function diskMatcher(hints: unknown): (disk: HintedDisk) => boolean {
  const tests = compileAll(hints);
  return (disk) => tests.every(({ test }) => test(disk));
}

export const diskMatches = (disk: HintedDisk, hints: unknown): boolean => diskMatcher(hints)(disk);

/** The first disk that meets every hint; with no hints, the smallest of at least 4 GiB. */
export function chooseRootDisk<Disk extends HintedDisk>(disks: readonly Disk[], hints: unknown): Disk {
  const tests = compileAll(hints);
  if (disks.length === 0) throw new Error('The machine has no disk that an image can be written to.');
  const label = (disk: Disk): string => `${disk.name} (${formatBytes(disk.size)})`;
  if (tests.length === 0) {
    const [smallest] = disks.filter((disk) => disk.size >= smallestRootDisk).sort((a, b) => a.size - b.size);
    if (smallest) return smallest;
    throw new Error(
      `No disk has at least 4 GiB: ${disks.map(label).join(', ')}. To use a smaller one, name it in properties.root_device.`,
    );
  }
  const match = disks.find((disk) => tests.every(({ test }) => test(disk)));
  if (match) return match;
  const verdicts = disks.map((disk) => {
    const failed = tests
      .filter(({ test }) => !test(disk))
      .map(({ key }) =>
        key === 'size' ? key : `${key} (it has ${JSON.stringify(disk[key as keyof HintedDisk] ?? null)})`,
      );
    return `${label(disk)} fails ${failed.join(' and ')}`;
  });
  throw new Error(`No disk matches the root device hints ${JSON.stringify(hints)}: ${verdicts.join('; ')}.`);
}
