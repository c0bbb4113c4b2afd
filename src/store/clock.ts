// Keeps the steady clock (base/clock.ts) the same for every process on one database, and across restarts. Processes
// share it through heartbeats: each stores a steady time beside the database's wall time.
//
// Guarantees:
// - The clock continues from the last heartbeat, even if a wall clock was changed meanwhile.
// - Downtime counts as a minute at most, since it can't be told from a change of the wall clock.
// - In a cluster all conductors follow the one that is furthest ahead, so no clock goes back.
import { fromRealMs, setSteadyClock, steadyNow } from '../base/clock.ts';
import type { Session } from './sql/database.ts';
import { sql } from './sql/statement.ts';

const longestDowntimeMs = 60_000;
// A live conductor's heartbeat that seems older than this is late, or the database's clock has jumped.
const freshMs = 3000;

async function lastBeat(session: Session): Promise<{ steady_at: number; age: number } | undefined> {
  const query = sql`select steady_at, ${session.now()} - beat_at as age from conductors
    where steady_at is not null order by steady_at desc limit 1`;
  return (await session.rows<{ steady_at: number; age: number }>(query))[0];
}

/** For a process that has just opened the database. */
export async function resumeClock(session: Session): Promise<void> {
  const beat = await lastBeat(session);
  if (beat) setSteadyClock(beat.steady_at + fromRealMs(Math.min(Math.max(0, beat.age), longestDowntimeMs)));
}

export async function catchUpWithPeers(session: Session): Promise<void> {
  const beat = await lastBeat(session);
  const theirs = beat ? beat.steady_at + (beat.age > 0 && beat.age < freshMs ? fromRealMs(beat.age) : 0) : 0;
  // Times are whole milliseconds, and rounding errors must not push the clock forward.
  if (theirs > steadyNow() + fromRealMs(5)) setSteadyClock(theirs);
}
