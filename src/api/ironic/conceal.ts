// Hides secrets in records.
//
// Guarantee: a caller who cannot change a field sees its secrets masked, and cannot infer them by filtering or sorting.
import { maskUrls } from '../../base/redact.ts';
import { isSystemAdmin } from '../../model/caller.ts';
import { Refusal } from '../../model/errors.ts';
import { allowed } from '../../model/policy.ts';
import { listRecords, type Where } from '../../services/lists.ts';
import type { RecordUseCases } from '../../services/records.ts';
import type { ApiField } from './fields.ts';
import type { IronicCall } from './route.ts';

export const isFreeText = (name: string): boolean => /^description$|_reason$/.test(name);

export interface Concealer<T> {
  /** Whether the caller may change that field of the record with that UUID, and so may see its secrets. */
  mayChange(field: ApiField<T>, uuid: string, call: IronicCall): Promise<boolean>;
  /** The records that have a URL in a text field, with the text as it is stored and as it is shown. */
  textsWithUrls(
    name: string,
    field: ApiField<T>,
    call: IronicCall,
    where: Where<T>,
  ): Promise<{ uuid: string; text: string; shown: string }[]>;
}

export function concealerOf<T>(records: RecordUseCases<T>): Concealer<T> {
  async function mayChange(
    { patch, writtenWith }: ApiField<T>,
    uuid: string,
    { app, caller }: IronicCall,
  ): Promise<boolean> {
    const policy = writtenWith ?? (typeof patch === 'string' ? patch : patch && records.policies.update);
    if (!policy || caller.project === null) return policy ? allowed(caller, policy) : isSystemAdmin(caller);
    return records.get(app, caller, uuid, policy).then(
      () => true,
      (error: unknown) => (error instanceof Refusal && error.kind !== 'unavailable' ? false : Promise.reject(error)),
    );
  }

  return {
    mayChange,
    async textsWithUrls(name, field, call, where) {
      const rows = await listRecords<T>(call.app, records.table, {
        where: { all: [where, { [name]: { contains: '://' } }] } as object,
        columns: ['uuid', name] as (keyof T)[],
      });
      const texts = [];
      for (const { uuid = '', [name]: text = '' } of rows as Record<string, string>[]) {
        const masked = maskUrls(text);
        texts.push({ uuid, text, shown: masked === text || (await mayChange(field, uuid, call)) ? text : masked });
      }
      return texts;
    },
  };
}
