// Decides when to reconcile a host: after an event about it or its node, when its back-off ends, and periodically.
import { isDeepStrictEqual } from 'node:util';
import { steadyNow } from '../base/clock.ts';
import type { HostRecord } from '../model/host-record.ts';
import type { App } from '../services/app.ts';
import type { JobHandler } from '../store/job-handler.ts';
import { reconciler } from './forecast.ts';
import { createHostPreflight, createPreflightLimiter } from './preflight.ts';
import type { Prospect } from './prospect.ts';
import { isDue, reconcile } from './reconcile.ts';
import { hostPageSize, hostPages, situationsOf } from './situation.ts';

const sweepMs = 60_000;
const sweepWithoutHostsMs = 500;

/** Returns a function that names the hosts that have something to do. */
function dueHosts({ store, settings }: App): () => Promise<string[]> {
  let cursor: string | undefined;
  let sweepAt = 0;

  async function* candidates(): AsyncGenerator<HostRecord[]> {
    if (steadyNow() >= sweepAt) {
      cursor = (await store.hosts.count()) > 0 ? await store.events.end() : undefined;
      sweepAt = steadyNow() + (cursor ? sweepMs : sweepWithoutHostsMs);
      if (cursor) yield* hostPages(store);
    }
    if (!cursor) return;
    const events = await store.events.after(cursor, 10 * hostPageSize);
    if (events.length === 0) return;
    cursor = events.at(-1)?.cursor;
    const named = [...new Set(events.flatMap(({ kind, data }) => (kind === 'host' ? (data.uuid as string) : [])))];
    const moved = [...new Set(events.flatMap(({ node_uuid }) => node_uuid ?? []))];
    yield* store.hosts.scan({ where: { any: [{ uuid: { in: named } }, { node_uuid: { in: moved } }] } });
  }

  return async () => {
    const due: string[] = [];
    try {
      for await (const hosts of candidates())
        for (const [index, situation] of (await situationsOf(store, hosts, settings)).entries())
          if (isDue(hosts[index] as HostRecord, situation)) due.push(situation.host.uuid);
    } catch (error) {
      sweepAt = 0;
      throw error;
    }
    return due;
  };
}

export function hostJob(app: App): JobHandler {
  const limiter = createPreflightLimiter();
  return {
    kind: 'host',
    find: { everyMs: 100, keys: dueHosts(app) },
    async run(uuid, job) {
      const began = steadyNow();
      // A check may download an image. Meanwhile the host may change, and then needs another check.
      for (let prospect: Prospect | undefined = await reconcile(app, uuid); prospect; ) {
        const { basis }: Prospect = prospect;
        const outdated = new AbortController();
        const preflight = createHostPreflight(app, reconciler, AbortSignal.any([job.signal, outdated.signal]), limiter);
        const checking = preflight(prospect);
        let ended = false;
        void Promise.allSettled([checking]).then(() => {
          ended = true;
          job.wake();
        });
        while (!ended && isDeepStrictEqual(prospect?.basis, basis)) {
          await job.wait();
          if (!ended) prospect = await reconcile(app, uuid);
        }
        outdated.abort();
        job.signal.throwIfAborted();
        if (isDeepStrictEqual(prospect?.basis, basis))
          prospect = await reconcile(app, uuid, { basis, checks: await checking });
      }
      const retryAt = (await app.store.hosts.get(uuid))?.progress.error?.retryAt ?? 0;
      return retryAt > began ? retryAt - steadyNow() : undefined;
    },
  };
}
