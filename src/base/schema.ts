// The one validator kit, built on Valibot. A kind checks a value, converts it, and gives its type and JSON Schema.
//
// Guarantee: a problem never quotes a value, which may be a secret. So the message of a schema is not a sentence, but
// what the value must be, such as "a UUID". Each reader (see `createReader`) makes its own sentence of that.
import * as v from 'valibot';
import { isObject, type JsonObject } from './json.ts';

export type Kind<T> = v.GenericSchema<unknown, T> & {
  required?: boolean;
  /** Left out of OpenAPI and of suggestions. */
  hidden?: boolean;
};
export type ValueOf<K extends Kind<unknown>> = v.InferOutput<K>;

export interface Problem {
  /** Such as `steps/0/priority`. */
  name: string;
  expected: string;
  missing: boolean;
  /** Set if the name's last key is not one of those that are known. */
  unknown?: { key: string; known: string[] };
}

/** Throw it inside `refine` for a custom error. The error is made later, when the value's name is known. */
export class Objection extends Error {
  readonly errorFor: (name: string) => Error;

  constructor(errorFor: (name: string) => Error) {
    super('A value was refused.');
    this.errorFor = errorFor;
  }
}

class UnknownKey {
  readonly known: string[];

  constructor(known: string[]) {
    this.known = known;
  }
}

// `message` replaces Valibot's own messages, which quote the value.
const config = { abortEarly: true, message: 'a valid value' };

/** Follows a union into the form that the value came closest to. */
function causeOf(issue: v.GenericIssue): { issue: v.GenericIssue; path: v.IssuePathItem[] } {
  const inner = issue.issues?.find(({ path, input }) => path || input instanceof Objection);
  const cause = inner ? causeOf(inner) : { issue, path: [] };
  return { issue: cause.issue, path: [...(issue.path ?? []), ...cause.path] };
}

/** The converted value, or what `otherwise` makes of its first problem. */
export function check<T, U>(kind: Kind<T>, value: unknown, otherwise: (problem: Problem) => U, root = ''): T | U {
  const result = v.safeParse(kind, value, config);
  if (result.success) return result.output;
  const { issue, path } = causeOf(result.issues[0]);
  const { input, message: expected } = issue;
  const keys = path.map(({ key }) => String(key));
  const name = (root ? [root, ...keys] : keys).join('/');
  if (input instanceof Objection) throw input.errorFor(name);
  const unknown = input instanceof UnknownKey ? { key: keys.at(-1) ?? '', known: input.known } : undefined;
  return otherwise({ name, expected, missing: input === undefined, unknown });
}

export type KindReader = <T>(kind: Kind<T>, value: unknown, name?: string) => T;

/** Makes a `check()` that throws. */
export function createReader(errorFor: (problem: Problem) => Error): KindReader {
  const refuse = (problem: Problem): never => {
    throw errorFor(problem);
  };
  return (kind, value, name) => check(kind, value, refuse, name);
}

/** Adds to what OpenAPI says of a kind. */
export const described = <T>(kind: Kind<T>, schema: JsonObject): Kind<T> => v.pipe(kind, v.metadata(schema));

/** Checks or converts further what `kind` accepts. */
export function refine<T, U>(kind: Kind<T>, next: (value: T) => U): Kind<U> {
  const step = v.rawTransform<T, U>(({ dataset, addIssue, NEVER }) => {
    try {
      return next(dataset.value);
    } catch (error) {
      if (!(error instanceof Objection)) throw error;
      addIssue({ input: error });
      return NEVER;
    }
  });
  // A pipe inherits the marks of its first schema, such as `required`.
  return v.pipe(v.unknown(), kind, step);
}

/** What `convert` makes of a value of `kind`. It refuses the value by returning null or undefined. */
export function converted<T, U>(kind: Kind<T>, what: string, convert: (value: T) => U | null | undefined): Kind<U> {
  const step = v.rawTransform<T, U>(
    ({ dataset, addIssue, NEVER }) => convert(dataset.value) ?? (addIssue({ message: what }), NEVER),
  );
  return v.pipe(kind, step);
}

/** Rewrites a value of any type before `kind` checks it. */
export function prepared<T>(prepare: (value: unknown) => unknown, kind: Kind<T>): Kind<T> {
  return v.pipe(v.unknown(), v.transform(prepare), kind);
}

export const nullable = <T>(kind: Kind<T>): Kind<T | null> => v.nullable(kind);

/** Replaces null with `fallback`. */
export const orElse = <T>(kind: Kind<T>, fallback: T): Kind<T> =>
  v.nullable(kind, () => structuredClone(fallback)) as Kind<T>;

export const object = described(v.custom<JsonObject>(isObject, 'an object'), { type: 'object' });

/** A string that `normalize` turns into a value. */
export function textual<T>(
  what: string,
  schema: JsonObject,
  normalize: (text: string) => T | null | undefined,
): Kind<T> {
  return described(converted(v.string(what), what, normalize), schema);
}

/** A string, number or boolean as text, for files and free-form fields, where people write any of the three. */
export function scalar(what: string): Kind<string> {
  return v.pipe(v.union([v.string(), v.number(), v.boolean()], what), v.transform(String));
}

export function matching(pattern: RegExp, what: string, maxLength = 255): Kind<string> {
  return v.pipe(v.string(what), v.maxLength(maxLength, what), v.regex(pattern, what));
}

export function oneOfAnyCase<const T extends string>(
  choices: readonly T[],
  what = `one of ${choices.join(', ')}`,
): Kind<T> {
  return converted(scalar(what), what, (word) => choices.find((each) => each.toLowerCase() === word.toLowerCase()));
}

/** A boolean, or a word for one. */
export function flagOf(yes: RegExp, no: RegExp): Kind<boolean> {
  const fromWord = (value: unknown): unknown =>
    typeof value === 'string' && (yes.test(value) || no.test(value)) ? yes.test(value) : value;
  return prepared(fromWord, v.boolean('true or false'));
}

/** With the words that Ironic takes. */
export const flag = flagOf(/^\s*(1|t|true|on|y|yes)\s*$/i, /^\s*(0|f|false|off|n|no)\s*$/i);

export function wholeNumber(min: number, max: number, what = `a whole number from ${min} to ${max}`): Kind<number> {
  return v.pipe(v.number(what), v.integer(what), v.minValue(min, what), v.maxValue(max, what));
}

/** A whole number, or its digits as text. */
export function integer(min = 0, max = 2 ** 31 - 1, what?: string): Kind<number> {
  const fromDigits = (value: unknown): unknown =>
    typeof value === 'string' && /^[-+]?\d+$/.test(value) ? Number(value) : value;
  return prepared(fromDigits, wholeNumber(min, max, what));
}

/** The length is checked before the items, so that a huge list is refused at once. */
export function listOf<T>(item: Kind<T>, minItems = 0, maxItems = 10_000): Kind<T[]> {
  const length = `a list of ${minItems} to ${maxItems} items`;
  const list = v.pipe(
    v.custom<unknown[]>(Array.isArray, 'a list'),
    v.check((items) => items.length >= minItems && items.length <= maxItems, length),
    v.array(item),
  );
  return described(list, { minItems, maxItems });
}

type Entries = Record<string, Kind<unknown>>;
type Shape<E extends Entries> = v.InferOutput<v.ObjectSchema<E, undefined>>;

/**
 * An object with these keys. Other keys are dropped, kept as they are, or refused.
 *
 * Unlike Valibot's own objects, it reads keys in the order in which they were written, and missing ones last. The first
 * problem decides a request's status, and a misspelt key must be reported before the one that was meant.
 */
export function shape<E extends Entries>(entries: E, others: 'drop' | 'keep' | 'refuse' = 'drop'): Kind<Shape<E>> {
  const names = Object.keys(entries);
  const needed = names.filter((key) => entries[key]?.type !== 'optional' || v.getDefault(entries[key]) !== undefined);
  const known = new UnknownKey(names.filter((key) => !entries[key]?.hidden));
  const refused = v.pipe(
    v.unknown(),
    v.rawCheck(({ addIssue }) => addIssue({ input: known })),
  );
  const other = { drop: undefined, keep: v.unknown(), refuse: refused }[others];
  const whenMissing = ({ path }: v.GenericIssue): string =>
    v.safeParse(entries[String(path?.[0].key)] ?? object, undefined, config).issues?.[0].message ?? config.message;

  const inOrder = v.lazy((input) => {
    if (!isObject(input)) return object;
    if (Object.hasOwn(input, '__proto__')) return v.object({ ['__proto__']: refused });
    const chosen: Entries = {};
    for (const key of [...Object.keys(input), ...needed]) {
      const kind = Object.hasOwn(entries, key) ? entries[key] : other;
      if (kind) chosen[key] = kind;
    }
    return v.object(chosen, whenMissing);
  });
  // `type` and `entries` are what its JSON Schema is made from.
  const type = others === 'refuse' ? 'strict_object' : 'object';
  return Object.assign(inOrder as Kind<Shape<E>>, { type, entries });
}
