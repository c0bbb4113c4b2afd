// Reads JSON and YAML. The YAML parser reads both, because only it gives each value's line.
import { type Document, isMap, isNode, isScalar, isSeq, LineCounter, type Pair, parseAllDocuments, visit } from 'yaml';
import { isObject, type Json, type JsonObject, omit } from '../base/json.ts';
import { aliasExpander, tooManyValues } from './aliases.ts';
import { meaningOf } from './columns.ts';
import { emptySheet, remark, type Sheet, type SheetEntry, Unreadable, unreadable } from './sheet.ts';
import { tools } from './tools/table.ts';
import type { Path } from './tools/tool.ts';

type LineOf = (path: Path) => number;

/** The parser's own messages quote the file. */
const reasons: Readonly<Record<string, string>> = {
  RESOURCE_EXHAUSTION: tooManyValues,
  TAB_AS_INDENT: 'YAML is indented with spaces, and this line has a tab. Replace it.',
  BAD_INDENT: 'The indentation is wrong, or a bracket is not closed.',
  MISSING_CHAR: 'A quote, comma, colon or bracket is missing, here or just before.',
  BAD_DQ_ESCAPE: 'A backslash in double quotes must be written twice.',
};
const quoteIt = 'Put a value in quotes if it begins with a sign such as ! & * @ %, or holds ": ".';

/** A password of 0123 or 1e5, or a MAC of digits alone, must stay as it was written. */
function keepSpelling(document: Document, onMistake: (offset: number) => void): void {
  const anchors = new Set<string>();
  visit(document, {
    Alias(_, { source, range }) {
      if (!anchors.has(source)) onMistake(range?.[0] ?? 0);
    },
    Collection(_, { anchor }) {
      if (anchor) anchors.add(anchor);
    },
    Scalar(_, scalar) {
      const { value, source, anchor, tag, range } = scalar;
      if (anchor) anchors.add(anchor);
      // `password: &x` and `password: !x` are an anchor and a tag with no value.
      if ((anchor && source === '') || tag?.startsWith('!')) onMistake(range?.[0] ?? 0);
      const isLossy = typeof value === 'number' && (String(value) !== source || Math.abs(value) > 2 ** 53 - 1);
      if (isLossy || value instanceof Date) scalar.value = source;
    },
  });
}

const notANode = 'A node must be an object with keys such as name and bmc.';

function entryOf(fields: JsonObject, path: Path, lineOf: LineOf): SheetEntry {
  const headers = Object.keys(fields);
  const values = Object.values(fields).map((each) => each ?? null);
  return { row: lineOf(path), headers, values, lines: headers.map((key) => lineOf([...path, key])) };
}

/** Adds the nodes of another tool's file to the sheet. Returns false if it is no such file. */
function collectOfTool(sheet: Sheet, documents: readonly { root: Json; lineOf: LineOf }[]): boolean {
  const roots = documents.map(({ root }) => root);
  for (const tool of tools) {
    const warnings = new Set<string>();
    const found = tool.find?.(roots, (message) => warnings.add(message)) ?? [];
    for (const { document, path, node } of found) {
      const lineOf = documents[document]?.lineOf ?? (() => 1);
      if (isObject(node)) sheet.entries.push({ ...entryOf(node, path, lineOf), tool: tool.name });
      else sheet.mistakes.push(remark(lineOf(path), notANode));
    }
    for (const message of warnings) sheet.warnings.push(remark(null, message));
    if (found.length > 0) return true;
  }
  return false;
}

/** Adds the nodes of one document to the sheet. `lineOf` takes the keys that lead to a value. */
function collect(sheet: Sheet, root: Json, lineOf: LineOf): void {
  const wrong = (path: Path, message: string): void => void sheet.mistakes.push(remark(lineOf(path), message));

  function node(value: Json | undefined, path: Path, more: JsonObject = {}, chassis?: number): void {
    if (!isObject(value)) return wrong(path, notANode);
    if ('apiVersion' in value && ('kind' in value || 'platform' in value))
      return wrong(path, 'This manifest lists no host. For Secrets and firmware settings, use: wrought apply -f FILE');
    sheet.entries.push({ ...entryOf({ ...more, ...value }, path, lineOf), chassis });
  }

  function each(list: Json | undefined, path: Path, take: (value: Json, path: Path) => void): void {
    if (Array.isArray(list)) for (const [index, value] of list.entries()) take(value, [...path, index]);
    else if (list != null) wrong(path, `"${path.at(-1)}" must be a list.`);
  }

  const byName = (nodes: JsonObject, path: Path): void => {
    for (const [name, value] of Object.entries(nodes)) node(value, [...path, name], hasName(value) ? {} : { name });
  };

  const sections: Record<string, (value: Json | undefined, path: Path) => void> = {
    nodes: (list, path) => (isObject(list) ? byName(list, path) : each(list, path, node)),
    // The lab.json of `wrought lab`.
    machines: (list, path) =>
      each(list, path, (value, at) =>
        isObject(value) && value.node ? node(value.node, [...at, 'node'], { macs: value.macs }) : node(value, at),
      ),
    chassis: (list, path) =>
      each(list, path, (value, at) => {
        if (!isObject(value)) return wrong(at, 'A chassis must be an object.');
        const index = sheet.chassis.push({ row: lineOf(at), fields: omit(value, ['nodes']) }) - 1;
        each(value.nodes, [...at, 'nodes'], (inner, place) => node(inner, place, {}, index));
      }),
  };
  const sectionOf = (key: string): (typeof sections)[string] | undefined => {
    const word = key.trim().toLowerCase();
    return Object.hasOwn(sections, word) ? sections[word] : /^(hosts|servers)$/.test(word) ? sections.nodes : undefined;
  };

  if (Array.isArray(root)) return each(root, [], node);
  if (!isObject(root)) return root === null ? undefined : node(root, []);
  const keys = Object.keys(root);
  if (!keys.some((key) => sectionOf(key) && typeof root[key] === 'object'))
    return Object.values(root).every(isObject) && !keys.some((key) => key.includes('_info'))
      ? byName(root, [])
      : node(root, []);
  for (const key of keys) {
    const section = sectionOf(key);
    if (section) section(root[key], [key]);
    else if (/^port(group)?s$/.test(key)) wrong([key], `Move each of the ${key} into its node, under "${key}".`);
    else
      sheet.warnings.push(remark(lineOf([key]), 'Only "nodes" and "chassis" are read at the top.', key.slice(0, 80)));
  }
}

function hasName(value: Json | undefined): boolean {
  return isObject(value) && Object.keys(value).some((key) => meaningOf(key)?.field === 'name');
}

const pairsByKey = new WeakMap<readonly Pair[], Map<unknown, Pair>>();

/** The library would search a mapping's keys one by one. */
function pairAt(pairs: readonly Pair[], key: unknown): Pair | undefined {
  const known = pairsByKey.get(pairs) ?? new Map(pairs.map((pair) => [isScalar(pair.key) && pair.key.value, pair]));
  pairsByKey.set(pairs, known);
  return known.get(key);
}

/** The offset of the key or item at that path, or of its nearest parent. */
function offsetOf({ contents }: Document, path: Path): number {
  let node: unknown = contents;
  let offset = contents?.range?.[0] ?? 0;
  for (const step of path) {
    const pair = isMap(node) ? pairAt(node.items, step) : undefined;
    node = isSeq(node) ? node.items[Number(step)] : pair?.value;
    const found = pair?.key ?? node;
    if (isNode(found) && found.range) offset = found.range[0];
  }
  return offset;
}

/** Removes `//` comments, and replaces the no-break spaces that text copied from a web page has in its indentation. */
function cleanedUp(text: string): string {
  const lines = text
    .split('\n')
    .map((line) => line.replace(/^[\s-]*(["']?[\w.-]+["']?\s*:\s*)?/, (start) => start.replaceAll('\u00a0', ' ')));
  const isJson = /^[[{]/.test(lines.find((line) => !/^\s*(\/\/|$)/.test(line))?.trim() ?? '');
  return lines.map((line) => (isJson && /^\s*\/\//.test(line) ? '' : line)).join('\n');
}

/** Turns JSON Lines into a JSON list, keeping the line numbers. */
function joinLines(text: string): string {
  const lines = text.split('\n').map((line) => line.trim());
  const isJsonLines = lines.filter(Boolean).length > 1 && lines.every((line) => /^(\{.*\})?$/.test(line));
  return isJsonLines ? `[${lines.map((line) => line && `${line},`).join('\n')}]` : text;
}

/** Where the outputs of two commands follow each other, makes each a document. */
const splitOutputs = (text: string): string => text.replace(/^([\]}][ \t]*\n+)(?=[[{])/gm, '$1--- ');

export function readDocuments(text: string): Sheet {
  const lineCounter = new LineCounter();
  const lineAt = (offset: number): number => lineCounter.linePos(offset).line;
  const sheet = emptySheet('line');
  const expandAliases = aliasExpander((offset) => {
    throw new Unreadable('This key is given twice. Remove one.', lineAt(offset), 'line');
  });
  const documents: { root: Json; lineOf: LineOf }[] = [];
  for (const document of parseAllDocuments(splitOutputs(joinLines(cleanedUp(text))), {
    lineCounter,
    merge: true,
    uniqueKeys: false,
    prettyErrors: false,
  })) {
    const [error] = document.errors;
    if (error) {
      const reason = reasons[error.code];
      return unreadable(reason ?? `This is not valid JSON or YAML. ${quoteIt}`, lineAt(error.pos[0]), 'line');
    }
    keepSpelling(document, (offset) => sheet.mistakes.push(remark(lineAt(offset), quoteIt)));
    if (sheet.mistakes.some(({ message }) => message === quoteIt)) return { ...sheet, entries: [] };
    expandAliases(document);
    let root: Json;
    try {
      root = document.toJS() as Json;
    } catch (failure) {
      const reason = /merge/i.test(String(failure)) ? 'A merge (<<) must name an object.' : tooManyValues;
      return unreadable(reason, null, 'line');
    }
    documents.push({ root, lineOf: (path) => lineAt(offsetOf(document, path)) });
  }
  if (!collectOfTool(sheet, documents)) for (const { root, lineOf } of documents) collect(sheet, root, lineOf);
  return sheet;
}
