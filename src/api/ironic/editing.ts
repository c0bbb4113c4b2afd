// Turns a request's body into a new record, or into a change to one.
import { isObject, type Json, type JsonObject, omit } from '../../base/json.ts';
import { unmask } from '../../base/masking.ts';
import { mask } from '../../base/redact.ts';
import { clip } from '../../base/text.ts';
import { invalid } from '../../model/errors.ts';
import type { PolicyName } from '../../model/policy.ts';
import type { RecordEdit } from '../../services/records.ts';
import { checkJson } from '../kit/json-body.ts';
import { applyPatch, jsonPatch, type ParsedPatchOperation } from '../kit/json-patch.ts';
import { type Kind, readValue, record, refine } from '../kit/kinds.ts';
import { limits } from '../kit/limits.ts';
import type { ApiField, Fields } from './fields.ts';
import { dated, kindAt, since, tooNew } from './versions.ts';

export function createBody<T>(fields: Fields<T>): Kind<Partial<T>> {
  return dated((version) => {
    const params = Object.entries(fields)
      .filter(([, each]) => each.create)
      .map(([name, each]) => [
        name,
        {
          ...kindAt(since(each.since, each.kind, 'not-acceptable', ''), version),
          required: each.create === 'required',
        },
      ]);
    // On a new record, null asks for the default.
    const given = (values: object): object =>
      Object.fromEntries(Object.entries(values).filter(([, value]) => value != null));
    return refine(record(Object.fromEntries(params)), given) as Kind<Partial<T>>;
  });
}

/** Stops many small patches from building a value that is too large for one request. */
function checkGrowth(name: string, value: Json | undefined): void {
  if (typeof value !== 'object' || value === null) return;
  checkJson(value, [name]);
  if (JSON.stringify(value).length > limits.bodyBytes)
    throw invalid(`${name} would grow beyond 1 MiB. Remove something first.`);
}

export function patchBody<T>(fields: Fields<T>, updatePolicy: PolicyName): Kind<RecordEdit<T>> {
  return dated((version) => {
    const patchable = new Map(
      Object.entries(fields)
        .filter(([, each]) => each.patch)
        .map(([name, each]): [string, ApiField<T>] => [name, { ...each, kind: kindAt(each.kind, version) }]),
    );

    function fieldOf({ field: name, path }: ParsedPatchOperation, index: number): ApiField<T> {
      const found = patchable.get(name);
      if (!found) {
        const names = [...patchable].filter(([, each]) => each.since <= version).map(([each]) => each);
        throw invalid(`Cannot patch ${clip(path, 200)}. Only the following can be updated: ${names.join(', ')}.`);
      }
      if (found.since > version && !(found.looselyDated && index > 0)) throw tooNew(`The field "${name}"`, found.since);
      return found;
    }

    function policyOf(operation: ParsedPatchOperation, index: number): PolicyName {
      const { kind, patch } = fieldOf(operation, index);
      const { field: name, keys, value } = operation;
      // Checked here too, so that a later operation on the same field can't hide a bad value.
      const whole = keys.length === 0 && typeof value !== 'object' ? readValue(kind, value, name) : undefined;
      return typeof patch === 'function' ? patch(whole) : typeof patch === 'string' ? patch : updatePolicy;
    }

    return refine(jsonPatch, (operations): RecordEdit<T> => {
      const policies = new Set(operations.length > 0 ? operations.map(policyOf) : [updatePolicy]);
      const touched = new Map(operations.map((each, index) => [each.field, fieldOf(each, index)]));
      return {
        policies: [...policies],
        // Applies the patch to a masked copy, so that only the values from this request are real.
        sent(current, name) {
          const entries = Object.entries(current[name] as JsonObject);
          const blank = Object.fromEntries(
            entries.map(([key, value]) => [key, typeof value === 'object' ? value : mask]),
          );
          const own = operations.filter(({ field }) => field === name);
          const patched = applyPatch({ [name]: blank }, own)[name];
          return omit(
            isObject(patched) ? patched : {},
            entries.flatMap(([key, value]) => (typeof value === 'object' && value !== null ? key : [])),
          );
        },
        change(current) {
          const before = Object.fromEntries([...touched.keys()].map((name) => [name, (current as JsonObject)[name]]));
          const after = applyPatch(before, operations);
          const values = [...touched].map(([name, { kind, secrets, create, removableSince = 0 }]) => {
            const value = (secrets ? unmask(after[name], before[name]) : after[name]) ?? null;
            if (value === null && create === 'required') throw invalid(`${name} is mandatory and can not be removed.`);
            if (value === null && before[name] !== null && removableSince > version)
              throw tooNew(`Removing ${name}`, removableSince);
            checkGrowth(name, value);
            return [name, readValue(kind, value, name)];
          });
          return Object.fromEntries(values) as Partial<T>;
        },
      };
    });
  });
}
