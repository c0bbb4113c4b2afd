import { maskSecrets } from '../../base/redact.ts';
import { allowed } from '../../model/policy.ts';
import type { VolumeConnector, VolumeTarget } from '../../model/resources.ts';
import { volumeConnectors, volumeTargets } from '../../services/volumes.ts';
import { integer, text, uuid, uuidOrName } from '../kit/kinds.ts';
import { dictionary, editable, field, identityFields, mandatory } from './fields.ts';
import { byNode, nodeRoute, ofNodeInUrl } from './nodes.ts';
import { defineResource } from './resource.ts';
import { type IronicCall, type IronicRoute, ironicRoute } from './route.ts';
import { links } from './urls.ts';

const first = 32;
const key = { ...mandatory, shown: 'brief' } as const;

const connectors = defineResource<VolumeConnector>({
  path: 'volume/connectors',
  param: 'connector',
  since: first,
  detailSince: first,
  records: volumeConnectors,
  fields: {
    ...identityFields('volume/connectors'),
    node_uuid: field(uuid, key),
    type: field(text(32), key),
    connector_id: field(text(), key),
    extra: field(dictionary, editable),
  },
  filters: { node: byNode(uuidOrName) },
});

function showProperties({ properties }: VolumeTarget, { caller }: IronicCall): object {
  const policy = 'baremetal:volume:view_target_properties';
  return allowed(caller, policy)
    ? maskSecrets(properties)
    : { redacted_contents: `** Redacted - requires ${policy} permission. **` };
}

const targets = defineResource<VolumeTarget>({
  path: 'volume/targets',
  param: 'target',
  since: first,
  detailSince: first,
  records: volumeTargets,
  fields: {
    ...identityFields('volume/targets'),
    node_uuid: field(uuid, key),
    volume_type: field(text(64), key),
    volume_id: field(text(), key),
    boot_index: field(integer(-(2 ** 31)), key),
    properties: field(dictionary, { ...editable, secrets: true, show: showProperties }),
    extra: field(dictionary, editable),
  },
  filters: { node: byNode(uuidOrName) },
});

const index = {
  method: 'GET',
  summary: 'Link to volume connectors and targets',
  policy: 'baremetal:volume:get',
  since: first,
} as const;
const linksUnder = (base: string, path: string): object => ({
  links: links(base, `${path}/`),
  connectors: links(base, `${path}/connectors`),
  targets: links(base, `${path}/targets`),
});

export const volumeRoutes: IronicRoute[] = [
  ironicRoute({
    ...index,
    path: '/v1/volume',
    policy: 'baremetal:volume:list',
    handle: ({ base }) => linksUnder(base, 'volume'),
  }),
  nodeRoute({
    ...index,
    path: '/v1/nodes/:node/volume',
    handle: ({ base, params }) => linksUnder(base, `nodes/${params.node}/volume`),
  }),
  ...connectors.routes,
  ...targets.routes,
  ...connectors.listsUnder('/v1/nodes/:node/volume/connectors', first, ofNodeInUrl),
  ...targets.listsUnder('/v1/nodes/:node/volume/targets', first, ofNodeInUrl),
];
