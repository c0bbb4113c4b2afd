// Gives each key of another tool's node the header that it has in our own sheets. Messages keep the file's spelling.
import { isObject, type Json, type JsonObject } from '../../base/json.ts';
import { Refusal } from '../../model/errors.ts';
import { misspeltAs } from '../../model/nearest.ts';
import { keyOf, namesBmc } from '../columns.ts';
import { remark, type Sheet, type SheetEntry } from '../sheet.ts';
import { tools } from './table.ts';
import { asItIs, type KeyRule, type Tool } from './tool.ts';

/** Our own sheets need only their nested `bmc:` or `ipmi:` opened. */
const ownSheet: Tool = { name: '', keys: {}, open: { '': asItIs } };

const stepOf = (key: string): string => keyOf(key.slice(0, 200));
const pathOf = (dotted: string): string => dotted.split('.').map(stepOf).join('.');
const byPath = <T>(table: Readonly<Record<string, T>>): Map<string, T> =>
  new Map(Object.entries(table).map(([dotted, value]) => [pathOf(dotted), value]));

function compile(tool: Tool) {
  const [keys, open] = [byPath(tool.keys), byPath(tool.open)];
  const parents = [...keys.keys(), ...open.keys()].flatMap((path) =>
    [...path.matchAll(/\./g)].map(({ index }) => path.slice(0, index)),
  );
  const marks = (tool.marks ?? []).map((list) => list.map(pathOf));
  return { tool, keys, open, marks, entered: new Set([...parents, ...open.keys()]) };
}
type Compiled = ReturnType<typeof compile>;

const compiled = tools.map(compile);
const own = compile(ownSheet);

function toolOf({ headers, values }: SheetEntry): Compiled {
  const paths = new Set(
    headers.flatMap((header, index) => {
      const [step, value] = [stepOf(header), values[index]];
      return [step, ...(isObject(value) ? Object.keys(value).map((key) => `${step}.${stepOf(key)}`) : [])];
    }),
  );
  return compiled.find(({ marks }) => marks.some((list) => list.every((path) => paths.has(path)))) ?? own;
}

const isBlank = (value: Json | undefined): boolean =>
  value == null || value === '' || (typeof value === 'object' && Object.keys(value).length === 0);

function translate(entry: SheetEntry, { tool, keys, open, entered }: Compiled, sheet: Sheet, told: Set<string>) {
  const node: JsonObject = Object.fromEntries(entry.headers.map((header, index) => [header, entry.values[index]]));
  const cells: { header: string; alias: string; value: Json; line: number }[] = [];

  function follow(rule: KeyRule, header: string, value: Json, line: number): void {
    if (typeof rule === 'string') return void cells.push({ header, alias: rule, value, line });
    if ('leftOut' in rule) {
      if (!told.has(header)) sheet.warnings.push(remark(line, `It is left out. ${rule.leftOut}`, header));
      return void told.add(header);
    }
    try {
      const converted = rule[1](value, node);
      if (converted !== undefined) cells.push({ header, alias: rule[0], value: converted, line });
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      sheet.mistakes.push(remark(line, error.message, header));
    }
  }

  function visit(parent: string, header: string, key: string, value: Json, line: number): void {
    const path = parent ? `${parent}.${stepOf(key)}` : stepOf(key);
    const rule = keys.get(path);
    if (rule) return isBlank(value) ? undefined : follow(rule, header, value, line);
    if (isObject(value) && path !== '' && (entered.has(path) || (!parent && namesBmc(key)))) {
      for (const [inner, each] of Object.entries(value)) visit(path, `${header}.${inner}`, inner, each ?? null, line);
      return;
    }
    const alias = open.get(parent)?.(key) ?? (open.has('') && namesBmc(parent) ? `${parent} ${key}` : undefined);
    if (alias !== undefined && !(parent && isBlank(value))) cells.push({ header, alias, value, line });
    const meant = alias === undefined && path.length >= 6 && misspeltAs(path, [...keys.keys()]);
    if (meant) follow({ leftOut: `Did you mean "${meant}"?` }, header, value, line);
  }

  for (const [index, header] of entry.headers.entries())
    visit('', header, header, entry.values[index] ?? null, entry.lines?.[index] ?? entry.row);
  const warning = tool.warning?.(node);
  if (warning) sheet.warnings.push(remark(entry.row, warning));
  return {
    ...entry,
    headers: cells.map(({ header }) => header),
    aliases: cells.map(({ alias }) => alias),
    values: cells.map(({ value }) => value),
    lines: cells.map(({ line }) => line),
    ...(tool !== ownSheet && { tool: tool.name, bmcAdvice: tool.bmcAdvice }),
  };
}

export function translated(sheet: Sheet): Sheet {
  // A table's entries share their headers, so its tool is looked for once.
  const known = new Map<readonly string[], Compiled>();
  const told = new Set<string>();
  const entries = sheet.entries.map((entry): SheetEntry => {
    const found = compiled.find(({ tool }) => tool.name === entry.tool) ?? known.get(entry.headers) ?? toolOf(entry);
    known.set(entry.headers, found);
    const isPlain = found === own && !entry.values.some((value, at) => isObject(value) && namesBmc(entry.headers[at]));
    return isPlain ? entry : translate(entry, found, sheet, told);
  });
  return { ...sheet, entries };
}
