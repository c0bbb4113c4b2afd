// A set of columns: the SQL that selects them, and the decoding of the answer into records.
import { objectMaker } from '../base/object-maker.ts';
import { decoderOf, openedMembers } from './codec.ts';
import type { Row, Session } from './sql/database.ts';
import { joined, named, Statement, sql } from './sql/statement.ts';
import type { ColumnDefinition } from './tables.ts';
import type { Vault } from './vault.ts';

type Columns = readonly (readonly [name: string, column: ColumnDefinition])[];

export interface ColumnSelection {
  /** `statement` gets what follows `select` or `returning`. */
  read(session: Session, statement: (selected: Statement) => Statement): Promise<Row[]>;
  /** Like read(), but `row` is null for a large record. Each result also has the stored values of `keys`. */
  skim(session: Session, keys: Statement, statement: (selected: Statement) => Statement): Promise<Skimmed[]>;
}

export interface Skimmed {
  row: Row | null;
  keys: unknown[];
}

const largeRecordBytes = 32 * 1024;
const canBeLarge = ({ encoding }: ColumnDefinition): boolean => encoding === 'json' || encoding === 'secret';

function asJson({ kind }: Session, name: string, { encoding }: ColumnDefinition): Statement {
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

/** `masked` and `verbatim` are described with scanToShow(). */
export function selectColumns(
  columns: Columns,
  vault: Vault,
  masked: readonly string[] = [],
  verbatim?: Columns,
): ColumnSelection {
  const make = objectMaker([...columns.map(([name]) => name), ...(verbatim ? ['verbatim'] : [])]);
  const decoders = columns.flatMap(([name, column], index) =>
    column.encoding === 'plain' ? [] : { index, decode: decoderOf(column, vault, masked.includes(name)) },
  );
  const separate = joined(columns.map(([name]) => named(name)));
  // One JSON text is cheaper to get from SQLite than separate values. A secret may be too large to copy into it.
  const packable = columns.every(([, { encoding }]) => encoding !== 'secret');
  // Cached, since a selection is used with only one database.
  let selected: Statement | undefined;
  let skimmed: Statement | undefined;

  function decoded(values: unknown[], members: unknown): Row {
    for (const { index, decode } of decoders) if (values[index] !== null) values[index] = decode(values[index]);
    if (verbatim) values[columns.length] = openedMembers(members as string, vault);
    return make(values);
  }

  /** Null for a large record. Both databases know a value's length without reading it. */
  function unlessLarge(part: Statement): Statement {
    const lengths = [...columns, ...(verbatim ?? [])]
      .filter(([, column]) => canBeLarge(column))
      .map(([name]) => sql`coalesce(octet_length(${named(name)}), 0)`);
    if (lengths.length === 0) return part;
    const isSmall = sql`${joined(lengths, ' + ')} < ${new Statement(String(largeRecordBytes))}`;
    return sql`case when ${isSmall} then ${part} end`;
  }

  return {
    async read(session, statement) {
      const packed = packable && session.kind === 'sqlite';
      selected ??= joined([
        packed ? sql`json_array(${separate})` : separate,
        ...(verbatim ? [asMembers(session, verbatim)] : []),
      ]);
      return (await session.tuples(statement(selected))).map((tuple) =>
        decoded(packed ? (JSON.parse(tuple[0] as string) as unknown[]) : tuple, tuple.at(-1)),
      );
    },
    async skim(session, keys, statement) {
      const packed = packable && session.kind === 'sqlite';
      // When packed, both parts form one value, so the lengths are summed once. JSON text has no raw line break.
      skimmed ??= packed
        ? unlessLarge(sql`json_array(${separate}) || char(10) || ${asMembers(session, verbatim ?? [])}`)
        : joined([
            unlessLarge(asMembers(session, verbatim ?? [])),
            ...columns.map(([name, column]) => (canBeLarge(column) ? unlessLarge(named(name)) : named(name))),
          ]);
      const width = packed ? 1 : 1 + columns.length;
      return (await session.tuples(statement(sql`${skimmed}, ${keys}`))).map((tuple) => {
        const text = tuple[0] as string | null;
        if (text === null) return { row: null, keys: tuple.slice(width) };
        const end = packed ? text.indexOf('\n') : -1;
        const values = packed ? (JSON.parse(text.slice(0, end)) as unknown[]) : tuple.slice(1, width);
        return { row: decoded(values, text.slice(end + 1)), keys: tuple.slice(width) };
      });
    },
  };
}
