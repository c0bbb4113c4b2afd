import type { Node } from '../model/node.ts';
import { joined, named, type Statement, sql, valueList } from './sql/statement.ts';

/** A value, or a test on it. `not` also matches null, unless it is null itself. */
export type Match<V> =
  V | { in: readonly V[] } | { notIn: readonly V[] } | { not: V } | { contains: string } | { below: V } | { above: V };

/** Every entry must hold; an undefined one is left out. JSON columns can't be filtered. */
export type Where<T> = { [K in keyof T]?: Match<T[K]> } & {
  /** At least one of these. */
  any?: readonly Where<T>[];
  /** Every one of these. */
  all?: readonly Where<T>[];
  /** For a record with a node_uuid: its node matches. */
  node?: Where<Node>;
};

export interface Sort<T> {
  key: keyof T & string;
  direction: 'asc' | 'desc';
}

type Order = { key: string; direction: 'asc' | 'desc' };

export interface Query<T, K extends keyof T = keyof T> {
  where?: Where<T>;
  /** By default, in order of creation. */
  sort?: Sort<T>;
  /** The last record of the page before. It needs `id` and the sort key. */
  after?: Partial<T> & { id: number };
  limit?: number;
  /** By default, all. */
  columns?: readonly K[];
}

const parameter = (value: unknown): unknown => (typeof value === 'boolean' ? Number(value) : value);

function combined(conditions: Statement[], word: 'and' | 'or'): Statement {
  if (conditions.length === 0) return word === 'and' ? sql`1 = 1` : sql`1 = 0`;
  return sql`(${joined(conditions, ` ${word} `)})`;
}

function columnCondition(name: string, match: unknown): Statement {
  const column = named(name);
  if (match === null) return sql`${column} is null`;
  if (typeof match !== 'object') return sql`${column} = ${parameter(match)}`;
  if ('in' in match && Array.isArray(match.in)) {
    return match.in.length === 0 ? sql`1 = 0` : sql`${column} in (${valueList(match.in.map(parameter))})`;
  }
  if ('notIn' in match && Array.isArray(match.notIn)) return sql`not (${columnCondition(name, { in: match.notIn })})`;
  if ('not' in match) {
    return match.not === null
      ? sql`${column} is not null`
      : sql`(${column} is null or ${column} <> ${parameter(match.not)})`;
  }
  if ('from' in match) return sql`${column} >= ${parameter(match.from)}`;
  if ('below' in match) return sql`${column} < ${parameter(match.below)}`;
  if ('above' in match) return sql`${column} > ${parameter(match.above)}`;
  if ('contains' in match && typeof match.contains === 'string') {
    return sql`lower(${column}) like lower(${`%${match.contains.replace(/[!%_]/g, '!$&')}%`}) escape '!'`;
  }
  throw new TypeError(`The filter on ${name} has no known operator.`);
}

export function condition(where: object): Statement {
  const entries = Object.entries(where).filter(([, match]) => match !== undefined);
  const conditions = entries.map(([name, match]): Statement => {
    if (name === 'any' || name === 'all')
      return combined((match as object[]).map(condition), name === 'any' ? 'or' : 'and');
    if (name === 'node') return sql`node_uuid in (select uuid from nodes where ${condition(match as object)})`;
    return columnCondition(name, match);
  });
  return combined(conditions, 'and');
}

/** Null sorts first and id breaks ties, so the order is total. */
export function ordering({ key, direction }: Order): Statement {
  if (key === 'id') return direction === 'asc' ? sql`id asc` : sql`id desc`;
  return direction === 'asc' ? sql`${named(key)} asc nulls first, id asc` : sql`${named(key)} desc nulls last, id desc`;
}

/** The records that follow `marker` in that order. */
export function following(marker: Record<string, unknown>, { key, direction }: Order): object {
  const beyond = direction === 'asc' ? 'above' : 'below';
  const byId = { id: { [beyond]: marker.id } };
  if (key === 'id') return byId;
  const value = marker[key];
  const tied = { [key]: value, ...byId };
  if (value === null) return direction === 'asc' ? { any: [tied, { [key]: { not: null } }] } : tied;
  const any = [tied, { [key]: { [beyond]: value } }];
  // `from` is redundant, but lets the database start an index scan there.
  return direction === 'asc' ? { [key]: { from: value }, any } : { any: [...any, { [key]: null }] };
}
