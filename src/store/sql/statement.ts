// SQL text with a `?` for each value. Values are always parameters, so they can't change what a statement means.

export class Statement {
  readonly text: string;
  readonly values: readonly unknown[];
  constructor(text: string, values: readonly unknown[] = []) {
    this.text = text;
    this.values = values;
  }
}

/** A part that is a Statement is spliced in; any other is a value. */
export function sql(texts: TemplateStringsArray, ...parts: unknown[]): Statement {
  let text = texts[0] ?? '';
  const values: unknown[] = [];
  for (const [index, part] of parts.entries()) {
    if (part instanceof Statement) for (const value of part.values) values.push(value);
    else values.push(part);
    text += (part instanceof Statement ? part.text : '?') + texts[index + 1];
  }
  return new Statement(text, values);
}

export const nothing = new Statement('');

export function joined(parts: readonly Statement[], between = ', '): Statement {
  const values: unknown[] = [];
  for (const part of parts) for (const value of part.values) values.push(value);
  return new Statement(parts.map(({ text }) => text).join(between), values);
}

/** The name of a table or column. */
export function named(name: string): Statement {
  if (!/^\w+$/.test(name)) throw new TypeError(`"${name}" is not the name of a table or column.`);
  return new Statement(`"${name}"`);
}

/** One value or more, with commas between. */
export function valueList(values: readonly unknown[]): Statement {
  return new Statement(`?${', ?'.repeat(values.length - 1)}`, values);
}

/** What follows `set` in an update. A value may be a Statement. */
export function assignments(row: Record<string, unknown>): Statement {
  return joined(Object.entries(row).map(([name, value]) => sql`${named(name)} = ${value}`));
}

/** With a bare value as its limit, SQLite would compile the statement again for every run. */
export function limitTo(rows: number): Statement {
  return sql`limit cast(${rows} as bigint)`;
}
