// Sends a request to one service, and leaves out of the answer what two services can't have in common.
import type { Request } from './requests.ts';

export interface Answer {
  status: number;
  location: string | null;
  body: any;
}

export async function send(url: string, { version, method, path, body }: Request): Promise<Answer> {
  const response = await fetch(url + path, {
    method,
    headers: { 'x-openstack-ironic-api-version': `1.${version}`, 'content-type': 'application/json' },
    body: typeof body === 'string' || body === undefined ? body : JSON.stringify(body),
  });
  const text = (await response.text()).replaceAll(url, '');
  return {
    status: response.status,
    location: response.headers.get('location')?.replace(url, '') ?? null,
    body: text && JSON.parse(text),
  };
}

const kindOf = (value: unknown) => (value === null ? null : typeof value);
const isTime = (value: unknown) =>
  typeof value === 'string' && /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{6})?\+00:00$/.test(value);

/** docs/compatibility.md gives the reason for each of these. */
const loosely: Record<string, (value: any) => unknown> = {
  error_message: (value) => kindOf(JSON.parse(value)),
  last_error: kindOf,
  reason: kindOf,
  conductor: kindOf,
  reservation: (value) => ['object', 'string'].includes(typeof value),
  driver_internal_info: kindOf,
  created_at: isTime,
  updated_at: (value) => value === null || isTime(value),
  provision_updated_at: (value) => value === null || isTime(value),
  inspection_started_at: (value) => value === null || isTime(value),
  inspection_finished_at: (value) => value && isTime(value),
  next: (value) => ['limit', 'marker'].map((name) => new URL(value, 'http://base').searchParams.get(name)),
  image_type: () => undefined,
  steps: (value) => value.toSorted((a: any, b: any) => a.step.localeCompare(b.step)),
  version: (value) => value.id,
  shards: (value) => Object.fromEntries(value.map(({ name, count }: any) => [name, count])),
  links: (value) =>
    value[0]?.href
      ? value
          .filter(({ rel }) => rel !== 'describedby')
          .map((link) => ({ ...link, href: link.href.replace('/inspection/', '/inspection_rules/') }))
      : value,
};

export function comparable({ status, location, body }: Answer, version: number): Answer {
  const loosened = JSON.stringify(body, (key, value) => {
    // A documented difference: only Wrought shows these two fields of a port group before 1.26.
    if (version < 26 && value?.standalone_ports_supported !== undefined)
      return { ...value, mode: undefined, properties: undefined };
    return Object.hasOwn(loosely, key) ? loosely[key]!(value) : value;
  });
  return { status, location, body: JSON.parse(loosened) };
}
