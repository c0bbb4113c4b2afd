import type { Cloud, CloudService } from '../interfaces/openstack.ts';
import type { Settings } from '../model/settings/index.ts';
import { isLinked } from '../model/settings/openstack.ts';

const services: readonly CloudService[] = ['glance', 'swift', 'neutron', 'cinder', 'nova'];

/** Loads the OpenStack client only if the settings name a service. */
export async function openCloud(settings: Settings): Promise<{ cloud: Cloud; close: () => Promise<unknown> }> {
  const links = await Promise.all(
    services
      .filter((name) => isLinked(settings, name))
      .map(async (name) => [name, (await import('../openstack/index.ts')).linkTo(settings, name)] as const),
  );
  return { cloud: Object.fromEntries(links), close: async () => links.map(([, link]) => link.close()) };
}
