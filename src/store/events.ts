// The log of events. Each is written in the transaction of its change, and a reader that follows the cursors gets every
// one exactly once. On PostgreSQL ids are not committed in order, so events are read in order of their transactions,
// and only up to the oldest that is still open.
import { type RawBuilder, sql } from 'kysely';
import { timestamp } from '../base/clock.ts';
import type { JsonObject } from '../base/json.ts';
import { type FleetEvent, summarise } from '../model/event.ts';
import type { Node } from '../model/node.ts';
import type { Session } from './database.ts';
import type { Writer } from './repository.ts';

export interface EventReader {
  /** The cursor from which only new events follow. */
  end(): Promise<string>;
  /** False if events after it have been deleted, or it is from another database. */
  canResume(cursor: string): Promise<boolean>;
  after(cursor: string, limit: number): Promise<FleetEvent[]>;
}

export interface EventWriter {
  add(kind: string, about: Partial<Pick<Node, 'uuid' | 'owner' | 'lessee'>>, data: JsonObject): Promise<void>;
  /** Deletes up to `limit` of the oldest, if they are from before that time, and returns how many. */
  prune(before: string, limit: number): Promise<number>;
}

type EventRow = Omit<FleetEvent, 'cursor' | 'data'> & { id: number; batch: number; data: string };

const start = '0-0';
const cursorOf = ({ batch, id }: Pick<EventRow, 'batch' | 'id'>): string => `${batch}-${id}`;

function placeOf(cursor: string): RawBuilder<unknown> {
  const [batch = 0, id = 0] = cursor.split('-').map(Number);
  return sql`(${batch}, ${id})`;
}

export function eventReader(session: Session): EventReader {
  const open = session.kind === 'postgres' ? sql`pg_snapshot_xmin(pg_current_snapshot())::text::bigint` : 1;
  const settled = () => session.db.selectFrom('events').selectAll().where('batch', '<', open);
  return {
    async end() {
      const [last] = await session.rows<EventRow>(settled().orderBy('batch', 'desc').orderBy('id', 'desc').limit(1));
      return last ? cursorOf(last) : start;
    },
    async canResume(cursor) {
      if (!/^\d{1,15}-\d{1,15}$/.test(cursor)) return false;
      if (cursor !== start)
        return (await session.rows(settled().where(sql`(batch, id)`, '=', placeOf(cursor)))).length > 0;
      const [first] = await session.rows<EventRow>(session.db.selectFrom('events').selectAll().orderBy('id').limit(1));
      return !first || first.id === 1;
    },
    async after(cursor, limit) {
      const rows = await session.rows<EventRow>(
        settled().where(sql`(batch, id)`, '>', placeOf(cursor)).orderBy('batch').orderBy('id').limit(limit),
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
  const { db } = session;
  return {
    async add(kind, { uuid: node_uuid = null, owner = null, lessee = null }, data) {
      await session.rows(
        db
          .insertInto('events')
          .values({ kind, created_at: timestamp(), node_uuid, owner, lessee, data: JSON.stringify(data) }),
      );
    },
    async prune(before, limit) {
      const oldest = db.selectFrom('events').select('id').orderBy('batch').orderBy('id').limit(limit);
      // The newest stays, so that a reader of a quiet fleet can still resume.
      const newest = db.selectFrom('events').select('id').orderBy('batch', 'desc').orderBy('id', 'desc').limit(1);
      const query = db
        .deleteFrom('events')
        .where('id', 'in', oldest)
        .where('id', 'not in', newest)
        .where('created_at', '<', before);
      return (await session.rows(query.returning('id'))).length;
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
