import type { JsonObject } from '../base/json.ts';
import type { Connection, RequestOptions } from './connection.ts';

export interface RecordCalls {
  /** Every page of a list in /v1, such as `ports` or `volume/targets`. */
  list<T = JsonObject>(collection: string, options?: Pick<RequestOptions, 'query' | 'signal'>): Promise<T[]>;
}

export function recordCalls({ request }: Connection): RecordCalls {
  return {
    async list<T>(collection: string, { query, signal }: RequestOptions = {}) {
      const records: T[] = [];
      let marker: string | undefined;
      do {
        const page = await request<JsonObject>('GET', `/v1/${collection}`, { query: { ...query, marker }, signal });
        records.push(...((Object.values(page).find(Array.isArray) ?? []) as T[]));
        // Only the marker is taken from the link, which may name an address that this client can't reach.
        marker =
          typeof page.next === 'string' ? (new URL(page.next).searchParams.get('marker') ?? undefined) : undefined;
      } while (marker);
      return records;
    },
  };
}
