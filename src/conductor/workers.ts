// The nodes that this process is working on.
import { createLimiter } from '../base/limiter.ts';
import { messageOf } from '../base/text.ts';
import { findStep, isAbortable } from '../steps/catalogue.ts';
import { LeaseLost, StoreUnavailable } from '../store/sql/errors.ts';
import { advance, type Run } from './advance.ts';
import type { Environment } from './environment.ts';
import { callNextInLine } from './fleet-limits.ts';
import { freeLeases } from './recovery.ts';
import { Interrupted } from './run-step.ts';
import { mustStop } from './turn.ts';
import { showInLine } from './worker-queue.ts';

export interface Workers {
  deliver: (node: string) => void;
  /** Interrupts the steps whose operation was aborted or replaced, wherever that request arrived. */
  noticeAborts(): Promise<void>;
  /** Shows a waiting message on nodes that have queued long for a worker, and runs aborted ones without a worker. */
  attendLine(): Promise<void>;
  /** Frees leases that this conductor holds with nothing running, as after a failed write. */
  recoverOrphans(): Promise<void>;
  /** Stops all steps, because other conductors may have taken their nodes. */
  dropAll(): void;
  /** Releases every node; a step that must not be interrupted is finished first. */
  handOver(): Promise<void>;
  counts(): { running: number; queued: number };
}

interface Entry extends Run {
  /** A wake-up came while it ran. */
  again: boolean;
  /** Set while the node waits for a worker. `skip` lets it run without one. */
  inLine: { since: number; shown: boolean; skip: AbortController } | null;
  ended?: Promise<void>;
}

// Shorter waits are not shown, so that a burst of quick steps isn't slowed by a write for each node.
const noticeableWaitMs = 3000;

export function createWorkers(env: Environment): Workers {
  const { store, settings, log } = env;
  const pool = createLimiter(settings['conductor.workers_pool_size']);
  const entries = new Map<string, Entry>();
  let stopping = false;
  let calling = false;

  function complain(node: string, error: unknown): void {
    const expected = error instanceof LeaseLost || error instanceof StoreUnavailable;
    log[expected ? 'warn' : 'error'](expected ? { node } : { node, err: error }, messageOf(error));
  }

  async function noticeAbortsOf(candidates: Iterable<Entry>): Promise<void> {
    const running = new Map(
      [...candidates].flatMap(({ current }) => (current ? [[current.turn.operation.uuid, current]] : [])),
    );
    if (running.size === 0) return;
    const where = {
      uuid: { in: [...running.keys()] },
      any: [{ abort_requested: true }, { status: { not: 'running' as const } }],
    };
    for (const operation of await store.operations.list({ where })) {
      const current = running.get(operation.uuid);
      if (current && mustStop({ ...current.turn, operation }))
        current.controller.abort(new Interrupted('The operation was aborted.'));
    }
  }

  async function work(node: string, entry: Entry): Promise<void> {
    try {
      const begin = async (stepAside = entry.stepAside): Promise<boolean> => {
        entry.stepAside = stepAside;
        entry.again = false;
        entry.inLine = null;
        return !stopping && advance(env, node, entry);
      };
      const hadSlot = await pool
        .run(begin, entry.inLine?.skip.signal)
        .catch((error: unknown) => (entry.inLine ? begin() : Promise.reject(error)));
      if (hadSlot && !calling && !stopping) {
        calling = true;
        await callNextInLine(store, settings).finally(() => (calling = false));
      }
    } catch (error) {
      complain(node, error);
    }
    entries.delete(node);
    if (entry.again) deliver(node);
  }

  function deliver(node: string): void {
    const known = entries.get(node);
    if (known) {
      known.again = true;
      noticeAbortsOf([known]).catch((error: unknown) => complain(node, error));
    } else if (!stopping) {
      const inLine = { since: performance.now(), shown: false, skip: new AbortController() };
      const entry: Entry = { current: null, handOver: false, stepAside: () => {}, again: false, inLine };
      entries.set(node, entry);
      entry.ended = work(node, entry);
    }
  }

  return {
    deliver,
    noticeAborts: () => noticeAbortsOf(entries.values()),
    async attendLine() {
      if (pool.waiting === 0) return;
      const aborted = await store.operations.list({
        where: { finished_at: null, abort_requested: true },
        columns: ['node_uuid'],
      });
      for (const { node_uuid } of aborted) entries.get(node_uuid)?.inLine?.skip.abort();
      const shown = [...entries].flatMap(([node, entry]) => {
        if (!entry.inLine || entry.inLine.shown || performance.now() - entry.inLine.since < noticeableWaitMs) return [];
        entry.inLine.shown = true;
        return showInLine(store, node, () => entry.inLine !== null);
      });
      await Promise.all(shown);
    },
    async recoverOrphans() {
      // A lease that has ended properly since this was read is not released twice, so no crash is counted for it.
      const held = await store.leases.heldBy(env.self.uuid);
      await freeLeases(
        store,
        held.filter(({ node }) => !entries.has(node)),
        'outage',
      );
    },
    dropAll() {
      for (const [node, { current }] of entries) current?.controller.abort(new LeaseLost(node));
    },
    async handOver() {
      stopping = true;
      for (const entry of entries.values()) {
        entry.handOver = true;
        if (!entry.current) continue;
        const { node, step } = entry.current.turn;
        if (isAbortable(node, step) && findStep(node, step)?.afterCrash === 'rerun')
          entry.current.controller.abort(new Interrupted('The service is stopping.'));
      }
      await Promise.all([...entries.values()].flatMap(({ ended }) => ended ?? []));
    },
    counts: () => ({ running: entries.size - pool.waiting, queued: pool.waiting }),
  };
}
