import { sql } from 'kysely';
import { timestamp } from '../base/clock.ts';
import type { WriteSession } from './database.ts';

export interface Liveness {
  /** `revived`: peers had given it up. `replaced`: a newer process runs under its name. */
  beat(conductor: string): Promise<'alive' | 'revived' | 'replaced'>;
  /** Marks the conductors that have been silent for so long, and returns their names. */
  declareDead(silentMs: number): Promise<string[]>;
}

export function livenessOf(session: WriteSession): Liveness {
  const conductors = () => session.db.updateTable('conductors');
  return {
    async beat(conductor) {
      const mine = conductors()
        .set({ alive: 1, beat_at: session.now(), updated_at: timestamp() })
        .where('uuid', '=', conductor)
        .returning('id');
      if ((await session.rows(mine.where('alive', '=', 1))).length > 0) return 'alive';
      return (await session.rows(mine)).length > 0 ? 'revived' : 'replaced';
    },
    async declareDead(silentMs) {
      const query = conductors()
        .set({ alive: 0 })
        .where('alive', '=', 1)
        .where('beat_at', '<', sql`${session.now()} - ${silentMs}`);
      return (await session.rows<{ hostname: string }>(query.returning('hostname'))).map(({ hostname }) => hostname);
    },
  };
}
