// What commands print. Results go to stdout; progress, questions and errors go to stderr.

const codes = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, cyan: 36 } as const;
export type Style = keyof typeof codes;

export const isTerminal = (stream: NodeJS.WriteStream): boolean => stream.isTTY && process.env.TERM !== 'dumb';

/** Names and errors come from users and machines, and must not be able to steer a terminal. */
export function printable(text: string): string {
  return text.replace(/\s*[\n\r\t]\s*/g, ' ').replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, '?');
}

/** Colours the text on a terminal, unless NO_COLOR is set. */
export function paint(style: Style | undefined, text: string, stream: NodeJS.WriteStream = process.stdout): string {
  return style && isTerminal(stream) && !process.env.NO_COLOR ? `\x1b[${codes[style]}m${text}\x1b[0m` : text;
}

export function print(text: string): void {
  // A reader such as `head` may leave early.
  if (process.stdout.listenerCount('error') === 0) process.stdout.on('error', () => process.exit());
  process.stdout.write(`${text}\n`);
}

export function note(text: string): void {
  process.stderr.write(`${text}\n`);
}

export function printJson(value: unknown): void {
  print(JSON.stringify(value, null, 2));
}

type Plain = string | number | null | undefined;
export type Cell = Plain | { text: Plain; style: Style | undefined };

/** Aligned lines. An empty cell shows as a dash, and an empty `head` is left out. */
export function table(
  head: readonly string[],
  rows: readonly (readonly Cell[])[],
  stream?: NodeJS.WriteStream,
): string[] {
  const titles = head.length > 0 ? [head.map((text): Cell => ({ text, style: 'bold' }))] : [];
  const cells = [...titles, ...rows].map((row) =>
    row.map((cell) => {
      const { text, style } = typeof cell === 'object' && cell ? cell : { text: cell, style: undefined };
      return { text: printable(String(text ?? '')) || '-', style };
    }),
  );
  const widths: number[] = [];
  for (const row of cells) row.forEach(({ text }, at) => (widths[at] = Math.max(widths[at] ?? 0, text.length)));
  return cells.map((row) =>
    row
      .map(({ text, style }, at) => paint(style, at < row.length - 1 ? text.padEnd(widths[at] ?? 0) : text, stream))
      .join('  '),
  );
}

export function printTable(head: readonly string[], rows: readonly (readonly Cell[])[]): void {
  print(table(head, rows).join('\n'));
}

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;
