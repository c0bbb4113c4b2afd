// Fills in the fields in a rule's arguments, written as in Python's str.format: {inventory[cpu][count]}, {node.name},
// {item:>4}.
//
// Guarantee: a field's value is never read as a template again, so a machine's own text stays text.
import type { Budget } from '../../base/budget.ts';
import { isObject, type Json, type JsonObject } from '../../base/json.ts';
import { isSecretEntry, mask, maskSecrets } from '../../base/redact.ts';
import { type Value, valueAt } from '../kit/values.ts';

/** What fields can name: node, inventory, plugin_data and, in a loop, item. */
export type Scope = JsonObject;

/** As Python's str() writes it, since rules written for Ironic compare with "True" and "None". */
export function asText(value: Value): string {
  if (typeof value === 'string') return value;
  if (typeof value === 'boolean') return value ? 'True' : 'False';
  if (typeof value === 'number') return String(value);
  if (Array.isArray(value)) return `[${value.map(quoted).join(', ')}]`;
  if (!isObject(value)) return 'None';
  return `{${Object.entries(value)
    .map(([key, each]) => `${quoted(key)}: ${quoted(each)}`)
    .join(', ')}}`;
}

const quoted = (value: Value): string => (typeof value === 'string' ? `'${value}'` : asText(value));

const tokenPattern = /\{\{|\}\}|\{[^{}]*\}|[{}]/g;
const fieldPattern = /^\{((?:node|inventory|plugin_data|item)(?:\.\w+|\[[^[\]]+\])*)(![rs])?(?::(.*))?\}$/s;
const formatPattern = /^(?:(.)?([<>]))?(0)?(\d{1,3})?(?:\.(\d{1,2}))?([dfsxX])?$/;

function format(value: Json, spec: string): string {
  const match = formatPattern.exec(spec);
  if (!match) throw new Error(`The format ":${spec}" is not supported. Use one such as :>8, :03d, :x or :.1f.`);
  const [, fill, align, zero, width, precision, type] = match;
  const isNumber = typeof value === 'number';
  let text = asText(value);
  if (!isNumber) text = precision ? text.slice(0, Number(precision)) : text;
  else if (type === 'f') text = value.toFixed(Number(precision ?? 6));
  else if (type === 'x') text = value.toString(16);
  else if (type === 'X') text = value.toString(16).toUpperCase();
  const padding = [Number(width ?? 0), fill ?? zero ?? ' '] as const;
  return (align ? align === '>' : isNumber) ? text.padStart(...padding) : text.padEnd(...padding);
}

export interface FillContext {
  scope: Scope;
  /** Whether secrets read as a mask. */
  masked: boolean;
  /** Charged for each field before it is copied. */
  budget: Budget;
  /** Whether a field that stands alone stays a number, boolean or null. Lists and objects always keep their type. */
  keepTypes: boolean;
  /** Collects the fields that name nothing. */
  missing: string[];
}

/** Follows one key of a path, masked as by maskSecrets(), without copying the rest of the object. */
function maskedAt(parent: Value, key: string): Value {
  const value = valueAt(parent, key);
  const saysNothing = value === null || value === undefined || typeof value === 'boolean';
  return !saysNothing && isObject(parent) && isSecretEntry(parent, key) ? mask : value;
}

function lookUp(path: string, { scope, masked, budget, missing }: FillContext): Value {
  const keys = [...path.matchAll(/\[([^[\]]+)\]|(\w+)/g)].map(([, inBrackets, word]) => inBrackets ?? word ?? '');
  // An item is the rule's own text, and fields in it have been masked already.
  const hides = masked && keys[0] !== 'item';
  const value = hides ? keys.reduce(maskedAt, scope) : valueAt(scope, ...keys);
  if (value === undefined) missing.push(`{${path}}`);
  budget.spendOn(value);
  return hides ? maskSecrets(value) : value;
}

function fillText(template: string, filling: FillContext): Json {
  const tokens = template.match(tokenPattern) ?? [];
  // Braces of another kind, as in JSON or a regular expression, mean that this is no template.
  if (!tokens.every((token) => token === '{{' || token === '}}' || fieldPattern.test(token))) return template;
  const [, alone, ...decorations] = fieldPattern.exec(template) ?? [];
  if (alone && tokens.length === 1 && !decorations.some(Boolean)) {
    const value = lookUp(alone, filling);
    if (filling.keepTypes) return value ?? null;
    if (value === undefined) return template;
    return typeof value === 'object' && value !== null ? structuredClone(value) : asText(value);
  }
  return template.replace(tokenPattern, (token) => {
    const [, path, conversion, spec] = fieldPattern.exec(token) ?? [];
    if (!path) return token.slice(1);
    const value = lookUp(path, filling);
    if (value === undefined) return token;
    const text = format(conversion === '!r' ? quoted(value) : value, spec ?? '');
    // A format can pad a short value.
    if (spec) filling.budget.spend(text.length);
    return text;
  });
}

/** Fills in the fields of every text in the value, keys included. */
export function fill(value: Json, filling: FillContext): Json {
  if (typeof value === 'string') return fillText(value, filling);
  if (Array.isArray(value)) return value.map((each) => fill(each, filling));
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, each]) => [asText(fillText(key, filling)), fill(each ?? null, filling)]),
  );
}
