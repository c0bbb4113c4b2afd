import type { JsonObject } from '../../base/json.ts';
import { invalid } from '../../model/errors.ts';
import { normalizeMac } from '../../model/mac.ts';
import type { Port, Portgroup } from '../../model/resources.ts';
import { portgroups, ports } from '../../services/ports.ts';
import {
  commaList,
  flag,
  type Kind,
  mac,
  nullable,
  Objection,
  object,
  oneOf,
  orElse,
  record,
  refine,
  text,
  textual,
  uuid,
  uuidOrName,
} from '../kit/kinds.ts';
import { dictionary, editable, field, identityFields, linksTo, mandatory, optionalText } from './fields.ts';
import { filter } from './listing.ts';
import { nodeInQuery, recordName } from './names.ts';
import { conductorGroup } from './node-fields.ts';
import { byNode, ofNodeInUrl } from './nodes.ts';
import { defineResource } from './resource.ts';
import type { IronicCall, IronicRoute } from './route.ts';
import { dated, kindAt, since, tooNew } from './versions.ts';

const switchId = textual('a MAC address or an OpenFlow datapath ID', {}, (value) =>
  /^[\da-f]{16}$/i.test(value) ? value.toLowerCase() : normalizeMac(value),
);
const vtepKeys = ['vtep-logical-switch', 'vtep-physical-switch'] as const;
const hasVtep = (version: number): boolean => version >= 90 && version < 105;

const localLink = dated((version): Kind<JsonObject> => {
  const link = record({
    port_id: text(),
    switch_id: switchId,
    switch_info: text(),
    hostname: text(),
    network_type: kindAt(since(64, oneOf(['managed', 'unmanaged'])), version),
    'vtep-logical-switch': text(),
    'vtep-physical-switch': text(),
  });
  const complete = refine(link, (value) => {
    const vteps = vtepKeys.filter((key) => key in value).length;
    if (vteps > 0 && !hasVtep(version))
      throw new Objection((name) => tooNew(`A VTEP switch in ${name}, which ended with 1.104,`, 90));
    const located = 'port_id' in value && ('switch_id' in value || 'hostname' in value || vteps === 2);
    if (vteps !== 1 && (located || value.network_type === 'unmanaged' || Object.keys(value).length === 0)) return value;
    throw new Objection((name) =>
      invalid(`${name} needs port_id with switch_id or hostname, or the network_type "unmanaged".`),
    );
  });
  return orElse<JsonObject>(complete, {});
});

function showLocalLink({ local_link_connection: link }: Port, { version }: IronicCall): JsonObject {
  return !hasVtep(version) && vtepKeys.some((key) => key in link) ? {} : link;
}

const physicalNetwork = nullable(text(64, 1));
const byShard = (first: number) =>
  filter(since(first, commaList(text())), (shards) => ({ node: { shard: { in: shards } } }));
const byGroup = filter(commaList(conductorGroup), (groups) => ({ node: { conductor_group: { in: groups } } }));

export const portgroupResource = defineResource<Portgroup>({
  path: 'portgroups',
  param: 'portgroup',
  since: 23,
  records: portgroups,
  identity: uuidOrName,
  detail: 'route',
  fields: {
    ...identityFields('portgroups'),
    name: field(nullable(recordName), { ...editable, shown: 'brief' }),
    address: field(nullable(mac), { ...editable, filter: true, shown: 'brief' }),
    node_uuid: field(uuid, mandatory),
    mode: field(orElse(text(), ''), { since: 26, looselyDated: true, ...editable }),
    properties: field(dictionary, { since: 26, looselyDated: true, ...editable }),
    standalone_ports_supported: field(orElse(flag, true), editable),
    physical_network: field(physicalNetwork, { since: 102, ...editable }),
    category: field(optionalText(80), { since: 103, ...editable }),
    dynamic_portgroup: field(flag, { since: 111 }),
    internal_info: field(object),
    extra: field(dictionary, editable),
    ports: linksTo((group) => `portgroups/${group.uuid}/ports`),
  },
  filters: { node: byNode(nodeInQuery), shard: byShard(106), conductor_groups: byGroup },
});

async function ofPortgroup(identity: string | undefined, call: IronicCall): Promise<{ portgroup_uuid: string }> {
  return { portgroup_uuid: (await portgroupResource.open(call, identity)).uuid };
}

export const portResource = defineResource<Port>({
  path: 'ports',
  param: 'port',
  records: ports,
  identity: uuidOrName,
  detail: 'route',
  fields: {
    ...identityFields('ports'),
    address: field(mac, { ...mandatory, filter: true, shown: 'brief' }),
    node_uuid: field(uuid, editable),
    node_ident: field(uuidOrName, { since: 94, create: true, shown: 'never' }),
    portgroup_uuid: field(nullable(uuid), { since: 24, ...editable }),
    name: field(optionalText(), { since: 88, ...editable }),
    description: field(optionalText(), { since: 97, ...editable }),
    vendor: field(optionalText(32), { since: 100, ...editable }),
    category: field(optionalText(80), { since: 101, ...editable }),
    physical_network: field(physicalNetwork, { since: 34, ...editable }),
    pxe_enabled: field(orElse(flag, true), { since: 19, ...editable }),
    local_link_connection: field(localLink, { since: 19, ...editable, show: showLocalLink }),
    is_smartnic: field(orElse(flag, false), { since: 53, ...editable }),
    available_for_dynamic_portgroup: field(orElse(flag, true), { since: 111, ...editable }),
    internal_info: field(object, { since: 18 }),
    extra: field(dictionary, editable),
  },
  filters: {
    node: byNode(nodeInQuery),
    node_uuid: byNode(uuid),
    portgroup: filter(since(24, uuidOrName), ofPortgroup),
    shard: byShard(82),
    conductor_groups: byGroup,
    description_contains: filter(text(255, 1), (contains) => ({ description: { contains } })),
  },
  toRecord({ node_ident, ...port }: Partial<Port> & { node_ident?: string }) {
    if (!node_ident === !port.node_uuid) throw invalid('Give the node as either "node_uuid" or "node_ident".');
    return { ...port, node_uuid: node_ident ?? port.node_uuid };
  },
});

const inPortgroup = (call: IronicCall) => ofPortgroup((call.params as { portgroup?: string }).portgroup, call);

export const portRoutes: IronicRoute[] = [
  ...portResource.routes,
  ...portgroupResource.routes,
  ...portResource.listsUnder('/v1/nodes/:node/ports', 1, ofNodeInUrl),
  ...portResource.listsUnder('/v1/portgroups/:portgroup/ports', 24, inPortgroup),
  ...portgroupResource.listsUnder('/v1/nodes/:node/portgroups', 24, ofNodeInUrl),
];
