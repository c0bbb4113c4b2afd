import { requireReady } from '../services/readiness.ts';
import { type Route, route } from './kit/route.ts';

export const healthRoutes: Route[] = [
  route({
    method: 'GET',
    path: '/healthz',
    summary: 'Whether the process answers',
    policy: 'public',
    handle: () => ({ status: 'ok' }),
  }),
  route({
    method: 'GET',
    path: '/readyz',
    summary:
      "Whether the database answers and takes writes, the disk has room, and this process's conductor counts as alive",
    policy: 'public',
    async handle({ app }) {
      await requireReady(app);
      return { status: 'ok' };
    },
  }),
];
