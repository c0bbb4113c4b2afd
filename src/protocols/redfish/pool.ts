// The open sessions: one for each BMC and account, however many owners and calls use it.
import { createHash } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { unlessAborted } from '../../base/abort.ts';
import { realTimeout, withDeadline } from '../../base/clock.ts';
import { type CallContext, createRedfishClient, type RetryLimits } from './client.ts';
import { createSession, type RedfishEndpoint, type RedfishSession, type SignInRecord } from './session.ts';
import { type Machine, openMachine } from './system.ts';
import { createTransport, type TransportOptions } from './transport.ts';

export interface Target extends RedfishEndpoint {
  /** The system's path or id; left out where the BMC has only one server. */
  system?: string;
}

export interface RedfishPool {
  /** An owner holds one session. When it comes with another address or account, it lets go of the old one. */
  use<T>(owner: string, target: Target, call: CallContext, work: (machine: Machine) => Promise<T>): Promise<T>;
  release(owner: string): Promise<void>;
  close(): Promise<void>;
}

interface Entry {
  key: string;
  origin: string;
  session: RedfishSession;
  owners: Set<string>;
  calls: number;
  /** The path found for each `Target.system`. */
  systems: Map<string, string>;
  idle: NodeJS.Timeout;
}

const logOutMs = 3000;
const idleSessionMs = 15 * 60_000;

const mostRecords = 50_000;

export interface PoolOptions extends TransportOptions, RetryLimits {
  /** Shared by the pools of one service. */
  signIns: Map<string, SignInRecord>;
}

export function createRedfishPool(options: PoolOptions): RedfishPool {
  const entries = new Map<string, Entry>();
  const held = new Map<string, Entry>();
  const loggingOut = new Set<Promise<void>>();

  function recordOf(key: string): SignInRecord {
    const { signIns } = options;
    const digest = createHash('sha256').update(key).digest('base64');
    const record = signIns.get(digest) ?? {};
    if (signIns.size >= mostRecords) signIns.clear();
    signIns.set(digest, record);
    return record;
  }

  function open(key: string, endpoint: RedfishEndpoint): Entry {
    const { origin } = endpoint;
    const transport = createTransport(endpoint, options);
    const session = createSession(endpoint, transport, recordOf(key));
    const idle = realTimeout(() => (entry.calls > 0 ? idle.refresh() : void end(entry)), idleSessionMs).unref();
    const entry: Entry = { key, origin, session, owners: new Set(), calls: 0, systems: new Map(), idle };
    entries.set(key, entry);
    return entry;
  }

  async function end(entry: Entry): Promise<void> {
    if (entries.get(entry.key) !== entry) return;
    entries.delete(entry.key);
    clearTimeout(entry.idle);
    for (const owner of entry.owners) held.delete(owner);
    const late = (): Error => new Error('The logout took too long.');
    const done = withDeadline(logOutMs, undefined, late, (signal) => entry.session.logOut(signal));
    loggingOut.add(done);
    await done;
    loggingOut.delete(done);
  }

  async function endIfUnused(entry: Entry): Promise<void> {
    if (entry.owners.size === 0 && entry.calls === 0) await end(entry);
  }

  async function release(owner: string): Promise<void> {
    const entry = held.get(owner);
    if (!entry) return;
    held.delete(owner);
    entry.owners.delete(owner);
    await endIfUnused(entry);
  }

  return {
    async use(owner, { system, ...endpoint }, call, work) {
      call.signal.throwIfAborted();
      // Every queued request listens to the signal, so turn off Node's leak warning.
      setMaxListeners(0, call.signal);
      const key = JSON.stringify(endpoint);
      const previous = held.get(owner);
      const released = previous && previous.key !== key ? release(owner) : undefined;
      const entry = entries.get(key) ?? open(key, endpoint);
      held.set(owner, entry);
      entry.owners.add(owner);
      entry.calls++;
      try {
        // Wait for the old session to close, as it may hold this BMC's last slot. One on another BMC doesn't matter.
        if (released && previous?.origin === entry.origin) await unlessAborted(released, call.signal);
        const client = createRedfishClient(entry.origin, entry.session, options, call);
        return await work(await openMachine(client, system, entry.systems));
      } finally {
        entry.calls--;
        if (entries.get(key) === entry) entry.idle.refresh();
        void endIfUnused(entry);
      }
    },
    release,
    async close() {
      await Promise.all([...loggingOut, ...[...entries.values()].map(end)]);
    },
  };
}
