import { timestamp } from '../base/clock.ts';
import type { WriteSession } from './database.ts';
import { sql } from './statement.ts';

export interface Liveness {
  /** `revived`: peers had given it up. `replaced`: a newer process runs under its name. */
  beat(conductor: string): Promise<'alive' | 'revived' | 'replaced'>;
  /** Marks the conductors that have been silent for so long, and returns their names. */
  declareDead(silentMs: number): Promise<string[]>;
}

export function livenessOf(session: WriteSession): Liveness {
  return {
    async beat(conductor) {
      const mine = sql`update conductors set alive = 1, beat_at = ${session.now()}, updated_at = ${timestamp()}
        where uuid = ${conductor}`;
      if ((await session.rows(sql`${mine} and alive = 1 returning id`)).length > 0) return 'alive';
      return (await session.rows(sql`${mine} returning id`)).length > 0 ? 'revived' : 'replaced';
    },
    async declareDead(silentMs) {
      const query = sql`update conductors set alive = 0 where alive = 1 and beat_at < ${session.now()} - ${silentMs}
        returning hostname`;
      return (await session.rows<{ hostname: string }>(query)).map(({ hostname }) => hostname);
    },
  };
}
