import { unlessAborted } from '../base/abort.ts';
import { withDeadline } from '../base/clock.ts';
import { fullness } from '../base/disk-space.ts';
import { Refusal } from '../model/errors.ts';
import type { App } from './app.ts';

const notReady = (why: string): Refusal => new Refusal('unavailable', `Not ready. ${why}`, { retryAfterSeconds: 1 });

export async function requireReady(app: App): Promise<void> {
  const problem = app.store.writeProblem();
  if (problem) throw notReady(problem);
  const full = fullness(app.dataDir);
  if (full) throw notReady(`The data folder's disk ${full}. Free some space.`);
  const alive = app.store.conductors.count({ hostname: app.conductor.hostname, alive: true });
  const late = (): Refusal => notReady('The database does not answer.');
  const count = await withDeadline(5000, undefined, late, (signal) => unlessAborted(alive, signal));
  if (count === 0) throw notReady('The conductor is not registered as alive.');
}
