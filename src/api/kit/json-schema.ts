import { type ConversionConfig, toJsonSchema } from '@valibot/to-json-schema';
import { type JsonObject, omit } from '../../base/json.ts';
import type { Kind, Params } from './kinds.ts';

const config: ConversionConfig = {
  target: 'draft-2020-12',
  // JSON Schema has no words for a conversion or a check that is a function.
  errorMode: 'ignore',
  overrideSchema({ valibotSchema, jsonSchema }) {
    const { type, entries, default: fallback } = valibotSchema as { type: string; entries?: Params; default?: unknown };
    // `orElse()` takes null, but the field is never shown as null.
    if (type === 'nullable' && fallback !== undefined) return jsonSchema.anyOf?.[0] as typeof jsonSchema;
    if (!entries) return undefined;
    const hidden = Object.keys(entries).filter((key) => entries[key]?.hidden);
    return { ...jsonSchema, properties: omit(jsonSchema.properties ?? {}, hidden) };
  },
};

/** Describes a kind for OpenAPI. */
export const jsonSchemaOf = (kind: Kind<unknown>): JsonObject =>
  omit(toJsonSchema(kind, config) as JsonObject, ['$schema']);
