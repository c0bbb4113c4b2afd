import { createRequire } from 'node:module';
import type { Ajv, ErrorObject, ValidateFunction } from 'ajv';
import type { JsonObject } from '../../base/json.ts';
import { invalid } from '../../model/errors.ts';
import type { Kind } from './kinds.ts';

const require = createRequire(import.meta.url);
let ajv: Ajv | undefined;

function loadAjv(): Ajv {
  const library = require('ajv') as { Ajv: typeof Ajv };
  return new library.Ajv({ strict: false, ownProperties: true, validateSchema: false });
}

function explain({ instancePath, message, params }: ErrorObject, name: string): string {
  const { allowedValues, additionalProperty } = params as { allowedValues?: string[]; additionalProperty?: string };
  const detail = allowedValues?.join(', ') ?? additionalProperty?.slice(0, 100);
  return `${name || 'body'}${instancePath} ${message}${detail ? ` (${detail})` : ''}.`;
}

/** A nested document, checked by a JSON Schema that is compiled on first use, so that start-up stays short. */
export function shaped<T = JsonObject>(schema: JsonObject): Kind<T> {
  let validate: ValidateFunction<T> | undefined;
  return {
    schema,
    read(value, name) {
      ajv ??= loadAjv();
      validate ??= ajv.compile<T>(schema);
      if (validate(value)) return value;
      const [first] = validate.errors ?? [];
      throw invalid(first ? explain(first, name) : `${name} is not valid.`);
    },
  };
}
