import { withDeadline } from '../base/clock.ts';
import { Refusal } from '../model/errors.ts';
import { type Route, route } from './kit/route.ts';

const notReady = (why: string): Refusal => new Refusal('unavailable', `Not ready: ${why}.`, { retryAfterSeconds: 1 });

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
    summary: "Whether the database answers, and this process's conductor counts as alive",
    policy: 'public',
    async handle({ app }) {
      const alive = app.store.conductors.count({ hostname: app.conductor.hostname, alive: true });
      const late = (): Refusal => notReady('the database does not answer');
      const count = await withDeadline(5000, undefined, late, (signal) =>
        Promise.race([alive, new Promise<never>((_, reject) => signal.addEventListener('abort', reject))]),
      );
      if (count === 0) throw notReady('the conductor is not registered as alive');
      return { status: 'ok' };
    },
  }),
];
