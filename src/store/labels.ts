/**
 * An index of the values in each node's `extra`, `properties` and `traits`, for selectors.
 *
 * Guarantees:
 * - It changes in the same transaction as its node, and holds no secret.
 * - A lookup returns every node that matches. It may return others too, so the caller still checks each node.
 */
import type { Node } from '../model/node.ts';
import { labelledFields, searchableValues, type Term } from '../model/selector.ts';
import { condition } from './filter.ts';
import { repositoryOf, type Writer } from './repository.ts';
import type { Database, Session } from './sql/database.ts';
import { joined, limitTo, sql } from './sql/statement.ts';
import { tables } from './tables.ts';
import type { Vault } from './vault.ts';

/** The ids of nodes that may have one of the term's values, in order: all of them if `complete`. */
export type LookUp = (
  term: Pick<Term, 'column' | 'path' | 'patterns'>,
  limit: number,
) => Promise<{ ids: number[]; complete: boolean }>;

/** A node whose only row has the empty path is returned by every lookup. The migration writes `pending`. */
const [pending, overflow] = ['pending', 'overflow'];
/** A node with more is not indexed: a wide sheet would write a million rows in one transaction. */
const mostPerNode = 64;

/** The start of a text, up to a wildcard or a character that the databases can't store or order as we do. */
const headOf = (text: string): string => /^[^*?\0\ud7ff-\uffff]{0,255}/.exec(text)?.[0] ?? '';

/** A filter that an index can answer, and that every text which fits the pattern passes. */
function roughly(column: string, pattern: string): object {
  const head = headOf(pattern);
  if (head === pattern) return { [column]: head };
  const next = head.slice(0, -1) + String.fromCharCode(head.charCodeAt(head.length - 1) + 1);
  return head ? { all: [{ [column]: { from: head } }, { [column]: { below: next } }] } : {};
}

export function lookUpIn(session: Session): LookUp {
  return async ({ column, path, patterns }, limit) => {
    const any = patterns.map((each) =>
      path ? { path: headOf(path), ...roughly('value', each) } : roughly(column, each),
    );
    const query = path
      ? sql`select node_id from labels where ${condition({ any: [{ path: '' }, ...any] })}`
      : sql`select id from nodes where ${condition({ any })}`;
    const ids = (await session.tuples(sql`${query} ${limitTo(limit + 1)}`)).flat() as number[];
    return { ids: [...new Set(ids)].sort((a, b) => a - b), complete: ids.length <= limit };
  };
}

/** Each row is its path and value, joined by a NUL. */
function rowsOf(node: Node): Set<string> {
  const rows: string[] = [];
  for (const [path, value] of searchableValues(node))
    if (rows.push(`${headOf(path)}\0${headOf(value)}`) > mostPerNode) return new Set([`\0${overflow}`]);
  return new Set(rows);
}

async function index(session: Session, node: Node, isNew = false): Promise<void> {
  const lacking = rowsOf(node);
  const stored = isNew ? [] : await session.tuples(sql`select id, path, value from labels where node_id = ${node.id}`);
  const stale = stored.filter(([, ...row]) => !lacking.delete(row.join('\0'))).map(([id]) => id);
  if (stale.length > 0) await session.rows(sql`delete from labels where ${condition({ id: { in: stale } })}`);
  const values = [...lacking]
    .map((row) => row.split('\0'))
    .map(([path, value]) => sql`(${node.id}, ${path}, ${value})`);
  if (values.length > 0) await session.rows(sql`insert into labels (node_id, path, value) values ${joined(values)}`);
}

/** Makes every change of a node update the index, so that no use case can forget to. */
export function indexing(nodes: Writer<Node>, session: Session): Writer<Node> {
  const relabels = (change: Partial<Node>): boolean => labelledFields.some((field) => change[field] !== undefined);
  async function indexed(node: Node, change: Partial<Node>, isNew = false): Promise<Node> {
    if (relabels(change)) await index(session, node, isNew);
    return node;
  }
  return {
    ...nodes,
    insert: async (record) => indexed(await nodes.insert(record), record, true),
    update: async (uuid, change) => indexed(await nodes.update(uuid, change), change),
    updateWhere(where, change) {
      if (relabels(change)) throw new TypeError('Labels are changed one node at a time, with update().');
      return nodes.updateWhere(where, change);
    },
  };
}

/** Indexes the nodes that the migration left, since it has no key to read them. */
export async function indexPending(database: Database, vault: Vault): Promise<void> {
  const query = sql`select uuid from nodes join labels on node_id = nodes.id where path = '' and value = ${pending}`;
  for (const uuids = (await database.reader.tuples(query)).flat() as string[]; uuids.length > 0; ) {
    const some = uuids.splice(-200);
    await database.transaction(async (session) => {
      const nodes = repositoryOf(tables.nodes, vault)(session);
      for (const uuid of some) await nodes.lock(uuid).then((node) => node && index(session, node));
    });
  }
}
