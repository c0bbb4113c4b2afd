// Some columns of a table: the SQL that asks for them, and the way from the answer to records.
import { objectMaker } from '../base/object-maker.ts';
import { decoderOf, openedMembers } from './codec.ts';
import type { Row, Session } from './database.ts';
import { joined, named, Statement, sql } from './statement.ts';
import type { Column } from './tables.ts';
import type { Vault } from './vault.ts';

type Columns = readonly (readonly [name: string, column: Column])[];

export interface Selection {
  /** `statement` gets what follows `select` or `returning`. */
  read(session: Session, statement: (selected: Statement) => Statement): Promise<Row[]>;
}

function asJson({ kind }: Session, name: string, { encoding }: Column): Statement {
  const column = named(name);
  if (encoding === 'secret') throw new TypeError(`The column ${name} is encrypted whole.`);
  if (encoding === 'json') return sql`coalesce(${column}, 'null')`;
  if (encoding === 'flag') return sql`case ${column} when 1 then 'true' when 0 then 'false' else 'null' end`;
  return kind === 'sqlite' ? sql`json_quote(${column})` : sql`coalesce(to_json(${column})::text, 'null')`;
}

function asMembers(session: Session, columns: Columns): Statement {
  // SQLite formats an empty template as null.
  if (columns.length === 0) return sql`''`;
  const template = new Statement(`'${columns.map(([name]) => `${named(name).text}:%s`).join()}'`);
  return sql`format(${joined([template, ...columns.map(([name, column]) => asJson(session, name, column))])})`;
}

/** `masked` and `verbatim` are described with listToShow(). */
export function selectionOf(
  columns: Columns,
  vault: Vault,
  masked: readonly string[] = [],
  verbatim?: Columns,
): Selection {
  const make = objectMaker([...columns.map(([name]) => name), ...(verbatim ? ['verbatim'] : [])]);
  const decoders = columns.flatMap(([name, column], index) =>
    column.encoding === 'plain' ? [] : { index, decode: decoderOf(column, vault, masked.includes(name)) },
  );
  const separate = joined(columns.map(([name]) => named(name)));
  // Each value that crosses from SQLite costs more than its share of one JSON text. A secret may be too large to copy.
  const packable = columns.every(([, { encoding }]) => encoding !== 'secret');
  // A selection serves one database.
  let selected: Statement | undefined;

  return {
    async read(session, statement) {
      const packed = packable && session.kind === 'sqlite';
      selected ??= joined([
        packed ? sql`json_array(${separate})` : separate,
        ...(verbatim ? [asMembers(session, verbatim)] : []),
      ]);
      return (await session.tuples(statement(selected))).map((tuple) => {
        const values = packed ? (JSON.parse(tuple[0] as string) as unknown[]) : tuple;
        for (const { index, decode } of decoders) if (values[index] !== null) values[index] = decode(values[index]);
        if (verbatim) values[columns.length] = openedMembers(tuple.at(-1) as string, vault);
        return make(values);
      });
    },
  };
}
