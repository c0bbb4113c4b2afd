import type { Route } from '../kit/route.ts';
import { actionRoutes } from './actions.ts';
import { bootTrailRoutes } from './boot-trail.ts';
import { cachedImageRoutes } from './cached-images.ts';
import { certificateRoutes } from './certificates.ts';
import { certificationRoutes } from './certifications.ts';
import { consoleRoutes } from './console.ts';
import { diskRoutes } from './disks.ts';
import { enrollmentRoutes } from './enrollments.ts';
import { eventRoutes } from './events.ts';
import { fleetRoutes } from './fleet.ts';
import { hostRoutes } from './hosts.ts';
import { inventoryRoutes } from './inventories.ts';
import { lockRoutes } from './locks.ts';
import { operationRoutes } from './operations.ts';
import { probeRoutes } from './probes.ts';
import { reconcileRoutes } from './reconcile.ts';
import { runbookRoutes } from './runbooks.ts';
import { signInRoutes } from './sign-in.ts';
import { stepRoutes } from './steps.ts';
import { webhookRoutes } from './webhooks.ts';

/** What Wrought offers beyond Ironic's API, under /wrought/v1. */
export const nativeRoutes: readonly Route[] = [
  ...actionRoutes,
  ...fleetRoutes,
  ...consoleRoutes,
  ...signInRoutes,
  ...cachedImageRoutes,
  ...eventRoutes,
  ...hostRoutes,
  ...operationRoutes,
  ...bootTrailRoutes,
  ...stepRoutes,
  ...runbookRoutes,
  ...enrollmentRoutes,
  ...probeRoutes,
  ...certificationRoutes,
  ...lockRoutes,
  ...reconcileRoutes,
  ...webhookRoutes,
  ...inventoryRoutes,
  ...diskRoutes,
  ...certificateRoutes,
];
