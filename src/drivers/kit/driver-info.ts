// Reads driver_info, where clients often send numbers and booleans as text.
//
// Guarantee: no error quotes a secret.
import { isIPv6 } from 'node:net';
import type { JsonObject } from '../../base/json.ts';
import {
  check,
  converted,
  createReader,
  flag,
  type Kind,
  oneOfAnyCase,
  prepared,
  scalar,
  wholeNumber,
} from '../../base/schema.ts';
import { invalid, Refusal } from '../../model/errors.ts';

export const badValue = (key: string, must: string): Refusal => invalid(`driver_info.${key} must be ${must}.`);

const read = createReader(({ name, expected }) => badValue(name, expected));
const oneLine = converted(scalar('text on one line'), 'text on one line', (text) =>
  /\p{Cc}/u.test(text.trim()) ? null : text,
);

/** Undefined for a missing or empty value. A password is kept as it is; other text is trimmed. */
export function infoText(info: JsonObject, key: string): string | undefined {
  const text = read(oneLine, info[key] ?? '', key);
  return (key.endsWith('_password') ? text : text.trim()) || undefined;
}

/** Reads a key's text as any kind of `base/schema.ts`. Undefined for a missing or empty value. */
export function infoValue<T>(info: JsonObject, key: string, kind: Kind<T>): T | undefined {
  const text = infoText(info, key);
  return text === undefined ? undefined : read(kind, text, key);
}

export function requiredText(info: JsonObject, key: string, what: string): string {
  const value = infoText(info, key);
  if (value !== undefined) return value;
  throw invalid(`Missing the following parameters in the node's driver_info: ['${key}']. Set it to ${what}.`);
}

export const infoChoice = <const T extends string>(
  info: JsonObject,
  key: string,
  choices: readonly T[],
): T | undefined => infoValue(info, key, oneOfAnyCase(choices));

const decimalOrHex = (text: unknown): number => (/^(\d{1,5}|0x[0-9a-f]{1,4})$/i.test(String(text)) ? Number(text) : -1);

export const infoNumber = (info: JsonObject, key: string, min: number, max: number): number | undefined =>
  infoValue(info, key, prepared(decimalOrHex, wholeNumber(min, max, `a number from ${min} to ${max}`)));

/** Reads `PREFIX_address` and `PREFIX_port`. */
export function infoHostAndPort(
  info: JsonObject,
  prefix: string,
  device: string,
  usualPort: number,
): { host: string; port: number } {
  const [address, port] = [`${prefix}_address`, `${prefix}_port`];
  const given = requiredText(info, address, `the ${device}'s host name or IP address`).replace(/^\[(.*)\]$/, '$1');
  const url = `http://${isIPv6(given) ? `[${given}]` : given}`;
  if (!(isIPv6(given) || /^\w[\w.-]{0,252}$/.test(given)) || !URL.canParse(url))
    throw badValue(address, `a host name or IP address, with no scheme or port (that goes into ${port})`);
  return { host: new URL(url).hostname.replace(/^\[|\]$/g, ''), port: infoNumber(info, port, 1, 65_535) ?? usualPort };
}

/** Undefined for text that is neither true nor false. */
export const asBoolean = (text: string): boolean | undefined => check(flag, text, () => undefined);

/** Runs a parser, and returns its refusal as a list of problems for `validate`. */
export function problemsOf(parse: () => unknown): string[] {
  try {
    parse();
    return [];
  } catch (error) {
    if (error instanceof Refusal) return [error.message];
    throw error;
  }
}

/** Applies the operator's `force_persistent_boot_device` to what a caller asked for. */
export function persistence(info: JsonObject, asked: boolean): boolean {
  const policy = infoText(info, 'force_persistent_boot_device')?.toLowerCase() ?? 'default';
  if (policy === 'always' || asBoolean(policy) === true) return true;
  if (policy === 'default' || asBoolean(policy) === false) return asked;
  if (policy === 'never') return false;
  throw badValue('force_persistent_boot_device', 'one of Default, Always, Never');
}

export const persistenceProperty = {
  force_persistent_boot_device:
    'Always or Never makes every boot device that is set lasting, or good for one boot. Default leaves it to the caller. Optional.',
};
