// Reads driver_info, where clients often send numbers and booleans as text.
//
// Guarantee: no error quotes a secret.
import { isIPv6 } from 'node:net';
import type { JsonObject } from '../../base/json.ts';
import { invalid, Refusal } from '../../model/errors.ts';

export const badValue = (key: string, must: string): Refusal => invalid(`driver_info.${key} must be ${must}.`);

/** Undefined for a missing or empty value. A password is kept as it is; other text is trimmed. */
export function infoText(info: JsonObject, key: string): string | undefined {
  const value = info[key];
  if (value === undefined || value === null) return undefined;
  if (typeof value === 'object' || /\p{Cc}/u.test(String(value).trim())) throw badValue(key, 'text on one line');
  return (key.endsWith('_password') ? String(value) : String(value).trim()) || undefined;
}

export function requiredText(info: JsonObject, key: string, what: string): string {
  const value = infoText(info, key);
  if (value !== undefined) return value;
  throw invalid(`Missing the following parameters in the node's driver_info: ['${key}']. Set it to ${what}.`);
}

export function infoChoice<const T extends string>(
  info: JsonObject,
  key: string,
  choices: readonly T[],
): T | undefined {
  const value = infoText(info, key)?.toLowerCase();
  const found = choices.find((each) => each.toLowerCase() === value);
  if (value !== undefined && found === undefined) throw badValue(key, `one of ${choices.join(', ')}`);
  return found;
}

export function infoNumber(info: JsonObject, key: string, min: number, max: number): number | undefined {
  const text = infoText(info, key);
  if (text === undefined) return undefined;
  const value = /^(\d{1,5}|0x[0-9a-f]{1,4})$/i.test(text) ? Number(text) : -1;
  if (value < min || value > max) throw badValue(key, `a number from ${min} to ${max}`);
  return value;
}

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
export function asBoolean(text: string): boolean | undefined {
  if (/^(true|t|yes|y|on|1)$/i.test(text)) return true;
  return /^(false|f|no|n|off|0)$/i.test(text) ? false : undefined;
}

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
