// Walks a document's YAML tree, which knows its lines. Each reader notes what is wrong and goes on, so that one run
// shows every mistake. No message quotes a value.
import { check, flagOf, type Kind, matching, oneOfAnyCase, refine } from '../../base/schema.ts';
import { didYouMean } from '../../model/nearest.ts';
import { type Item, isNothing } from './yaml.ts';

/** A value's position, and where its problems are reported. */
export interface FieldPosition {
  /** Such as `spec.bmc.address`. */
  path: string;
  line: number;
  report: {
    mistake(line: number, message: string): void;
    note(line: number, message: string): void;
    /** The line of every field that was read. */
    lines: Map<string, number>;
  };
}

/** Undefined for a value that is wrong or says nothing. */
export type FieldReader<T> = (item: Item, place: FieldPosition) => T | undefined;

export function must({ path, line, report }: FieldPosition, be: string): undefined {
  report.mistake(line, `${path || 'A document'} must be ${be}.`);
  return undefined;
}

/** A scalar, as it was typed, read as a kind of `base/schema.ts`. */
export function scalarField<T>(kind: Kind<T>): FieldReader<T> {
  return (item, place) => {
    const text = item.kind === 'scalar' ? item.text.trim() : null;
    return text === '' ? undefined : check(kind, text, ({ expected }) => must(place, expected));
  };
}

export const patternField = (pattern: RegExp, be: string): FieldReader<string> =>
  scalarField(matching(pattern, be, Infinity));
export const textField = (most = 255): FieldReader<string> =>
  scalarField(matching(/^/, `text of at most ${most} characters`, most));
export const choiceField = <const T extends string>(choices: readonly T[]): FieldReader<T> =>
  scalarField(oneOfAnyCase(choices, choices.join(' or ')));
export const flagField = scalarField(flagOf(/^(true|yes|y|on)$/i, /^(false|no|n|off)$/i));
export const countField = scalarField(
  refine(matching(/^(0|[1-9]\d{0,8})(\.0)?$/, 'a whole number with no unit, such as 100'), Number),
);

/** For what Kubernetes writes by itself. */
export const skipped: FieldReader<never> = () => undefined;

/** For a field of Metal³'s that has no effect here. */
export const unsupportedField =
  (instead = ''): FieldReader<never> =>
  (_item, { path, line, report }) => {
    report.note(line, `${path} is not supported, and has no effect.${instead && ` ${instead}`}`);
    return undefined;
  };

export function listField<T>(field: FieldReader<T>, most: number): FieldReader<T[]> {
  return (item, place) => {
    if (item.kind !== 'list' || item.items.length > most) return must(place, `a list of at most ${most} entries`);
    return item.items.flatMap((each, index) => {
      const own = { ...place, path: `${place.path}[${index}]`, line: each.line };
      return (isNothing(each) ? must(own, 'filled in, or removed') : field(each, own)) ?? [];
    });
  };
}

/** A mapping with keys of the user's choice, and values as they were typed. */
export function texts(most: number, longest: number): FieldReader<Record<string, string>> {
  return (item, place) => {
    if (item.kind !== 'map' || item.entries.length > most)
      return must(place, `at most ${most} lines of the form "name: value", with no dash in front`);
    const pairs = item.entries.flatMap(({ key, line, item: each }): [string, string][] => {
      const named = /^[^\p{Cc}]{1,253}$/u.test(key) && key !== '__proto__';
      place.report.lines.set(`${place.path}.${key}`, line);
      if (named && each.kind === 'scalar' && each.text.length <= longest)
        return [[key, isNothing(each) ? '' : each.text]];
      const be = `a name of up to 253 characters and a text of up to ${longest}. Put a value with signs in it in quotes`;
      return must({ ...place, path: `This entry of ${place.path}`, line }, be) ?? [];
    });
    return Object.fromEntries(pairs);
  };
}

type Fields = Record<string, FieldReader<unknown>>;
type ValueOf<F> = F extends FieldReader<infer T> ? T : never;
type Values<F extends Fields, Needed extends keyof F> = { [K in keyof F]?: ValueOf<F[K]> } & {
  [K in Needed]: ValueOf<F[K]>;
};

/** An unknown key is a mistake: a misspelt `image` or `externallyProvisioned` could erase a disk. */
export function mapping<F extends Fields, const Needed extends keyof F & string = never>(
  fields: F,
  needed: readonly Needed[] = [],
): FieldReader<Values<F, Needed>> {
  const names = Object.keys(fields);
  return (item, place) => {
    if (item.kind !== 'map') return must(place, `a mapping, with keys such as ${names.slice(0, 3).join(', ')}`);
    const { report } = place;
    const prefix = place.path && `${place.path}.`;
    const values: Record<string, unknown> = {};
    const given = new Set<string>();
    for (const { key, line, item: each } of item.entries) {
      const name = names.find((known) => known.toLowerCase() === key.trim().toLowerCase());
      if (!name) {
        const shown = /^[a-z][\w-]{0,60}$/i.test(key) ? `${prefix}${key}` : 'The key on this line';
        report.mistake(line, `${shown} is not a supported field.${didYouMean(key, names)} Check its indentation too.`);
      } else if (given.has(name)) report.mistake(line, `${prefix}${name} is given twice. Remove one.`);
      else if (!isNothing(each) && !(each.kind === 'scalar' && each.text.trim() === '')) {
        given.add(name);
        report.lines.set(prefix + name, line);
        const value = fields[name]?.(each, { report, path: prefix + name, line });
        if (value !== undefined) values[name] = value;
      }
    }
    for (const name of needed.filter((each) => !given.has(each)))
      report.mistake(place.line, `${prefix}${name} is missing. Add it.`);
    return needed.every((name) => name in values) ? (values as Values<F, Needed>) : undefined;
  };
}

/** Kubernetes writes an unset mapping as `{}`, or with empty texts. */
export function unlessBlank<T>(field: FieldReader<T>): FieldReader<T> {
  const isBlank = (item: Item): boolean => isNothing(item) || (item.kind === 'scalar' && item.text === '');
  return (item, place) =>
    item.kind === 'map' && item.entries.every((each) => isBlank(each.item)) ? undefined : field(item, place);
}
