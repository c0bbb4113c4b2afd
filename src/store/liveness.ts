import { fromRealMs, steadyNow, timestamp } from '../base/clock.ts';
import { catchUpWithPeers } from './clock.ts';
import type { WriteSession } from './sql/database.ts';
import { sql } from './sql/statement.ts';

export interface Liveness {
  /** `revived`: peers had declared it dead. `replaced`: a newer process runs under its name. */
  beat(conductor: string): Promise<'alive' | 'revived' | 'replaced'>;
  /** Marks the conductors that have been silent for so long in real time, and returns their names. */
  declareDead(silentMs: number): Promise<string[]>;
}

export function livenessOf(session: WriteSession): Liveness {
  return {
    async beat(conductor) {
      await catchUpWithPeers(session);
      const mine = sql`update conductors
        set alive = 1, beat_at = ${session.now()}, steady_at = ${steadyNow()}, updated_at = ${timestamp()}
        where uuid = ${conductor}`;
      if ((await session.rows(sql`${mine} and alive = 1 returning id`)).length > 0) return 'alive';
      return (await session.rows(sql`${mine} returning id`)).length > 0 ? 'revived' : 'replaced';
    },
    async declareDead(silentMs) {
      const query = sql`update conductors set alive = 0 where alive = 1 and coalesce(steady_at, 0) < ${steadyNow() - fromRealMs(silentMs)}
        returning hostname`;
      return (await session.rows<{ hostname: string }>(query)).map(({ hostname }) => hostname);
    },
  };
}
