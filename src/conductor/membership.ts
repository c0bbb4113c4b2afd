// A conductor among its peers: it sends heartbeats, declares silent peers dead, and takes over their nodes.
import { fromRealMs, steadyNow } from '../base/clock.ts';
import type { Environment } from './environment.ts';
import { freeLeases, markBootsCutOff } from './recovery.ts';

/** `alone` is for SQLite, where any conductor that registered earlier must be dead. */
export async function joinCluster({ store, self }: Environment, alone: boolean): Promise<void> {
  const restarted = await store.transaction(async (tx) => {
    await tx.exclusive('conductors');
    const earlier = await tx.conductors.deleteWhere(alone ? {} : { hostname: self.hostname });
    await tx.conductors.insert(self);
    await tx.liveness.beat(self.uuid);
    return earlier > 0;
  });
  await freeLeases(store, await store.leases.abandoned());
  if (restarted) await markBootsCutOff(store);
}

export async function leaveCluster({ store, self }: Environment): Promise<void> {
  await store.transaction((tx) => tx.conductors.updateWhere({ uuid: self.uuid }, { alive: false }));
  await markBootsCutOff(store);
}

export interface Membership {
  beat(): Promise<void>;
  /** Separate from beat(), which hangs when the database does. Returns true if this conductor is cut off. */
  dropWorkIfCutOff(): boolean;
  reap(): Promise<void>;
}

const originOfClock = (): number => steadyNow() / fromRealMs(1) - performance.now();

export function membership(env: Environment, dropWork: () => void, onReplaced: () => void): Membership {
  const { store, self, settings, log } = env;
  const timeoutMs = settings['conductor.heartbeat_timeout'] * 1000;
  let lastBeat = performance.now();
  // Peers could not send heartbeats during an outage either, so wait a full timeout before declaring one dead.
  let steadySince = performance.now();
  let bootsInDoubt = false;
  let clockOrigin = originOfClock();

  return {
    async beat() {
      const began = performance.now();
      const standing = await store
        .urgentTransaction((tx) => tx.liveness.beat(self.uuid))
        .catch((error: unknown) => {
          steadySince = Number.POSITIVE_INFINITY;
          bootsInDoubt = true;
          throw error;
        });
      if (standing !== 'alive') dropWork();
      if (standing === 'replaced') return onReplaced();
      if (standing === 'revived')
        log.warn({}, 'Peers had given this conductor up for dead; it has dropped its work and joined again');
      const now = performance.now();
      steadySince =
        now - lastBeat > timeoutMs / 2 + settings['conductor.heartbeat_interval'] * 1000
          ? now
          : Math.min(steadySince, now);
      lastBeat = began;
    },
    dropWorkIfCutOff() {
      const cutOff = performance.now() - lastBeat > timeoutMs;
      if (cutOff) dropWork();
      return cutOff;
    },
    async reap() {
      const now = performance.now();
      // After our clock jumps ahead to match a peer's, the others seem silent until their clocks jump too.
      if (originOfClock() > clockOrigin + 1000) steadySince = Math.max(steadySince, now);
      clockOrigin = originOfClock();
      const steady = now - steadySince >= timeoutMs && now - lastBeat < timeoutMs / 2;
      const dead = steady ? await store.transaction((tx) => tx.liveness.declareDead(timeoutMs)) : [];
      for (const conductor of dead) log.warn({ conductor }, 'A conductor is dead; its nodes go on elsewhere');
      bootsInDoubt ||= dead.length > 0;
      await freeLeases(store, await store.leases.abandoned());
      if (bootsInDoubt) await markBootsCutOff(store);
      bootsInDoubt = false;
    },
  };
}
