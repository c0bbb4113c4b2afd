// Some columns of a table: the SQL that asks for them, and the way from the answer to records.
import { objectMaker } from '../base/object-maker.ts';
import { decoderOf } from './codec.ts';
import type { Row, Session } from './database.ts';
import { joined, named, type Statement, sql } from './statement.ts';
import type { Column } from './tables.ts';
import type { Vault } from './vault.ts';

export interface Selection {
  /** `statement` gets what follows `select` or `returning`. */
  read(session: Session, statement: (selected: Statement) => Statement): Promise<Row[]>;
}

/** In the `masked` columns, values under a secret key are given as a mask. */
export function selectionOf(
  columns: readonly (readonly [string, Column])[],
  vault: Vault,
  masked: readonly string[] = [],
): Selection {
  const make = objectMaker(columns.map(([name]) => name));
  const decoders = columns.flatMap(([name, column], index) =>
    column.encoding === 'plain' ? [] : { index, decode: decoderOf(column, vault, masked.includes(name)) },
  );
  const separate = joined(columns.map(([name]) => named(name)));
  // Each value that crosses from SQLite costs more than its share of one JSON text. A secret may be too large to copy.
  const packed = columns.some(([, { encoding }]) => encoding === 'secret') ? null : sql`json_array(${separate})`;

  function toRecord(values: unknown[]): Row {
    for (const { index, decode } of decoders) if (values[index] !== null) values[index] = decode(values[index]);
    return make(values);
  }

  return {
    async read(session, statement) {
      if (!packed || session.kind !== 'sqlite') return (await session.tuples(statement(separate))).map(toRecord);
      return (await session.tuples(statement(packed))).map(([text]) => toRecord(JSON.parse(text as string)));
    },
  };
}
