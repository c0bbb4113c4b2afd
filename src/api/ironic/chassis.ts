import * as v from 'valibot';
import type { Chassis } from '../../model/resources.ts';
import { chassis } from '../../services/chassis.ts';
import { readValue, uuid } from '../kit/kinds.ts';
import { dictionary, editable, field, identityFields, linkList, optionalText } from './fields.ts';
import { nodeResource, ofChassis } from './nodes.ts';
import { defineResource } from './resource.ts';
import type { IronicRoute } from './route.ts';
import { links } from './urls.ts';

export const chassisResource = defineResource<Chassis>({
  path: 'chassis',
  param: 'chassis',
  records: chassis,
  detail: 'route',
  fields: {
    ...identityFields('chassis'),
    description: field(optionalText(), { ...editable, shown: 'brief' }),
    extra: field(dictionary, editable),
    // Unlike every other list of links, Ironic wraps this one in a second list.
    nodes: field(v.array(linkList), {
      show: (row, { base }) => [links(base, `chassis/${row.uuid}/nodes`)],
    }),
  },
});

export const chassisRoutes: IronicRoute[] = [
  ...chassisResource.routes,
  ...nodeResource.listsUnder('/v1/chassis/:chassis/nodes', 1, (call) =>
    ofChassis(readValue(uuid, (call.params as { chassis?: string }).chassis, 'chassis'), call),
  ),
];
