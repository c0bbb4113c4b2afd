// Checks every database before it is used.
//
// Guarantee: a backup or an old copy is quarantined first, in one transaction.
import type { Logger } from '../base/log.ts';
import {
  isBehind,
  isMarkedLive,
  isOldCopy,
  markLive,
  notedPosition,
  notePosition,
  type Position,
  positionOf,
} from './lineage.ts';
import { describeQuarantine, quarantine } from './quarantine.ts';
import type { Database } from './sql/database.ts';

/** Returns the open store's `keepPosition` function. */
export async function admitDatabase(
  database: Database,
  dataDir: string | undefined,
  log: Pick<Logger, 'warn'>,
): Promise<() => Promise<void>> {
  const { reader, label } = database;

  async function check(known: Position | undefined): Promise<void> {
    if (!(await isOldCopy(reader, known)) && (await isMarkedLive(reader))) return;
    const quarantined = await database.transaction(async (session) => {
      await session.exclusive('admit');
      if (await isOldCopy(session, known)) return quarantine(session, known);
      await markLive(session);
      return undefined;
    });
    if (quarantined)
      log.warn({}, [`${label} is a backup or an old copy.`, ...describeQuarantine(quarantined)].join(' '));
  }

  let noted = await notedPosition(reader, dataDir);
  let highest = noted;
  await check(noted);
  return async () => {
    const now = await positionOf(reader);
    // The database can go back in time while the service runs, as when a standby without the last commits takes over.
    if (highest && isBehind(now, highest)) return check(highest);
    highest = now;
    if (!dataDir || (noted && !isBehind(noted, now))) return;
    await notePosition(reader, dataDir, now);
    noted = now;
  };
}
