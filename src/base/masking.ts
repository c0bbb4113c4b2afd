// Masks secrets in a value for callers who may only read it, and restores them when the value is written back.
//
// Guarantee: writing back what any caller was shown changes no secret.
import { isObject, type Json, type JsonObject } from './json.ts';
import { isSecretEntry, isSecretKey, isSettingValue, mask, maskSecrets, maskUrls } from './redact.ts';

/** As in a rule's arguments: ["/driver_info/ipmi_password", "the password"]. */
const namesSecret = (item: unknown): boolean =>
  typeof item === 'string' &&
  /^\/?(driver_info|instance_info|extra)[/.][\w/.-]{1,100}$/.test(item) &&
  isSecretKey(item);

const copyOf = (value: object): Record<string, unknown> =>
  (Array.isArray(value) ? value.slice() : { ...value }) as Record<string, unknown>;

function masked(value: unknown, keysToo: boolean): unknown {
  if (typeof value === 'string') return maskUrls(value);
  if (typeof value !== 'object' || value === null) return value;
  let copy: Record<string, unknown> | undefined;
  for (const [key, item] of Object.entries(value)) {
    const isSecret =
      keysToo &&
      item != null &&
      typeof item !== 'boolean' &&
      (Array.isArray(value) ? namesSecret(value[Number(key) - 1]) : isSecretEntry(value as JsonObject, key));
    const shown = isSecret ? mask : masked(item, keysToo);
    if (shown !== item) (copy ??= copyOf(value))[key] = shown;
  }
  return copy ?? value;
}

/** Masks values under secret keys, and the credentials and queries of URLs. Without any, it returns the same object. */
export const maskForReaders = <T>(value: T): T => masked(value, true) as T;

/** Masks the values of BIOS settings in steps or their arguments, except those that are known to be `plain`. */
export function maskSettings<T>(value: T, plain: readonly string[] = [], under = ''): T {
  if (typeof value !== 'object' || value === null) return value;
  let copy: Record<string, unknown> | undefined;
  for (const [key, item] of Object.entries(value as JsonObject)) {
    const isSecret = isObject(value) && isSettingValue(under, value, key) && !plain.includes(value.name as string);
    const shown =
      isSecret && typeof item !== 'boolean' ? mask : maskSettings(item, plain, Array.isArray(value) ? under : key);
    if (shown !== item) (copy ??= copyOf(value))[key] = shown;
  }
  return (copy ?? value) as T;
}

/** Masks only URLs. For values in which a key such as `credentialsName` names a secret without holding one. */
export const maskUrlsIn = <T>(value: T): T => masked(value, false) as T;

const hasMaskedUrl = (text: string): boolean => text.includes('://') && /:\/\/\*{6}@|[?&=]\*{6}/.test(text);

/** Restores the stored value wherever `sent` holds its masked form. */
export function unmask(sent: Json | undefined, stored: Json | undefined): Json | undefined {
  if (sent === stored || stored === undefined || stored === null) return sent;
  if (sent === mask) return stored;
  if (typeof sent === 'string')
    return typeof stored === 'string' && sent.includes(mask) && sent === maskUrls(stored) ? stored : sent;
  if (Array.isArray(sent) && Array.isArray(stored)) {
    if (!JSON.stringify(sent).includes(mask)) return sent;
    // An item that was only moved keeps its own secrets.
    const textOf = (item: Json): string => JSON.stringify(maskUrlsIn(maskSecrets(item)));
    const shown = stored.map(textOf);
    const places = new Map(shown.map((text, index) => [text, index]));
    return sent.map((item, index) => {
      const text = textOf(item);
      return unmask(item, stored[shown[index] === text ? index : (places.get(text) ?? index)]) ?? null;
    });
  }
  if (!isObject(sent) || !isObject(stored)) return sent;
  return Object.fromEntries(
    Object.entries(sent).map(([key, value]) => [
      key,
      unmask(value, Object.hasOwn(stored, key) ? stored[key] : undefined),
    ]),
  );
}

/** The path of a URL in `sent` that still has a mask, where `stored` has the real one. */
export function maskedUrlAt(sent: Json | undefined, stored: Json | undefined, path: string): string | undefined {
  if (sent === stored) return undefined;
  if (typeof sent === 'string')
    return typeof stored === 'string' && hasMaskedUrl(sent) && !hasMaskedUrl(stored) ? path : undefined;
  if (typeof sent !== 'object' || typeof stored !== 'object' || !sent || !stored) return undefined;
  for (const [key, item] of Object.entries(sent)) {
    const found = Object.hasOwn(stored, key) && maskedUrlAt(item, (stored as JsonObject)[key], `${path}.${key}`);
    if (found) return found;
  }
  return undefined;
}
