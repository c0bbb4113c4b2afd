// Keeps the whole fleet in memory, from one listing and the event stream, and refetches queries that events make stale.
import type { QueryClient, QueryFilters } from '@tanstack/react-query';
import { createContext, use, useSyncExternalStore } from 'react';
import type { Client, FleetNode, StreamEvent } from '../../client/index.ts';
import { delay } from '../../client/pause.ts';
import type { NodeSummary } from '../../model/event.ts';

interface Snapshot {
  /** By UUID; null until the first listing. A row that has not changed stays the same object. */
  nodes: ReadonlyMap<string, FleetNode> | null;
  lost: boolean;
}

interface Live {
  subscribe(this: void, listener: () => void): () => void;
  snapshot(): Snapshot;
}

const paintMs = 200;
const retryMs = 2000;
const longestReplayMs = 60_000;
/** More changed nodes than this are fetched with a whole listing. */
const mostByName = 100;

function untilHidden(hidden: boolean): Promise<void> {
  return new Promise((resolve) => {
    const look = (): void =>
      document.hidden === hidden ? resolve() : document.addEventListener('visibilitychange', look, { once: true });
    look();
  });
}

/** Throttles `work`: one run at a time, with a pause that grows with how long the run took. */
function throttled(restMs: number, work: () => Promise<unknown>): () => void {
  let [wanted, running] = [false, false];
  async function run(): Promise<void> {
    for (running = true; wanted; ) {
      wanted = false;
      const began = performance.now();
      await work().catch(() => {});
      await delay(Math.max(restMs, Math.min(5000, 2 * (performance.now() - began))));
    }
    running = false;
  }
  return () => {
    wanted = true;
    if (!running) void run();
  };
}

export function followFleet(client: Client, queries: QueryClient, signal: AbortSignal): Live {
  const listeners = new Set<() => void>();
  let snapshot: Snapshot = { nodes: null, lost: false };
  let rows = new Map<string, FleetNode>();
  /** Each node's newest event, which wins over a listing that was under way when it came. Null means deleted. */
  const summaries = new Map<string, NodeSummary | null>();
  const incomplete = new Set<string>();
  const outdated = new Set<string>();

  function publish(change: Partial<Snapshot>): void {
    snapshot = { ...snapshot, ...change };
    for (const listener of listeners) listener();
  }
  const paint = throttled(paintMs, async () => publish({ nodes: new Map(rows) }));

  /** A request under way may have read the old state, so wait for it and then refetch. */
  async function renew(filters: QueryFilters): Promise<void> {
    if (queries.isFetching(filters) > 0) await queries.invalidateQueries(filters, { cancelRefetch: false });
    await queries.invalidateQueries(filters);
  }
  /** A query's key starts with its node's UUID, with `actions`, or with `fleet` if any node can affect it. */
  const renewOutdated = throttled(paintMs, () => {
    const heads = new Set(outdated);
    outdated.clear();
    return renew({ predicate: ({ queryKey }) => heads.has(String(queryKey[0])) });
  });
  const renewFleetWide = throttled(1000, () => renew({ queryKey: ['fleet'] }));

  // Events leave out labels, traits and the like, so a new row must be fetched.
  const complete: () => void = throttled(500, async () => {
    // Wait briefly: a deletion in the same burst of events removes its node from the list.
    await delay(paintMs);
    const nodes = [...incomplete];
    incomplete.clear();
    if (nodes.length === 0) return;
    const whole = (): ReturnType<typeof client.nodes.list> => client.nodes.list({}, { signal });
    try {
      // One of them may be gone by now, which fails a listing by name.
      const listing = await (nodes.length > mostByName
        ? whole()
        : client.nodes.list({ nodes }, { signal }).catch(whole));
      for (const row of listing.nodes)
        if (summaries.get(row.uuid) !== null) rows.set(row.uuid, { ...row, ...summaries.get(row.uuid) });
      paint();
    } catch {
      for (const uuid of nodes) incomplete.add(uuid);
      if (!signal.aborted) setTimeout(complete, retryMs);
    }
  });

  function take(event: StreamEvent): void {
    if (event.kind === 'node') {
      const { uuid, target_provision_state: atWork } = event.data;
      const row = rows.get(uuid);
      summaries.set(uuid, event.data);
      if (row) rows.set(uuid, { ...row, ...event.data });
      const progressed = row?.provision_state !== event.data.provision_state || row.activity !== event.data.activity;
      if (!row || !atWork || !progressed) incomplete.add(uuid);
    } else if (event.kind === 'node-deleted') {
      summaries.set(event.data.uuid, null);
      rows.delete(event.data.uuid);
      incomplete.delete(event.data.uuid);
    }
    if (event.kind.startsWith('node')) for (const follow of [paint, complete, renewFleetWide]) follow();
    if (event.kind.startsWith('action')) outdated.add('actions');
    else if ('node_uuid' in event && event.node_uuid) outdated.add(event.node_uuid);
    renewOutdated();
  }

  /** Returns the cursor to resume from once the tab is hidden, or undefined if events were missed. */
  async function listen(after: string): Promise<string | undefined> {
    const hidden = new AbortController();
    void untilHidden(true).then(() => hidden.abort());
    let place = after;
    for await (const event of client.events.follow({ after, signal: AbortSignal.any([signal, hidden.signal]) })) {
      place = event.cursor ?? place;
      if (event.kind === 'offline' || event.kind === 'reset') publish({ lost: true });
      else if (event.kind !== 'ready') take(event);
      else if (snapshot.lost) {
        publish({ lost: false });
        void queries.invalidateQueries();
      }
      if (event.kind === 'reset') return undefined;
    }
    return place;
  }

  /**
   * A browser allows six connections per site, so a hidden tab gives its own up. Returns when the fleet must be listed
   * again.
   */
  async function follow(): Promise<void> {
    const { nodes, cursor } = await client.nodes.list({}, { signal });
    rows = new Map(nodes.map((row) => [row.uuid, row]));
    summaries.clear();
    paint();
    for (let place: string | undefined = cursor; place !== undefined && !signal.aborted; place = await listen(place)) {
      const since = Date.now();
      await untilHidden(false);
      if (Date.now() - since > longestReplayMs) return;
    }
  }

  async function keepFollowing(): Promise<void> {
    while (!signal.aborted)
      await follow().catch(() => {
        publish({ lost: true });
        return delay(retryMs);
      });
  }
  void keepFollowing();

  return {
    snapshot: () => snapshot,
    subscribe(listener) {
      listeners.add(listener);
      return () => listeners.delete(listener);
    },
  };
}

export const LiveContext = createContext<Live | null>(null);

function useLive<T>(pick: (snapshot: Snapshot) => T): T {
  const live = use(LiveContext);
  if (!live) throw new Error('The fleet is not being followed.');
  return useSyncExternalStore(live.subscribe, () => pick(live.snapshot()));
}

export const useFleet = (): Snapshot['nodes'] => useLive(({ nodes }) => nodes);

export const useConnectionLost = (): boolean => useLive(({ lost }) => lost);

export const useFleetNode = (uuid: string | null): FleetNode | undefined =>
  useLive(({ nodes }) => nodes?.get(uuid ?? ''));
