// Tells an up-to-date database from an older copy of it, which must not act on today's machines.
//
// Any one of these shows a copy:
// - The backup mark. Wrought writes one into every backup, and only a restore removes it.
// - On SQLite, a file that is not in WAL mode. `VACUUM INTO` and `.dump` make those; a service never does.
// - On PostgreSQL, rows that were loaded again, as from `pg_dump`.
// - A position that is behind the one noted in the data folder.
//
// A copy of a whole data folder shows none of these, and counts as a move.
import { randomUUID } from 'node:crypto';
import { readFile, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { realNow } from '../base/clock.ts';
import { codeOf } from '../base/text.ts';
import { readMeta, writeMeta } from './meta.ts';
import type { Session } from './sql/database.ts';
import { sql } from './sql/statement.ts';

/** `count` grows with every change of a node and every revoked token. A restore or a move starts a higher `era`. */
export type Position = { era: number; count: number };

export const isBehind = (one: Position, other: Position): boolean =>
  one.era === other.era ? one.count < other.count : one.era < other.era;

export async function positionOf(session: Session): Promise<Position> {
  const [row] = await session.rows<{ era: string | null; count: number }>(sql`select
    (select value from wrought_meta where name = 'era') as era,
    (select coalesce(max(id), 0) from events) + (select count(revoked_at) from tokens) as count`);
  return { era: Number(row?.era ?? 0), count: row?.count ?? 0 };
}

/** Call it after the events were deleted. The era is a timestamp, so it also exceeds any noted only on other hosts. */
export async function beginEra(session: Session, noted?: Position): Promise<void> {
  const { era } = await positionOf(session);
  await writeMeta(session, 'era', String(Math.max(era + 1, (noted?.era ?? 0) + 1, realNow())));
}

/** The same in all copies of a database. Format 1 stored no identity, so the oldest node's UUID is used there. */
async function identityOf(session: Session): Promise<string | undefined> {
  const stored = await readMeta(session, 'identity');
  return stored ?? (await session.rows<{ uuid: string }>(sql`select uuid from nodes order by id limit 1`))[0]?.uuid;
}

const notePath = (dataDir: string, identity: string): string =>
  join(dataDir, `position-${encodeURIComponent(identity)}`);

/** Read this before the database's own position, which may grow meanwhile. */
export async function notedPosition(session: Session, dataDir: string | undefined): Promise<Position | undefined> {
  const identity = await identityOf(session);
  if (!dataDir || !identity) return undefined;
  const text = await readFile(notePath(dataDir, identity), 'utf8').catch((error: unknown) =>
    codeOf(error) === 'ENOENT' ? '' : Promise.reject(error),
  );
  // A power cut can leave the file empty.
  const [, era, count] = /^(\d+) (\d+)\n$/.exec(text) ?? [];
  return era ? { era: Number(era), count: Number(count) } : undefined;
}

export async function notePosition(session: Session, dataDir: string, { era, count }: Position): Promise<void> {
  const path = notePath(dataDir, String(await identityOf(session)));
  const draft = `${path}.${randomUUID()}`;
  try {
    await writeFile(draft, `${era} ${count}\n`);
    await rename(draft, path);
  } finally {
    await rm(draft, { force: true });
  }
}

/** Call it before the first write to an SQLite file: that switches it to WAL mode, which hides that it is a copy. */
export async function markIfCopied(reader: Session): Promise<void> {
  if (await lacksWal(reader)) await writeMeta(reader, 'backup', 'yes');
}

async function lacksWal(session: Session): Promise<boolean> {
  if (session.kind !== 'sqlite') return false;
  return (await session.tuples(sql`pragma journal_mode`))[0]?.[0] !== 'wal';
}

/** PostgreSQL's `xmin` is the transaction that wrote a row. Replication and `pg_upgrade` keep it; a dump doesn't. */
async function wasReloaded(session: Session): Promise<boolean> {
  if (session.kind !== 'postgres') return false;
  const query = sql`select 1 from wrought_meta where name = 'origin' and value <> tableoid::text || ' ' || xmin::text`;
  return (await session.rows(query)).length > 0;
}

export async function isOldCopy(session: Session, noted: Position | undefined): Promise<boolean> {
  if ((await readMeta(session, 'backup')) || (await lacksWal(session)) || (await wasReloaded(session))) return true;
  return noted !== undefined && isBehind(await positionOf(session), noted);
}

export async function isMarkedLive(session: Session): Promise<boolean> {
  return (await readMeta(session, session.kind === 'postgres' ? 'origin' : 'identity')) !== undefined;
}

/** Marks this database as the live one, so that later copies of it can be recognised. */
export async function markLive(session: Session): Promise<void> {
  await writeMeta(session, 'identity', (await identityOf(session)) ?? randomUUID());
  await session.rows(sql`delete from wrought_meta where name in ('backup', 'origin')`);
  if (session.kind !== 'postgres') return;
  await session.rows(sql`insert into wrought_meta (name, value)
    values ('origin', 'wrought_meta'::regclass::oid::text || ' ' || pg_current_xact_id()::xid::text)`);
}
