import { integer, oneOf } from './kinds.ts';
import type { Call } from './route.ts';

export const pageParams = { limit: integer(1, Number.MAX_SAFE_INTEGER), sort_dir: oneOf(['asc', 'desc']) };

export function pageSize({ app, query }: Call<string, { limit?: number }>): number {
  return Math.min(query.limit ?? Number.POSITIVE_INFINITY, app.settings['api.max_limit']);
}

/** The same request again, filters and all, for the records after `marker`. */
export function nextLink(call: Call<string, { limit?: number }>, marker: string): string {
  const [path, search] = call.request.url.split(/\?(.*)/s);
  const query = new URLSearchParams(search);
  query.set('limit', String(pageSize(call)));
  query.set('marker', marker);
  return `${call.base}${path}?${query.toString().replaceAll('%2C', ',')}`;
}
