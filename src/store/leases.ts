// Who may move a node. A wake-up sets due_at; a claim takes it and raises the epoch; every write of the holder
// checks that epoch first. So one conductor at a time moves a node, and one that was given up for dead writes nothing.
import { sql } from 'kysely';
import type { Node } from '../model/node.ts';
import type { Reach } from '../model/placement.ts';
import type { Session, WriteSession } from './database.ts';
import { LeaseLost } from './errors.ts';
import { condition, type Where } from './filter.ts';

export interface Lease {
  node: string;
  epoch: number;
}

/** One run of a conductor: `uuid` is new at every start. */
export interface Holder extends Reach {
  uuid: string;
  hostname: string;
}

export interface LeaseReader {
  /** Throws LeaseLost unless the lease still stands. */
  check(lease: Lease): Promise<void>;
  /** Unheld nodes whose wake-up is more than `lateMs` overdue. */
  overdue(reach: Reach, lateMs: number): Promise<string[]>;
  heldBy(holder: string): Promise<Lease[]>;
  /** Leases whose holder is not a live conductor. */
  abandoned(): Promise<Lease[]>;
}

export interface LeaseWriter extends LeaseReader {
  wake(node: string): Promise<void>;
  /** undefined for a duplicate wake-up, or a node that is held or out of reach. */
  claim(node: string, holder: Holder): Promise<Lease | undefined>;
  /** `wakeInMs` is the node's next timer. A wake-up that came while it was held comes first. False if it was lost already. */
  release(lease: Lease, wakeInMs: number | null): Promise<boolean>;
}

export function withinReach({ conductor_group, shards, drivers }: Reach): Where<Node> {
  return { conductor_group, driver: { in: drivers }, shard: shards ? { in: shards } : undefined };
}

// A timer may fire a little before the database's clock agrees.
const earlyMs = 50;

export function leaseReader(session: Session, locking = false): LeaseReader {
  const { db } = session;
  const leases = () => db.selectFrom('nodes').select(['uuid as node', 'epoch']);
  return {
    async check({ node, epoch }) {
      const query = leases().where('uuid', '=', node).where('epoch', '=', epoch).where('holder', 'is not', null);
      const rows = await session.rows(locking && session.kind === 'postgres' ? query.forNoKeyUpdate() : query);
      if (rows.length === 0) throw new LeaseLost(node);
    },
    async overdue(reach, lateMs) {
      const query = leases().where('due_at', '<', sql`${session.now()} - ${lateMs}`).where('holder', 'is', null);
      return (await session.rows<Lease>(query.where(condition(withinReach(reach))).orderBy('due_at'))).map(
        ({ node }) => node,
      );
    },
    heldBy: (holder) => session.rows(leases().where('holder', '=', holder)),
    abandoned: () =>
      session.rows(
        leases()
          .where('holder', 'is not', null)
          .where('holder', 'not in', db.selectFrom('conductors').select('uuid').where('alive', '=', 1)),
      ),
  };
}

export function leaseWriter(session: WriteSession): LeaseWriter {
  const nodeRow = (node: string) => session.db.updateTable('nodes').where('uuid', '=', node);
  return {
    ...leaseReader(session, true),
    async wake(node) {
      const [row] = await session.rows<{ conductor_group: string }>(
        nodeRow(node).set({ due_at: session.now() }).returning('conductor_group'),
      );
      if (row) await session.scheduleWakeup(node, row.conductor_group, 0);
    },
    async claim(node, holder) {
      const query = nodeRow(node)
        .set({ holder: holder.uuid, reservation: holder.hostname, epoch: sql`epoch + 1`, due_at: null })
        .where('holder', 'is', null)
        .where('due_at', '<=', sql`${session.now()} + ${earlyMs}`)
        .where(condition(withinReach(holder)));
      return (await session.rows<Lease>(query.returning(['uuid as node', 'epoch'])))[0];
    },
    async release({ node, epoch }, wakeInMs) {
      const timer = wakeInMs === null ? null : sql`${session.now()} + ${Math.ceil(wakeInMs)}`;
      const query = nodeRow(node)
        .set({ holder: null, reservation: null, due_at: sql`coalesce(due_at, ${timer})` })
        .where('epoch', '=', epoch)
        .where('holder', 'is not', null)
        .returning(['conductor_group', sql`due_at - ${session.now()}`.as('delay')]);
      const [row] = await session.rows<{ conductor_group: string; delay: number | null }>(query);
      if (row && row.delay !== null) await session.scheduleWakeup(node, row.conductor_group, Math.max(0, row.delay));
      return row !== undefined;
    },
  };
}
