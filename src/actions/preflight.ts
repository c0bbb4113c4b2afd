// Before an action replaces a tenant's system, the BMC and the new image are checked. That may take minutes, so it runs
// in the background, outside any transaction. After a restart it simply runs again.
import { createLimiter } from '../base/limiter.ts';
import { messageOf } from '../base/text.ts';
import type { Caller } from '../model/caller.ts';
import type { App } from '../services/app.ts';
import type { HeldJob } from '../store/job-handler.ts';
import { createChecker, type PlannedWork } from './plan-checks.ts';
import type { Course } from './plan-node.ts';

const nodesAtOnce = 32;

/** For one action. Keys are the UUIDs of its results. */
export interface Preflight {
  start(key: string, work: PlannedWork): void;
  /** The messages of the checks that failed; undefined until start() is called. */
  failures(key: string): string[] | 'running' | undefined;
}

export const needsPreflight = ({ plan }: Course): boolean =>
  plan.destroys_tenant_data && plan.steps.some(({ phase }) => phase === 'deploy');

export function createPreflight(app: App, caller: Caller, { signal, wake }: HeldJob): Preflight {
  const [check, limiter] = [createChecker(app, caller, signal), createLimiter(nodesAtOnce)];
  const found = new Map<string, string[] | 'running'>();
  return {
    start(key, work) {
      found.set(key, 'running');
      void limiter
        .run(() => check(work), signal)
        .then((checks) => checks.filter(({ ok }) => !ok).map(({ message }) => message))
        .catch((error: unknown) => [messageOf(error)])
        .then((failures) => {
          if (signal.aborted) return;
          found.set(key, failures);
          wake();
        });
    },
    failures: (key) => found.get(key),
  };
}
