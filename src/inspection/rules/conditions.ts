import { isObject, type Json, type JsonObject } from '../../base/json.ts';
import { inNetwork, isNetwork } from '../kit/addresses.ts';
import { arrayAt, sameAs, type Value } from '../kit/values.ts';
import { compileRegex, type Matcher } from './regex.ts';
import { findOperation, isLiteral, type Signature } from './signature.ts';
import { asText } from './template.ts';

interface Condition extends Signature {
  holds(args: JsonObject, matches: Matcher): boolean;
}

export function isTrueInRule(value: Value): boolean {
  return typeof value === 'string' ? /^(true|yes)$/i.test(value) : typeof value !== 'object' && Boolean(value);
}

export function isFalseInRule(value: Value): boolean {
  return typeof value === 'string' ? /^(false|no)$/i.test(value) : !value;
}

/** 8 equals "8", because Ironic turns every field into text and existing rules rely on that. */
function equalTo(value: Value): (other: Value) => boolean {
  const [text, isSame] = [asText(value), sameAs(value)];
  return (other) => (typeof value === 'string' || typeof other === 'string' ? asText(other) === text : isSame(other));
}

const isNumeric = (value: Json): boolean =>
  typeof value === 'number' || (typeof value === 'string' && /^-?\d+(\.\d+)?$/.test(value));

/**
 * Numbers compare numerically, even in quotes. A missing value, or one of another type, is neither less nor greater.
 */
function less(a: Json, b: Json, asStrings: boolean): boolean {
  if (!asStrings && isNumeric(a) && isNumeric(b)) return Number(a) < Number(b);
  return typeof a === 'string' && typeof b === 'string' && a < b;
}

function checkValues({ values = [] }: JsonObject): void {
  const isField = typeof values === 'string' && !isLiteral(values);
  if (!Array.isArray(values) && !isField) throw new Error('"values" must be a list.');
}

/** Holds when every value stands in that relation to the next. */
function chain(related: (a: Json, b: Json, asStrings: boolean) => boolean): Condition {
  return {
    required: ['values'],
    optional: ['force_strings'],
    // Both [a, b] and [[a, b], force_strings] are in use.
    regroup: (list) => {
      const [first, second = false] = list;
      return list.length === 0 || (list.length <= 2 && Array.isArray(first) && typeof second === 'boolean')
        ? list
        : [list];
    },
    check: checkValues,
    holds({ values, force_strings }) {
      const asStrings = isTrueInRule(force_strings);
      const items = asStrings ? arrayAt(values).map(asText) : arrayAt(values);
      return (
        Array.isArray(values) && items.slice(1).every((item, index) => related(items[index] ?? null, item, asStrings))
      );
    },
  };
}

const single = (holds: (value: Value) => boolean): Condition => ({
  required: ['value'],
  holds: ({ value }) => holds(value),
});

const pattern = (whole: boolean): Condition => ({
  required: ['value', 'regex'],
  check: ({ regex }) => isLiteral(regex) && compileRegex(regex, whole),
  holds: ({ value, regex }, matches) => value !== null && matches(compileRegex(asText(regex), whole), asText(value)),
});

function network(subnet: Value): string {
  if (typeof subnet === 'string' && isNetwork(subnet)) return subnet;
  throw new Error('"subnet" must be a network such as 10.0.0.0/24.');
}

const conditions = new Map<string, Condition>([
  ['eq', chain((a, b) => equalTo(a)(b))],
  ['lt', chain(less)],
  ['gt', chain((a, b, asStrings) => less(b, a, asStrings))],
  ['is-true', single(isTrueInRule)],
  ['is-false', single(isFalseInRule)],
  ['is-none', single((value) => value === null)],
  [
    'is-empty',
    single((value) => {
      if (Array.isArray(value) || isObject(value)) return Object.keys(value).length === 0;
      return value === null || value === '';
    }),
  ],
  ['matches', pattern(true)],
  ['contains', pattern(false)],
  [
    'one-of',
    {
      required: ['value'],
      optional: ['values'],
      check: checkValues,
      holds: ({ value, values }) => arrayAt(values).some(equalTo(value)),
    },
  ],
  [
    'in-net',
    {
      required: ['address', 'subnet'],
      check: ({ subnet }) => isLiteral(subnet) && network(subnet),
      holds: ({ address, subnet }) => inNetwork(asText(address), network(subnet)),
    },
  ],
]);

/** Reads `eq`, `!eq` and `! eq`. */
export function findCondition(op: string): Condition & { inverted: boolean } {
  const name = op.trim();
  return { ...findOperation(conditions, name.replace(/^!\s*/, '')), inverted: name.startsWith('!') };
}
