// Chooses a service's URL from Keystone's catalogue, and the API version under it.
import { isObject } from '../base/json.ts';
import type { Connection } from '../model/settings/openstack.ts';

export interface CatalogEntry {
  type: string;
  name?: string;
  endpoints: { interface: string; region?: string | null; region_id?: string | null; url: string }[];
}

export interface ServiceKind {
  title: string;
  /** Its official type in the catalogue, then older ones. */
  types: readonly [string, ...string[]];
  /** The version in its paths. Left out where the catalogue's URL is used as it is. */
  version?: string;
  /** Its name in the OpenStack-API-Version header. */
  microversions?: string;
}

export const serviceKinds = {
  keystone: { title: 'Keystone', types: ['identity'], version: 'v3' },
  ironic: { title: 'The bare-metal service', types: ['baremetal', 'bare-metal'] },
  glance: { title: 'Glance', types: ['image'], version: 'v2' },
  swift: { title: 'Swift', types: ['object-store'] },
  neutron: { title: 'Neutron', types: ['network'], version: 'v2.0' },
  cinder: {
    title: 'Cinder',
    types: ['block-storage', 'volumev3', 'block-store', 'volume'],
    version: 'v3',
    microversions: 'volume',
  },
  nova: { title: 'Nova', types: ['compute'], version: 'v2.1', microversions: 'compute' },
} as const satisfies Record<string, ServiceKind>;

type Choice = Pick<Connection, 'interface' | 'valid_interfaces' | 'region_name' | 'service_type' | 'service_name'>;

/** Throws an error that says what the catalogue lacks. */
export function endpointIn(catalog: readonly CatalogEntry[], kind: ServiceKind, choice: Choice, where: string): string {
  const { region_name: region, service_type: type, service_name: name } = choice;
  const types = type && !kind.types.includes(type) ? [type] : [...(type ? [type] : []), ...kind.types];
  const interfaces = (choice.interface ? [choice.interface] : choice.valid_interfaces).map((each) =>
    each.replace(/URL$/, ''),
  );
  const endpoints = types
    .flatMap((wanted) => catalog.filter((entry) => entry.type === wanted && (!name || entry.name === name)))
    .flatMap((entry) => entry.endpoints)
    .filter((each) => !region || each.region_id === region || each.region === region);
  const [best] = interfaces.flatMap((wanted) => endpoints.filter((each) => each.interface === wanted));
  if (best) return best.url;
  throw new Error(
    `Keystone's catalogue has no ${interfaces.join(' or ')} endpoint of type ${types[0]}` +
      `${name ? ` named ${name}` : ''}${region ? ` in region ${region}` : ''}. Add one, or set ${where}endpoint_override.`,
  );
}

/** Splits `https://host/compute/v2/PROJECT` at its version. */
export function splitAtVersion(url: string): { root: string; version?: string; rest: string } {
  const { origin, pathname } = new URL(url);
  const path = pathname.replace(/\/+$/, '');
  const [, before = path, version, rest = ''] = /^(.*)\/(v\d+(?:\.\d+)?)(\/[^/]+)?$/.exec(path) ?? [];
  return { root: origin + before, version, rest };
}

/** The versions in the paths that a service's root offers. Keystone nests its list one level deeper. */
export function versionsIn(document: unknown): string[] {
  const versions = isObject(document) ? document.versions : undefined;
  const listed = isObject(versions) ? versions.values : versions;
  const links = (Array.isArray(listed) ? listed : []).flatMap((each) => (isObject(each) ? each.links : []));
  const found = links.flatMap((link) =>
    isObject(link) && link.rel === 'self' && typeof link.href === 'string'
      ? (/\/(v[\d.]+)\/?$/.exec(link.href)?.[1] ?? [])
      : [],
  );
  return [...new Set(found)];
}
