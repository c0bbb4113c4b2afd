// The calls of Neutron's API that Wrought makes.
//
// Guarantees:
// - A deletion has happened only when the port is no longer listed.
// - A list of ports holds only those that were asked for, since callers delete or unbind what it holds.
import type { JsonObject } from '../../base/json.ts';
import { TransientError } from '../../base/retry.ts';
import { clip } from '../../base/text.ts';
import type { CallContext, OpenStackService } from '../../interfaces/openstack.ts';
import { invalid } from '../../model/errors.ts';
import { isUuid } from '../../model/openstack-ids.ts';

export type DhcpOption = { opt_name: string; opt_value: string | null; ip_version: 4 | 6 };

export interface NeutronPort {
  id: string;
  description: string;
  network_id: string;
  project_id: string;
  mac_address: string;
  device_id: string;
  device_owner: string;
  status: string;
  admin_state_up: boolean;
  fixed_ips: { subnet_id: string; ip_address: string }[];
  /** `deferred` on a routed network: the address is chosen when the port gets a host. */
  ip_allocation?: string;
  security_groups?: string[];
  extra_dhcp_opts?: DhcpOption[];
  'binding:host_id': string;
  'binding:profile': JsonObject;
  'binding:vif_type': string;
  'binding:vnic_type': string;
}

type Segment = { 'provider:physical_network'?: string | null };
export type Network = Segment & { id: string; name: string; project_id: string; mtu?: number; segments?: Segment[] };

export interface Subnet {
  id: string;
  cidr: string;
  ip_version: 4 | 6;
  gateway_ip: string | null;
  ipv6_address_mode: 'slaac' | 'dhcpv6-stateful' | 'dhcpv6-stateless' | null;
  dns_nameservers: string[];
  host_routes: { destination: string; nexthop: string }[];
  segment_id?: string | null;
}

type Filterable =
  'id' | 'description' | 'network_id' | 'mac_address' | 'device_id' | 'device_owner' | 'binding:host_id';
type PortFilter = Partial<Record<Filterable, string | string[]>>;

/** Neutron drops a filter that is empty or that its plugin lacks, and on MySQL it ignores case and trailing spaces. */
export const fitsFilter = (port: NeutronPort, filter: PortFilter): boolean =>
  Object.entries(filter).every(([field, wanted]) => [wanted].flat().includes(port[field as Filterable]));

export interface Neutron {
  signal: AbortSignal;
  ports(query: PortFilter): Promise<NeutronPort[]>;
  /** Undefined if there is none. */
  port(id: string): Promise<NeutronPort | undefined>;
  create(fields: JsonObject): Promise<NeutronPort>;
  update(id: string, fields: JsonObject): Promise<NeutronPort>;
  remove(ports: readonly NeutronPort[]): Promise<void>;
  network(id: string): Promise<Network>;
  /** By UUID or name. `source` is the setting that named it. */
  findNetwork(identity: string, source: string): Promise<Network>;
  subnet(id: string): Promise<Subnet>;
  /** Of a routed network's segment. */
  physicalNetworkOf(segmentId: string): Promise<string | null>;
  securityGroupIds(ids: readonly string[]): Promise<string[]>;
}

export function openNeutron(service: OpenStackService, call: CallContext, beforeWrite?: () => Promise<void>): Neutron {
  const pathOf = (kind: string, id: string): string => `/${kind}s/${encodeURIComponent(id)}`;
  const get = async <T>(kind: string, id: string): Promise<T> =>
    (await service.call<Record<string, T>>('GET', pathOf(kind, id), call)).body[kind] as T;

  async function write(method: 'POST' | 'PUT', path: string, port: JsonObject): Promise<NeutronPort> {
    await beforeWrite?.();
    return (await service.call<{ port: NeutronPort }>(method, path, call, { json: { port } })).body.port;
  }

  async function ports(query: PortFilter): Promise<NeutronPort[]> {
    const found = await service.list<NeutronPort>('/ports', 'ports', call, { query });
    if (found.every((port) => 'binding:vif_type' in port)) return found.filter((port) => fitsFilter(port, query));
    // A port whose binding is hidden must not be taken for an unbound one.
    throw new Error("Neutron hides the ports' bindings. Give the user in [neutron] the roles service and admin.");
  }

  return {
    signal: call.signal,
    ports,
    port: async (id) => (await ports({ id }))[0],
    create: (fields) => write('POST', '/ports', fields),
    update: (id, fields) => write('PUT', pathOf('port', id), fields),
    async remove(doomed) {
      for (const { id } of doomed) {
        await beforeWrite?.();
        await service.call('DELETE', pathOf('port', id), call, { accept: [404] });
      }
      const [left] = doomed.length > 0 ? await ports({ id: doomed.map(({ id }) => id) }) : [];
      if (left) throw new TransientError(`Neutron still has port ${left.id} after deleting it.`);
    },
    network: (id) => get('network', id),
    async findNetwork(identity, source) {
      const query = isUuid(identity) ? { id: identity.toLowerCase() } : { name: identity };
      const all = await service.list<Network>('/networks', 'networks', call, { query });
      // Any tenant can make a network of the same name, so our own project's comes first.
      const ownProject = all.length > 1 && (await service.access(call)).projectId;
      const [found, another] = all.length > 1 ? all.filter(({ project_id }) => project_id === ownProject) : all;
      if (found && !another) return found;
      const problem = all.length > 0 ? `${all.length} networks of that name. Use a UUID` : 'no such network';
      throw invalid(`${source} is "${clip(identity, 80)}", and Neutron has ${problem}.`);
    },
    subnet: (id) => get('subnet', id),
    physicalNetworkOf: async (id) => (await get<{ physical_network: string | null }>('segment', id)).physical_network,
    async securityGroupIds(id) {
      const query = { id, fields: 'id' };
      const found = await service.list<{ id: string }>('/security-groups', 'security_groups', call, { query });
      return found.map((group) => group.id);
    },
  };
}

export const physicalNetworksOf = (network: Network): string[] =>
  (network.segments ?? [network]).flatMap((segment) => segment['provider:physical_network'] ?? []);
