import { expect, test } from 'vitest';
import { type Caller, cloudProjectOf } from '../model/caller.ts';
import { defaultSettings } from '../model/settings/index.ts';
import { connectionOf } from '../model/settings/openstack.ts';
import { endpointIn, serviceKinds, splitAtVersion } from './catalog.ts';
import { linkTo } from './index.ts';
import { nextQuery } from './service.ts';
import { faultIn, isOutageStatus } from './transport.ts';

const endpoint = (url: string) => ({ interface: url.split('.')[0]!, region_id: url.split('.')[1], url });
const catalog = [
  { type: 'volumev3', name: 'old', endpoints: ['internal.two.old'].map(endpoint) },
  { type: 'block-storage', name: 'cinder', endpoints: ['public.one', 'internal.one', 'public.two'].map(endpoint) },
];

test.each([
  [{}, 'internal.one'],
  [{ valid_interfaces: ['admin', 'publicURL'] }, 'public.one'],
  [{ interface: 'public', region_name: 'two' }, 'public.two'],
  [{ region_name: 'two', service_name: 'cinder' }, 'public.two'],
  [{ service_type: 'volumev3' }, 'internal.two.old'],
])('%j chooses the endpoint %s', (options, url) => {
  const choice = { ...connectionOf(defaultSettings, 'cinder'), ...options };
  expect(endpointIn(catalog, serviceKinds.cinder, choice, '')).toBe(url);
});

test.each([
  ['http://h:9292/', { root: 'http://h:9292', version: undefined, rest: '' }],
  ['https://h/compute/v2.1/', { root: 'https://h/compute', version: 'v2.1', rest: '' }],
  ['https://h/v2/abc', { root: 'https://h', version: 'v2', rest: '/abc' }],
])('%s is split at its version', (url, parts) => {
  expect(splitAtVersion(url)).toEqual(parts);
});

test.each([
  [{ next: '/v2/images?marker=a' }, '?marker=a'],
  [
    {
      ports_links: [
        { rel: 'previous', href: 'x?b' },
        { rel: 'next', href: 'http://other/ports?marker=a' },
      ],
    },
    '?marker=a',
  ],
  [{ ports_links: [{ rel: 'previous', href: 'x?b' }] }, undefined],
  [{ links: { next: null } }, undefined],
])('the page after %j is %s', (page, query) => {
  expect(nextQuery(page, 'ports')).toBe(query);
});

test.each([
  ['{"NeutronError": {"type": "PortNotFound", "message": "No port."}}', { message: 'No port.', type: 'PortNotFound' }],
  ['{"itemNotFound": {"code": 404, "message": "No volume."}}', { message: 'No volume.' }],
  ['<html><h1>Not Found</h1><p>No object.</p></html>', { message: 'No object.' }],
])('the fault in %s', (text, fault) => {
  expect(faultIn(text)).toEqual(fault);
});

const complete = { auth_type: 'password', auth_url: 'http://127.0.0.1:1', user_id: 'u', password: 'p' };

test.each([
  [{ auth_type: '' }, 'glance.auth_url needs glance.auth_type'],
  [{ auth_url: 'keystone:5000' }, 'glance.auth_url must be an http or https URL'],
  [{ password: null }, 'needs glance.password'],
  [{ user_id: null, username: 'ironic' }, 'needs glance.user_domain_name or glance.user_domain_id'],
  [{ project_id: 'p', system_scope: 'all' }, 'Set only one of'],
  [{ auth_type: 'v3applicationcredential' }, 'needs glance.application_credential_secret'],
  [{ auth_type: 'none' }, 'set glance.endpoint_override'],
  [{ auth_section: 'nova' }, 'names nova, which has no auth_type'],
  [{ cafile: '/nowhere' }, "glance.cafile can't be read"],
])('%j is refused at the start', (options, message) => {
  const entries = Object.entries({ ...complete, ...options }).map(([name, value]) => [`glance.${name}`, value]);
  expect(() => linkTo({ ...defaultSettings, ...Object.fromEntries(entries) }, 'glance')).toThrow(message);
});

test('a step waits when a service is overloaded or down, and not when it refuses', () => {
  const statuses = [400, 401, 403, 404, 408, 409, 429, 498, 500, 501, 503];
  expect(statuses.filter(isOutageStatus)).toEqual([408, 429, 498, 500, 503]);
});

test.each<[Partial<Caller>, string | null]>([
  [{ roles: ['manager'], credential: 'keystone' }, 'web'],
  [{ roles: ['admin'], credential: 'keystone' }, null],
  [{ roles: ['admin'], credential: 'token:1' }, 'web'],
  [{ roles: ['admin'] }, 'web'],
  [{ roles: ['service'] }, null],
  [{ roles: ['member'], project: null }, null],
])('a caller with %j is limited to the project %s', (caller, project) => {
  expect(cloudProjectOf({ user: 'alice', project: 'web', roles: [], ...caller })).toBe(project);
});
