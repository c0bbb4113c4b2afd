import type { Route } from '../kit/route.ts';
import { actionRoutes } from './actions.ts';
import { bootTrailRoutes } from './boot-trail.ts';
import { consoleRoutes } from './console.ts';
import { eventRoutes } from './events.ts';
import { fleetRoutes } from './fleet.ts';
import { inventoryRoutes } from './inventories.ts';
import { operationRoutes } from './operations.ts';
import { stepRoutes } from './steps.ts';

/** What Wrought offers beyond Ironic's API, under /wrought/v1. */
export const nativeRoutes: readonly Route[] = [
  ...actionRoutes,
  ...fleetRoutes,
  ...consoleRoutes,
  ...eventRoutes,
  ...operationRoutes,
  ...bootTrailRoutes,
  ...stepRoutes,
  ...inventoryRoutes,
];
