import { setMaxListeners } from 'node:events';
import { pause, waitAtMost } from '../base/clock.ts';
import { repeat } from '../base/repeat.ts';
import { messageOf } from '../base/text.ts';
import type { JobHandler } from '../store/job-handler.ts';
import type { Environment } from './environment.ts';
import { callNextInLine } from './fleet-limits.ts';
import { createJobs } from './jobs.ts';
import { joinCluster, leaveCluster, membership } from './membership.ts';
import { type ForcePower, powerSync } from './power-sync.ts';
import { retentionJob } from './retention.ts';
import { createWorkers, type Workers } from './workers.ts';

export interface ConductorOptions {
  /** No other conductor can use this database. */
  alone: boolean;
  forcePower: ForcePower;
  handlers: readonly JobHandler[];
  /** Another process has started under this conductor's name. */
  onReplaced: () => void;
}

export interface RunningConductor {
  counts: Workers['counts'];
  /** Hands its nodes and jobs over to other conductors, and signs off. */
  stop(): Promise<void>;
}

// The sweep delivers wake-ups that the queue missed: after a crash or outage, or when one went to a conductor that
// serves other shards.
const sweepSeconds = 0.5;

export async function startConductor(env: Environment, options: ConductorOptions): Promise<RunningConductor> {
  const { store, settings, self, log } = env;
  if (
    settings['conductor.heartbeat_interval'] <= 0 ||
    settings['conductor.heartbeat_timeout'] < 3 * settings['conductor.heartbeat_interval']
  ) {
    throw new Error(
      'conductor.heartbeat_timeout must be at least three times conductor.heartbeat_interval, and that above 0.',
    );
  }
  const workers = createWorkers(env);
  const handlers = [...options.handlers, retentionJob(store, settings)];
  const jobs = createJobs(env, handlers);
  // Start delivery before joining: on PostgreSQL that installs the queue to which every wake-up is written.
  let joined = false;
  const stopDelivery = await store.deliverWakeups(
    self.conductor_group,
    (name) => joined && (name.includes(':') ? jobs : workers).deliver(name),
  );
  await joinCluster(env, options.alone).catch(async (error: unknown) => {
    await stopDelivery();
    throw error;
  });
  joined = true;

  const dropWork = (): void => [workers, jobs].forEach((each) => each.dropAll());
  const peers = membership(env, dropWork, options.onReplaced);
  const chores = new AbortController();
  const beating = new AbortController();
  setMaxListeners(0, chores.signal);
  async function every(seconds: number, task: string, work: () => Promise<void>, { signal } = chores): Promise<void> {
    if (seconds > 0) await repeat(seconds * 1000, signal, (error) => log.warn({ task }, messageOf(error)), work);
  }

  const interval = settings['conductor.heartbeat_interval'];
  const beats = every(interval, 'heartbeat', () => peers.beat(), beating);
  const loops = [
    every(sweepSeconds, 'sweep', async () => {
      for (const node of await store.leases.overdue(self, 250)) workers.deliver(node);
      await workers.noticeAborts();
      await jobs.sweep();
    }),
    every(interval / 2, 'recovery', async () => {
      if (!options.alone) await peers.reap();
      await workers.recoverOrphans();
      await callNextInLine(store, settings);
    }),
    every(1, 'waiting nodes', () => workers.attendLine()),
    every(options.alone ? 0 : interval / 2, 'watchdog', async () => void peers.dropWorkIfCutOff()),
    every(
      settings['conductor.sync_power_state_interval'],
      'power sync',
      powerSync(env, options.forcePower, chores.signal),
    ),
    ...handlers.map(({ kind, find }) =>
      every((find?.everyMs ?? 0) / 1000, kind, async () => {
        for (const key of (await find?.keys()) ?? []) jobs.deliver(`${kind}:${key}`, true);
      }),
    ),
  ];

  async function signOff(): Promise<void> {
    chores.abort();
    // Delivery stops first, so that the wake-ups of the released nodes go to a peer.
    await stopDelivery();
    await Promise.all([workers.handOver(), waitAtMost(1000, jobs.handOver())]);
    beating.abort();
    await Promise.all([beats, ...loops]);
    await leaveCluster(env).catch((error: unknown) => log.warn({}, `Could not sign off: ${messageOf(error)}`));
  }

  return {
    counts: () => workers.counts(),
    async stop() {
      const signedOff = signOff().then(() => true);
      while (!(await Promise.race([signedOff, pause(100)]))) {
        // Without the database nothing can be handed over, and peers take the nodes as after a crash.
        if (options.alone || !peers.dropWorkIfCutOff()) continue;
        beating.abort();
        return log.warn({}, 'Could not sign off: the database does not answer');
      }
    },
  };
}
