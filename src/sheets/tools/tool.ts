// What the description of another tool's file looks like, and the conversions that several of them share.
import { isObject, type Json, type JsonObject } from '../../base/json.ts';
import { classicDrivers } from '../../model/classic-drivers.ts';
import { vendorOf } from '../../model/vendor-drivers.ts';

export type Path = readonly (string | number)[];

/** Returns undefined to leave the value out. Throws a Refusal for one that is wrong. */
export type Convert = (value: Json, node: JsonObject) => Json | undefined;

/** The header that a key has in our own sheets, with a conversion if it needs one; or why it is left out. */
export type KeyRule = string | readonly [header: string, convert: Convert] | { leftOut: string };

export interface FoundNode {
  /** Which of the file's documents it is in. */
  document: number;
  path: Path;
  node: Json;
}

export interface Tool {
  name: string;
  /** A node that has every key of one of these lists is this tool's. */
  marks?: readonly (readonly string[])[];
  /** For a file whose nodes lie deeper, or in parts that must be joined. Returns none for another tool's file. */
  find?(documents: readonly Json[], warn: (message: string) => void): FoundNode[];
  /** By the keys that lead to a value, joined with dots. Case and punctuation don't matter. */
  keys: Readonly<Record<string, KeyRule>>;
  /** Objects whose other keys are columns too, with the header of each. The node itself is `''`. */
  open: Readonly<Record<string, (key: string) => string>>;
  /** What to do about a node without a BMC's address. */
  bmcAdvice?: string;
  warning?(node: JsonObject): string | undefined;
}

export const asItIs = (key: string): string => key;

export const valueAt = (value: Json | undefined, ...keys: string[]): Json | undefined =>
  keys.reduce((inner, key) => (isObject(inner) && Object.hasOwn(inner, key) ? inner[key] : undefined), value);

export const textIn = (value: Json | undefined): string =>
  value === undefined || typeof value === 'object' ? '' : String(value).trim();

export const itemsOf = (document: number, list: Json | undefined, path: Path): FoundNode[] =>
  Array.isArray(list) ? list.map((node, index) => ({ document, path: [...path, index], node })) : [];

/** A word that the table doesn't have stays, so that the field's own check names it. */
export const wordsOf =
  (table: Readonly<Record<string, string | null>>): Convert =>
  (value) => {
    const word = textIn(value).toLowerCase();
    return Object.hasOwn(table, word) ? (table[word] ?? undefined) : value;
  };

/** The hardware type that reaches the BMC of a classic driver, or of a driver for one vendor's protocol. */
export const hardwareType: Convert = (value) => {
  const name = textIn(value).toLowerCase();
  // These two deploy a real machine, whose power a person switches.
  if (name === 'fake_pxe' || name === 'fake_agent') return 'manual-management';
  if (name.endsWith('_ipmitool')) return 'ipmi';
  const vendor = vendorOf(name);
  return vendor?.prefix ? vendor.successors[0] : (classicDrivers.get(name)?.type ?? value);
};

export const inUse = (tool: string): string =>
  `${tool} has a system deployed on it. To keep that, adopt the node: making it available erases its disks.`;
