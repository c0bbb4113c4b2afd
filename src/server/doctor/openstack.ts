// Signs in as each section of the settings says, and calls its service once.
import { withDeadline } from '../../base/clock.ts';
import type { Settings } from '../../model/settings/index.ts';
import type { OpenStackSection } from '../../model/settings/openstack.ts';
import { type CheckResult, passed } from './findings.ts';

/** A read that needs our token. Wrought itself may not be running, so it is not called. */
const reads: Record<OpenStackSection, string | null> = {
  keystone_authtoken: '/auth/catalog',
  service_catalog: null,
  glance: '/images',
  swift: '',
  neutron: '/networks',
  cinder: '/volumes',
  nova: '/servers',
};

export async function serviceVerdict(settings: Settings, section: OpenStackSection): Promise<CheckResult> {
  const link = (await import('../../openstack/index.ts')).linkTo(settings, section);
  const late = (): Error => new Error('There was no answer within 20 s.');
  return withDeadline(20_000, undefined, late, async (signal) => {
    const [{ url }, path] = [await link.access({ signal }), reads[section]];
    if (path === null) return passed(`Clients are sent to ${url}.`);
    await link.call('GET', path, { signal }, { query: { limit: 1, format: section === 'swift' ? 'json' : undefined } });
    return passed(`${url} answers.`);
  }).finally(() => link.close());
}
