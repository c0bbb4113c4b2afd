import { expect, test } from 'vitest';
import { nodeWith } from '../../../../test/support/images.ts';
import type { Caller } from '../../../model/caller.ts';
import { referenceProblem } from '../../../model/instance/references.ts';
import { newUrls, withUrlsOf } from '../../../model/instance/tenant-urls.ts';
import { defaultSettings, type Settings } from '../../../model/settings/index.ts';
import { rightsTo } from './glance-access.ts';
import { containerOf } from './temp-url.ts';

const id = 'fdae39a1-bac5-4238-aba4-69bcc726e848';
const linked: Settings = { ...defaultSettings, 'glance.auth_type': 'password', 'swift.auth_type': 'password' };

test.each([id, `glance://${id}`, 'Debian 13', 'ubuntu:24.04', 'swift://images/a/b.raw'])(
  '%s names a file only once its service is set',
  (reference) => {
    expect(referenceProblem(reference, linked)).toBeUndefined();
    expect(referenceProblem(reference, defaultSettings)).toMatch(/is not set \((glance|swift)\.auth_type\)/);
  },
);

test.each(['/srv/a.raw', './a.raw', 'http:/host/a', 'ftp://a/b', 'swift://images', `glance+kernel://${id}`, 'a\nb', 7])(
  '%j names no file',
  (reference) => expect(referenceProblem(reference, linked)).toContain('a URL that starts with'),
);

const callers: Record<string, Caller> = {
  admin: { user: 'root', project: null, roles: ['admin'] },
  nova: { user: 'nova', project: 'service', roles: ['service'] },
  owner: { user: 'bob', project: 'owner', roles: ['admin'] },
  lessee: { user: 'alice', project: 'lessee', roles: ['admin'] },
};

test.each([
  { by: 'admin', field: 'instance_info', projects: ['ours', 'owner', 'lessee', 'novas'], anyImage: true },
  { by: 'nova', field: 'instance_info', projects: ['ours', 'owner', 'lessee', 'novas'], anyImage: true },
  { by: 'admin', field: 'driver_info', projects: ['ours', 'owner'], anyImage: true },
  { by: 'lessee', field: 'instance_info', projects: ['lessee'], anyImage: false },
  { by: 'owner', field: 'instance_info', projects: ['owner'], anyImage: false },
  { by: 'owner', field: 'driver_info', projects: ['owner'], anyImage: false },
])('an image that $by names in $field may be of $projects', ({ by, field, ...rights }) => {
  const named = field === 'instance_info' ? { image_source: id, project_id: 'novas' } : { deploy_kernel: id };
  const node = nodeWith({}, { owner: 'owner', lessee: 'lessee', [field]: named });
  node.tenant_urls = withUrlsOf(
    callers[by]!,
    [],
    newUrls({}, node).map(([, url]) => url),
  );
  expect(rightsTo(id, node, linked, 'ours')).toEqual(rights);
  expect(rightsTo(id, node, { ...linked, ignore_project_check_for_admin_tasks: false }, 'ours').anyImage).toBe(false);
});

test.each([
  [0, 'glance'],
  [3, 'glance_fda'],
  [8, 'glance_fdae39a1'],
  [10, 'glance_fdae39a1-ba'],
])('with the seed %i, the container is %s', (seed, container) => {
  expect(containerOf(id, { ...linked, 'glance.swift_store_multiple_containers_seed': seed })).toBe(container);
});
