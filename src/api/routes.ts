import { healthRoutes } from './health.ts';
import { ironicRoutes } from './ironic/index.ts';
import type { Route } from './kit/route.ts';
import { nativeRoutes } from './native/index.ts';
import { openApiRoute } from './openapi.ts';

const described = [...ironicRoutes, ...nativeRoutes, ...healthRoutes];

/** Everything that the listener for clients offers. */
export const routes: readonly Route[] = [...described, openApiRoute(described)];
