// ironic.conf, in the dialect of oslo.config. No message quotes a line, which may hold a password.
import { readFileSync, statSync } from 'node:fs';
import { decodeText } from '../base/decode-text.ts';
import { isSecretKey } from '../base/redact.ts';
import { messageOf } from '../base/text.ts';

const largestFile = 4 * 1024 * 1024;
const longestValue = 65_536;

function valueIn(key: string, text: string): string {
  if (/^(["']).*\1$/s.test(text)) return text.slice(1, -1);
  // A password may contain # or ;, so don't strip comments from it.
  return isSecretKey(key) ? text : (text.split(/\s[#;]/)[0] ?? '').trim();
}

/** By `section.key`, with no section for [DEFAULT]. The last value of a key counts. */
export function parseIni(text: string): Map<string, string> {
  const values = new Map<string, string>();
  let section: string | undefined;
  let last: { name: string; indent: number } | undefined;
  for (const [index, line] of text.split('\n').entries()) {
    const content = line.trim();
    const indent = line.length - line.trimStart().length;
    if (content === '') last = undefined;
    if (content === '' || /^[#;]/.test(content)) continue;
    if (last && indent > last.indent) {
      values.set(last.name, `${values.get(last.name)}\n${content}`);
      continue;
    }
    const heading = /^\[([^\]]+)\]\s*([#;].*)?$/.exec(content)?.[1]?.trim().toLowerCase();
    const [, key, value = ''] = /^([\w.-]+)\s*[=:](.*)$/s.exec(content) ?? [];
    last = undefined;
    if (heading) section = heading === 'default' ? '' : `${heading}.`;
    else if (!key) throw new Error(`line ${index + 1} is neither [section] nor key = value`);
    else if (section === undefined) throw new Error(`line ${index + 1} comes before any [section]`);
    else {
      last = { name: section + key.toLowerCase(), indent };
      values.set(last.name, valueIn(key, value.trim()));
    }
  }
  if (section === undefined) throw new Error('it has no [section], so it is no ironic.conf');
  return values;
}

/** A later file wins, as with Ironic's --config-file. */
export function readIni(files: readonly string[]): Map<string, string> {
  const entries = files.flatMap((file) => {
    try {
      if (statSync(file).size > largestFile) throw new Error('it is larger than 4 MiB');
      return [...parseIni(decodeText(readFileSync(file)))];
    } catch (error) {
      throw new Error(`${file} can't be read: ${messageOf(error)}.`);
    }
  });
  return new Map(entries);
}

/** Our settings for hooks expand these variables themselves. */
const ownVariables = ['default_hooks', 'default_inspection_hooks'];

/** Fills in `$key` and `${section.key}`. Throws for one that the files don't set. */
export function expand(values: ReadonlyMap<string, string>, name: string, depth = 0): string {
  const section = name.slice(0, name.indexOf('.') + 1);
  let length = 0;
  return (values.get(name) ?? '').replace(
    /\\\$|\$\$|\$\{([\w.]+)\}|\$([a-z_]\w*)/gi,
    (whole: string, braced?: string, bare?: string) => {
      const key = (braced ?? bare)?.toLowerCase().replace(/^default\./, '');
      if (key === undefined) return '$';
      if (ownVariables.includes(key)) return whole;
      const other = [section + key, key].find((each) => each !== name && values.has(each));
      const value = other === undefined || depth >= 5 ? undefined : expand(values, other, depth + 1);
      if (value === undefined || (length += value.length + 100) > longestValue)
        throw new Error('has a $variable that cannot be filled in from the file');
      return value;
    },
  );
}
