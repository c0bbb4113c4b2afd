// Leases decide which conductor may work on a node. A wake-up sets due_at. A claim clears it and raises the epoch, and
// every write by the holder checks that epoch first.
//
// Guarantees:
// - One conductor at a time works on a node.
// - A conductor that has lost its lease, say by being declared dead, stores nothing more for that node.
import { fromRealMs, steadyNow } from '../base/clock.ts';
import type { Node } from '../model/node.ts';
import type { Reach } from '../model/placement.ts';
import { condition, type Where } from './filter.ts';
import type { Session, WriteSession } from './sql/database.ts';
import { LeaseLost } from './sql/errors.ts';
import { nothing, sql } from './sql/statement.ts';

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
  /** Throws LeaseLost unless the lease is still held. */
  check(lease: Lease): Promise<void>;
  /** Unheld nodes whose wake-up is more than `lateMs` overdue. */
  overdue(reach: Reach, lateMs: number): Promise<string[]>;
  heldBy(holder: string): Promise<Lease[]>;
  /** Leases whose holder is not a live conductor. */
  abandoned(): Promise<Lease[]>;
}

export interface LeaseWriter extends LeaseReader {
  wake(node: string): Promise<void>;
  /** undefined for a duplicate wake-up, or a node that is leased already or that this conductor doesn't serve. */
  claim(node: string, holder: Holder): Promise<Lease | undefined>;
  /** `wakeInMs` sets the node's next timer, unless a wake-up came during the lease. False if the lease was lost. */
  release(lease: Lease, wakeInMs: number | null): Promise<boolean>;
}

export function withinReach({ conductor_group, shards, drivers }: Reach): Where<Node> {
  return { conductor_group, driver: { in: drivers }, shard: shards ? { in: shards } : undefined };
}

/** What is due by this time may run: a timer may fire a little early, and a peer's clock may be a little ahead. */
export const dueBy = (): number => steadyNow() + 50 + fromRealMs(2);

const leases = sql`select uuid as node, epoch from nodes`;

export function leaseReader(session: Session, rowLock = nothing): LeaseReader {
  return {
    async check({ node, epoch }) {
      const query = sql`select 1 from nodes where uuid = ${node} and epoch = ${epoch} and holder is not null ${rowLock}`;
      if ((await session.tuples(query)).length === 0) throw new LeaseLost(node);
    },
    async overdue(reach, lateMs) {
      const query = sql`${leases} where due_at < ${steadyNow() - lateMs} and holder is null
        and ${condition(withinReach(reach))} order by due_at`;
      return (await session.rows<Lease>(query)).map(({ node }) => node);
    },
    heldBy: (holder) => session.rows(sql`${leases} where holder = ${holder}`),
    abandoned: () =>
      session.rows(
        sql`${leases} where holder is not null and holder not in (select uuid from conductors where alive = 1)`,
      ),
  };
}

export function leaseWriter(session: WriteSession): LeaseWriter {
  return {
    ...leaseReader(session, session.rowLock),
    async wake(node) {
      const [row] = await session.rows<{ conductor_group: string }>(
        sql`update nodes set due_at = ${steadyNow()} where uuid = ${node} returning conductor_group`,
      );
      if (row) await session.scheduleWakeup(node, row.conductor_group, 0);
    },
    async claim(node, holder) {
      const query = sql`update nodes
        set holder = ${holder.uuid}, reservation = ${holder.hostname}, epoch = epoch + 1, due_at = null
        where uuid = ${node} and holder is null and due_at <= ${dueBy()}
        and ${condition(withinReach(holder))} returning uuid as node, epoch`;
      return (await session.rows<Lease>(query))[0];
    },
    async release({ node, epoch }, wakeInMs) {
      const timer = wakeInMs === null ? null : steadyNow() + Math.ceil(wakeInMs);
      const query = sql`update nodes set holder = null, reservation = null, due_at = coalesce(due_at, ${timer})
        where uuid = ${node} and epoch = ${epoch} and holder is not null
        returning conductor_group, due_at - ${steadyNow()} as delay`;
      const [row] = await session.rows<{ conductor_group: string; delay: number | null }>(query);
      if (row && row.delay !== null) await session.scheduleWakeup(node, row.conductor_group, Math.max(0, row.delay));
      return row !== undefined;
    },
  };
}
