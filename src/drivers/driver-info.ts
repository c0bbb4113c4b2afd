// Reading driver_info, where clients send numbers and booleans as text as often as not. No error quotes a secret.
import type { JsonObject } from '../base/json.ts';
import { invalid, Refusal } from '../model/errors.ts';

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

/** Undefined for text that is neither true nor false. */
export function asBoolean(text: string): boolean | undefined {
  if (/^(true|t|yes|y|on|1)$/i.test(text)) return true;
  return /^(false|f|no|n|off|0)$/i.test(text) ? false : undefined;
}

/** What a parser refuses, as a list for `validate`. */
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
