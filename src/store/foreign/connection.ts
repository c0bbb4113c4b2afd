import type { Row } from '../sql/database.ts';

/** A connection that can only read. Times come as text, as they are stored. */
export interface ForeignConnection {
  /** For messages; it holds no password. */
  label: string;
  /** A query for `table_name` and `column_name` of every column. */
  catalogue: string;
  query(text: string): Promise<Row[]>;
  close(): Promise<void>;
}

export const connectMs = 15_000;
export const queryMs = 120_000;

export const connectionLabel = (url: URL): string => `${url.protocol}//${url.host}${url.pathname}`;
