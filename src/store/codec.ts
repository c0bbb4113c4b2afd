// Turns records into rows and back. Secrets are encrypted here, so no other code can forget to.
import { isObject, type JsonObject } from '../base/json.ts';
import { isSecretEntry, isSettingValue, mask, urlHoldsSecret } from '../base/redact.ts';
import { urlOutline } from '../model/lost-secrets.ts';

import type { ColumnDefinition } from './tables.ts';
import type { Vault } from './vault.ts';

const marker = '$sealed';

/** `under` is the key that holds the value, or the list that it is in. */
function sealInside(value: unknown, vault: Vault, secret = false, under = ''): unknown {
  if (value === null || value === undefined || typeof value === 'boolean') return value;
  // A user's own "$sealed" key is sealed too, so it can never be mistaken for ours.
  const isSecret = secret || (typeof value === 'string' ? urlHoldsSecret(value) : isObject(value) && marker in value);
  if (isSecret)
    return { [marker]: vault.seal(value, !secret && typeof value === 'string' ? urlOutline(value) : undefined) };
  if (Array.isArray(value)) return value.map((item) => sealInside(item, vault, false, under));
  if (!isObject(value)) return value;
  let copy: JsonObject | undefined;
  for (const name of Object.keys(value)) {
    const sealed = sealInside(
      value[name],
      vault,
      isSecretEntry(value, name) || isSettingValue(under, value, name),
      name,
    );
    if (sealed !== value[name]) (copy ??= { ...value })[name] = sealed as JsonObject;
  }
  return copy ?? value;
}

/** Decrypts in place, so `value` must be freshly parsed. */
function openInside(value: unknown, vault: Vault, masked: boolean): unknown {
  if (Array.isArray(value)) return value.map((item) => openInside(item, vault, masked));
  if (!isObject(value)) return value;
  const sealed = value[marker];
  if (typeof sealed === 'string') return vault.open(sealed, '');
  for (const name of Object.keys(value)) {
    if (typeof value[name] !== 'object' || value[name] === null) continue;
    value[name] = masked && isSecretEntry(value, name) ? mask : (openInside(value[name], vault, masked) as JsonObject);
  }
  return value;
}

export function encode(column: ColumnDefinition, value: unknown, vault: Vault): unknown {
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
      return vault.seal(value, column.outline?.(value as never));
  }
}

/** Returns a decoder of non-null values. With `masked`, values under a secret key are masked and not decrypted. */
export function decoderOf(
  { encoding, fallback }: ColumnDefinition,
  vault: Vault,
  masked = false,
): (value: unknown) => unknown {
  switch (encoding) {
    case 'plain':
      return (value) => value;
    case 'flag':
      return (value) => value === 1;
    case 'secret':
      return (value) => vault.open(value as string, fallback ?? '');
    case 'json':
      return (value) => {
        if (value === '{}') return {};
        if (value === '[]') return [];
        const parsed: unknown = JSON.parse(value as string);
        return (value as string).includes(marker) ? openInside(parsed, vault, masked) : parsed;
      };
  }
}

/** Decrypts the sealed values in `text`: the JSON members of an object (without braces), made from stored columns. */
export function openedMembers(text: string, vault: Vault): string {
  return text.includes(marker) ? JSON.stringify(openInside(JSON.parse(`{${text}}`), vault, false)).slice(1, -1) : text;
}
