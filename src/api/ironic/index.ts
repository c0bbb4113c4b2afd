import { nodes } from '../../services/nodes.ts';
import { allocationRoutes } from './allocations.ts';
import { chassisRoutes } from './chassis.ts';
import { conductorRoutes } from './conductors.ts';
import { discoveryRoutes } from './discovery.ts';
import { driverRoutes } from './drivers.ts';
import { inspectionRuleRoutes } from './inspection-rules.ts';
import { machineRoutes } from './machines.ts';
import { nodeManagementRoutes } from './node-management.ts';
import { nodeRecordRoutes } from './node-records.ts';
import { nodeStateRoutes } from './node-states.ts';
import { nodeResource } from './nodes.ts';
import { portRoutes } from './ports.ts';
import type { IronicRoute } from './route.ts';
import { stepListRoutes } from './step-lists.ts';
import { traitRoutes } from './traits.ts';
import { vendorRoutes } from './vendor.ts';
import { vifRoutes } from './vifs.ts';
import { volumeRoutes } from './volumes.ts';

const nodeTraitRoutes = traitRoutes({
  collection: 'nodes',
  param: 'node',
  records: nodes,
  since: 37,
  policies: {
    list: 'baremetal:node:traits:list',
    set: 'baremetal:node:traits:set',
    delete: 'baremetal:node:traits:delete',
  },
  before: { list: 406, set: 405 },
  strict: true,
});

const resourceRoutes = [
  ...nodeResource.routes,
  ...nodeStateRoutes,
  ...nodeManagementRoutes,
  ...nodeRecordRoutes,
  ...nodeTraitRoutes,
  ...portRoutes,
  ...vifRoutes,
  ...volumeRoutes,
  ...chassisRoutes,
  ...allocationRoutes,
  ...stepListRoutes,
  ...inspectionRuleRoutes,
  ...driverRoutes,
  ...vendorRoutes,
  ...conductorRoutes,
  ...machineRoutes,
];

export const ironicRoutes: readonly IronicRoute[] = [...discoveryRoutes(resourceRoutes), ...resourceRoutes];
