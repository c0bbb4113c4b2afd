// The secrets that Ironic's API masks, from a sheet with a row for each node. No message quotes a secret.
import { readFile, stat } from 'node:fs/promises';
import type { Json } from '../base/json.ts';
import { isSecretKey } from '../base/redact.ts';
import { formatBytes, messageOf } from '../base/text.ts';
import { enrollmentLimits } from '../model/enrollment.ts';
import { keyOf, meaningOf } from '../sheets/columns.ts';
import { readSheet } from '../sheets/index.ts';
import type { Sheet, SheetEntry } from '../sheets/sheet.ts';
import { isMasked } from './records.ts';

interface PasswordRow {
  place: string;
  /** By driver_info key. */
  secrets: Map<string, string>;
  /** From a column that names no key. */
  password?: string;
}

export interface Passwords {
  /** Returns a function that finds the secret for one masked key, given all the node's masked keys. */
  of(node: { uuid: string; name: unknown }): (key: string, masked: readonly string[]) => string | undefined;
  /** The positions of the rows that matched no node. */
  unused(): string[];
}

async function openSheet(file: string): Promise<Sheet> {
  const { fileBytes } = enrollmentLimits;
  try {
    if ((await stat(file)).size > fileBytes) throw new Error(`it is larger than ${formatBytes(fileBytes)}`);
    return await readSheet(await readFile(file));
  } catch (error) {
    throw new Error(`${file} can't be read: ${messageOf(error)}.`);
  }
}

function cellsOf({ headers, values }: SheetEntry): [header: string, value: string][] {
  const isText = (value: Json | undefined): value is string | number => ['string', 'number'].includes(typeof value);
  return headers.flatMap((header, index) => {
    const value = values[index];
    return isText(value) && value !== '' ? [[header, String(value)]] : [];
  });
}

function readRow(entry: SheetEntry, place: string): { identity: string; row: PasswordRow } {
  const cells = cellsOf(entry);
  const meant = (field: string): string | undefined => {
    const fitting = cells.filter(([header]) => meaningOf(header)?.field === field);
    return (fitting.find(([header]) => !meaningOf(header)?.vague) ?? fitting[0])?.[1];
  };
  const identity = (meant('uuid')?.toLowerCase() ?? meant('name'))?.trim();
  if (!identity) throw new Error(`${place} names no node. Fill in its name or uuid.`);
  const secrets = cells.filter(([header]) => isSecretKey(header) || meaningOf(header)?.field === 'password');
  const [masked] = secrets.find(([, value]) => isMasked(value)) ?? [];
  if (masked) throw new Error(`${place} has asterisks under "${masked}". Put the real value there.`);
  const keyed = secrets.map(([header, value]) => [keyOf(header).replace(/^driver_info_/, ''), value] as const);
  return { identity, row: { place, secrets: new Map(keyed), password: meant('password') } };
}

export async function readPasswords(files: readonly string[]): Promise<Passwords> {
  const rows = new Map<string, PasswordRow>();
  for (const file of files) {
    const { mistakes, entries, unit } = await openSheet(file);
    const placeOf = (row: number | null): string => (row === null ? file : `${file}, ${unit} ${row}`);
    if (mistakes.length > 0)
      throw new Error(
        mistakes
          .slice(0, 20)
          .map(({ row, message }) => `${placeOf(row)}: ${message}`)
          .join('\n'),
      );
    const read = entries.map((entry) => readRow(entry, placeOf(entry.row)));
    if (read.every(({ row }) => row.secrets.size === 0))
      throw new Error(`${file} holds no password. It needs the columns name or uuid, and password.`);
    for (const { identity, row } of read) {
      const earlier = rows.get(identity);
      if (earlier) throw new Error(`${row.place} names the same node as ${earlier.place}. Keep one of them.`);
      rows.set(identity, row);
    }
  }
  const unused = new Set(rows.values());
  return {
    of({ uuid, name }) {
      const row = rows.get(uuid) ?? (typeof name === 'string' ? rows.get(name) : undefined);
      if (row) unused.delete(row);
      return (key, masked) => {
        const isThePassword = masked.filter((each) => each.endsWith('_password')).join() === key;
        return row?.secrets.get(key) ?? (isThePassword ? row?.password : undefined);
      };
    },
    unused: () => [...unused].map(({ place }) => place),
  };
}
