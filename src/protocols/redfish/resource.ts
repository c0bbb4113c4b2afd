// Reading JSON from a BMC, where any value may be missing or of the wrong type.
import { isObject, type Json, type JsonObject } from '../../base/json.ts';

export interface Resource {
  path: string;
  body: JsonObject;
  etag?: string;
}

type Value = Json | undefined;

export function at(value: Value, ...keys: string[]): Value {
  return keys.reduce<Value>((each, key) => (isObject(each) && Object.hasOwn(each, key) ? each[key] : undefined), value);
}

export function objectAt(value: Value, ...keys: string[]): JsonObject {
  const found = at(value, ...keys);
  return isObject(found) ? found : {};
}

export function listAt(value: Value, ...keys: string[]): Json[] {
  const found = at(value, ...keys);
  return Array.isArray(found) ? found : [];
}

/** Trimmed, and fit to store. A blank text counts as missing. */
export function textAt(value: Value, ...keys: string[]): string | undefined {
  const found = at(value, ...keys);
  if (typeof found !== 'string') return undefined;
  return (
    found
      .slice(0, 4096)
      .replace(/[\p{Cc}\p{Cs}]/gu, '')
      .trim() || undefined
  );
}

export function textsAt(value: Value, ...keys: string[]): string[] {
  return listAt(value, ...keys).flatMap((each) => textAt(each) ?? []);
}

export function linkAt(value: Value, ...keys: string[]): string | undefined {
  return textAt(value, ...keys, '@odata.id');
}

export function linksAt(value: Value, ...keys: string[]): string[] {
  return [...new Set(listAt(value, ...keys).flatMap((each) => linkAt(each) ?? []))];
}

/** One form for the spellings of a path: HPE varies the case and the trailing slash. For comparing only. */
export function pathKey(path: string): string {
  let end = path.length;
  while (path[end - 1] === '/') end--;
  return path.slice(0, end).toLowerCase();
}

export function lastSegment(path: string): string {
  return path.split('/').findLast(Boolean) ?? '';
}

/**
 * The path in a `Location` header. Behind a proxy the BMC names itself by another host, so only the path counts. Some
 * BMCs give it relative to the service root.
 */
export function pathInLocation(location: string): string | undefined {
  return URL.parse(location.replace(/^redfish\//, '/redfish/'), 'http://bmc/redfish/v1/')?.pathname;
}

/** An action by its name, such as `VirtualMedia.InsertMedia`, also among the vendor's own. Empty if there is none. */
export function actionOf({ body }: Resource, name: string): JsonObject {
  const oems = [...Object.values(objectAt(body, 'Oem')).map((each) => at(each, 'Actions')), at(body, 'Actions', 'Oem')];
  const all = [body.Actions, ...oems].flatMap((each) => Object.entries(objectAt(each)));
  return objectAt(all.find(([key]) => key.endsWith(name))?.[1]);
}

export const targetOf = (resource: Resource, name: string): string | undefined =>
  textAt(actionOf(resource, name), 'target');
