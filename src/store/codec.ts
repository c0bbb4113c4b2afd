// Turns records into rows and back. Secrets are encrypted here, so no other code can forget to.
import { isObject } from '../base/json.ts';
import { isSecretEntry, urlHoldsSecret } from '../base/redact.ts';
import type { Row } from './database.ts';
import type { Column } from './tables.ts';
import type { Vault } from './vault.ts';

const marker = '$sealed';

function sealInside(value: unknown, vault: Vault, secret = false): unknown {
  if (value === null || value === undefined || typeof value === 'boolean') return value;
  // A user's own "$sealed" key is sealed too, so it can never be mistaken for ours.
  const isSecret = secret || (typeof value === 'string' ? urlHoldsSecret(value) : isObject(value) && marker in value);
  if (isSecret) return { [marker]: vault.seal(value) };
  if (Array.isArray(value)) return value.map((item) => sealInside(item, vault));
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([name, item]) => [name, sealInside(item, vault, isSecretEntry(value, name))]),
  );
}

function openInside(value: unknown, vault: Vault): unknown {
  if (Array.isArray(value)) return value.map((item) => openInside(item, vault));
  if (!isObject(value)) return value;
  const sealed = value[marker];
  if (typeof sealed === 'string') return vault.open(sealed, '');
  return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, openInside(item, vault)]));
}

export function encode(column: Column, value: unknown, vault: Vault): unknown {
  if (value === null) return null;
  switch (column.encoding) {
    case 'plain':
      // PostgreSQL can't store NUL in text.
      return typeof value === 'string' ? value.replaceAll('\0', '\ufffd') : value;
    case 'flag':
      return value ? 1 : 0;
    case 'json':
      return JSON.stringify(sealInside(value, vault));
    case 'secret':
      return vault.seal(value);
  }
}

/** Decodes the given columns of a row in place. */
export function decodeRow(row: Row, columns: readonly (readonly [string, Column])[], vault: Vault): void {
  for (const [name, column] of columns) {
    const value = row[name];
    if (value === null) continue;
    if (column.encoding === 'flag') row[name] = value === 1;
    else if (column.encoding === 'secret') row[name] = vault.open(value as string, column.fallback ?? '');
    else if (value === '{}') row[name] = {};
    else {
      const parsed: unknown = JSON.parse(value as string);
      row[name] = (value as string).includes(`"${marker}"`) ? openInside(parsed, vault) : parsed;
    }
  }
}
