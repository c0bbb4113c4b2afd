// Small files that a flag names. `-` is the standard input.
import { closeSync, openSync, readSync } from 'node:fs';
import { decodeText } from '../../base/decode-text.ts';
import { codeOf, formatBytes, messageOf } from '../../base/text.ts';
import { refused } from './exit.ts';

const reasons: Record<string, string> = {
  ENOENT: 'there is no such file',
  EISDIR: 'it is a folder',
  EACCES: 'you may not read it',
};

function reading<T>(file: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw refused(`Could not read ${file}: ${reasons[codeOf(error) ?? ''] ?? messageOf(error)}.`);
  }
}

export function readBytes(file: string, limit = 2 ** 20): Buffer {
  return reading(file, () => {
    const descriptor = file === '-' ? 0 : openSync(file, 'r');
    const bytes = Buffer.allocUnsafe(limit + 1);
    let length = 0;
    for (let read = 1; read > 0 && length <= limit; length += read)
      read = readSync(descriptor, bytes, length, bytes.length - length, null);
    if (file !== '-') closeSync(descriptor);
    if (length > limit) throw new Error(`it is larger than ${formatBytes(limit)}`);
    return bytes.subarray(0, length);
  });
}

export const textOf = (file: string, bytes: Buffer): string => reading(file, () => decodeText(bytes));

export const readText = (file: string, limit?: number): string => textOf(file, readBytes(file, limit));

const commonMistakes: [RegExp, string][] = [
  [/^\s*```/m, 'remove the lines with ```'],
  [/^ *\t/m, 'indent with spaces, not tabs'],
  [/\u00a0/, 'it has a no-break space, as web pages do; type a plain one'],
  [/^\s*\/\//m, 'a comment starts with #, not //'],
];

/** YAML, and so JSON too. With `asText`, every value stays as it was typed, such as the password 007. */
export async function readYamlFile(file: string, { asText = false } = {}): Promise<unknown> {
  const { LineCounter, parseDocument } = await import('yaml');
  const [text, lineCounter] = [readText(file), new LineCounter()];
  return reading(file, () => {
    const schema = asText ? 'failsafe' : 'core';
    const document = parseDocument(text, { lineCounter, schema, merge: true, logLevel: 'silent' });
    const [error] = document.errors;
    // The parser's own message quotes the line, which may hold a password.
    if (error) {
      const fault =
        commonMistakes.find(([pattern]) => pattern.test(text))?.[1] ?? error.code.toLowerCase().replaceAll('_', ' ');
      throw new Error(`line ${lineCounter.linePos(error.pos[0]).line} is not valid YAML (${fault})`);
    }
    return document.toJS({ maxAliasCount: 100 });
  });
}
