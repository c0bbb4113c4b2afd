// Reads a command's parameters. Null counts as absent.
import * as v from 'valibot';
import type { JsonObject } from '../base/json.ts';
import { createReader, flagOf, integer, type Kind, object, shape, type ValueOf } from '../base/schema.ts';
import { clip } from '../base/text.ts';
import { invalidParams } from './refusal.ts';

export const readParams = createReader(({ name, expected, missing, unknown }) => {
  if (unknown)
    return invalidParams(`There is no field "${clip(unknown.key, 60)}". The fields are ${unknown.known.join(', ')}.`);
  return invalidParams(`"${name}" ${missing ? 'is required, and ' : ''}must be ${expected}.`);
});

export const textKind = v.string('text');
export const countKind = integer(0, Number.MAX_SAFE_INTEGER, 'a whole number, 0 or more');
export const flagKind = flagOf(/^true$/i, /^false$/i);

/** A reader of one parameter, which is required unless it has a fallback. */
export function paramOf<T>(kind: Kind<T>): (params: JsonObject, name: string, fallback?: T) => T {
  return (params, name, fallback) => readParams(kind, params[name] ?? fallback, name);
}

export const objectParam = paramOf(object);
export const textParam = paramOf(textKind);
export const countParam = paramOf(countKind);
export const flagParam = paramOf(flagKind);
export const textsParam = paramOf(v.array(textKind, 'a list of texts'));
export const objectsParam = paramOf(v.array(object, 'a list of objects'));

export function choiceParam<T extends string>(
  params: JsonObject,
  name: string,
  choices: readonly T[],
  fallback?: NoInfer<T>,
): T {
  return paramOf(v.picklist(choices, `one of ${choices.join(', ')}`))(params, name, fallback);
}

const part = v.nullish(object, () => ({}));
const agentNode = shape({
  uuid: v.nullish(textKind, ''),
  properties: part,
  instance_info: part,
  driver_info: part,
  driver_internal_info: part,
  raid_config: part,
  target_raid_config: part,
});

/** The node as a command describes it. Each part may be absent. */
export type AgentNode = ValueOf<typeof agentNode>;
export const nodeParam = (params: JsonObject): AgentNode => readParams(agentNode, params.node ?? {}, 'node');
