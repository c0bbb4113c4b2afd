export type Json = null | boolean | number | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json | undefined };

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export const objectIn = (value: unknown): JsonObject => (isObject(value) ? value : {});

export const objectsIn = (value: unknown): JsonObject[] => (Array.isArray(value) ? value.filter(isObject) : []);

export function pick<T, K extends keyof T>(object: T, keys: readonly K[]): Pick<T, K> {
  const picked = {} as Pick<T, K>;
  for (const key of keys) picked[key] = object[key];
  return picked;
}

/** A copy without the given keys. */
export function omit<T extends object>(object: T, keys: readonly string[]): T {
  return Object.fromEntries(Object.entries(object).filter(([key]) => !keys.includes(key))) as T;
}

/** Users write a flag in a free-form field as a boolean, a number or a word. */
export function isTrue(value: Json | undefined): boolean {
  return typeof value !== 'object' && /^(true|t|yes|y|on|1)$/i.test(String(value).trim());
}

/** Undefined when the text is not JSON. */
export function parseJson(text: string): Json | undefined {
  try {
    return JSON.parse(text) as Json;
  } catch {
    return undefined;
  }
}

/** The message in an error answer of Ironic's API, which wraps it in JSON twice. */
export function faultIn(text: string): string | undefined {
  const inner = objectIn(parseJson(text)).error_message;
  const { faultstring } = objectIn(typeof inner === 'string' ? parseJson(inner) : inner);
  return typeof faultstring === 'string' ? faultstring : undefined;
}
