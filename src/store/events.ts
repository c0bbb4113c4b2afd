// The event log.
//
// Guarantees:
// - An event is written in the same transaction as its change.
// - A reader that follows the cursors gets every event exactly once.
//
// On PostgreSQL ids are not committed in order, so events are read in order of their transactions, and only up to the
// oldest transaction that is still open.
import { timestamp } from '../base/clock.ts';
import type { JsonObject } from '../base/json.ts';
import { type FleetEvent, summarise } from '../model/event.ts';
import type { Node } from '../model/node.ts';
import type { Writer } from './repository.ts';
import type { Session } from './sql/database.ts';
import { limitTo, type Statement, sql, valueList } from './sql/statement.ts';

export interface EventReader {
  /** The cursor from which only new events follow. */
  end(): Promise<string>;
  /** False if events after it have been deleted, or it is from another database. */
  canResume(cursor: string): Promise<boolean>;
  after(cursor: string, limit: number): Promise<FleetEvent[]>;
  /** The cursor of the last event before that time. Earlier events count as equally old, whatever their timestamps. */
  lastBefore(time: string): Promise<string>;
}

export interface EventWriter {
  add(kind: string, about: Partial<Pick<Node, 'uuid' | 'owner' | 'lessee'>>, data: JsonObject): Promise<void>;
  /** Deletes up to `limit` of the oldest, none of them after that cursor, and returns how many. */
  prune(last: string, limit: number): Promise<number>;
}

type EventRow = Omit<FleetEvent, 'cursor' | 'data'> & { id: number; batch: number; data: string };

const start = '0-0';
const cursorOf = ({ batch, id }: Pick<EventRow, 'batch' | 'id'>): string => `${batch}-${id}`;

function placeOf(cursor: string): Statement {
  const [batch = 0, id = 0] = cursor.split('-').map(Number);
  return sql`(${batch}, ${id})`;
}

export function eventReader(session: Session): EventReader {
  const open = session.kind === 'postgres' ? sql`pg_snapshot_xmin(pg_current_snapshot())::text::bigint` : 1;
  const settled = sql`select * from events where batch < ${open}`;
  async function lastOf(events: Statement): Promise<string> {
    const [last] = await session.rows<EventRow>(sql`${events} order by batch desc, id desc limit 1`);
    return last ? cursorOf(last) : start;
  }
  return {
    end: () => lastOf(settled),
    lastBefore: (time) => lastOf(sql`${settled} and created_at < ${time}`),
    async canResume(cursor) {
      if (!/^\d{1,15}-\d{1,15}$/.test(cursor)) return false;
      if (cursor !== start)
        return (await session.rows(sql`${settled} and (batch, id) = ${placeOf(cursor)}`)).length > 0;
      const [first] = await session.rows<EventRow>(sql`select * from events order by id limit 1`);
      return !first || first.id === 1;
    },
    async after(cursor, limit) {
      const rows = await session.rows<EventRow>(
        sql`${settled} and (batch, id) > ${placeOf(cursor)} order by batch, id ${limitTo(limit)}`,
      );
      return rows.map(({ id, batch, data, ...rest }) => ({
        ...rest,
        cursor: cursorOf({ id, batch }),
        data: JSON.parse(data) as JsonObject,
      }));
    },
  };
}

export function eventWriter(session: Session): EventWriter {
  return {
    async add(kind, { uuid = null, owner = null, lessee = null }, data) {
      const values = valueList([kind, timestamp(), uuid, owner, lessee, JSON.stringify(data)]);
      await session.rows(sql`insert into events (kind, created_at, node_uuid, owner, lessee, data) values (${values})`);
    },
    async prune(last, limit) {
      // Keep the newest event, so that a reader of a quiet fleet can resume, and the highest id, which lineage.ts
      // needs.
      const query = sql`delete from events where id in (select id from events order by batch, id ${limitTo(limit)})
        and id < (select max(id) from events)
        and id not in (select id from events order by batch desc, id desc limit 1) and (batch, id) <= ${placeOf(last)} returning id`;
      return (await session.rows(query)).length;
    },
  };
}

/** Makes every change of a node an event, so that no use case can forget to. */
export function announcing(nodes: Writer<Node>, events: EventWriter): Writer<Node> {
  async function announce(node: Node): Promise<Node> {
    await events.add('node', node, summarise(node));
    return node;
  }
  return {
    ...nodes,
    insert: async (record) => announce(await nodes.insert(record)),
    update: async (uuid, change) => announce(await nodes.update(uuid, change)),
    async delete(uuid) {
      const [node] = await nodes.list({ where: { uuid }, columns: ['uuid', 'name', 'owner', 'lessee'] });
      if (node) await events.add('node-deleted', node, { uuid, name: node.name });
      return nodes.delete(uuid);
    },
  };
}
