// Lists of stored records of any kind. The caller has checked the right to list, and limits `where` to what may be seen.
import type { Query } from '../store/filter.ts';
import type { Reader, Showing } from '../store/repository.ts';
import { type ColumnDefinition, type TableKey, tables } from '../store/tables.ts';
import type { App } from './app.ts';

export type { Where } from '../store/filter.ts';
export type { Showing, TableKey };

export const tableColumns = (table: TableKey | null): Record<string, ColumnDefinition> =>
  table ? tables[table].columns : {};

const readerOf = <T>({ store }: App, table: TableKey): Reader<T> => store[table] as unknown as Reader<T>;

export const listRecords = <T>(app: App, table: TableKey, query: Query<T> = {}): Promise<T[]> =>
  readerOf<T>(app, table).list(query);

export const scanRecords = <T>(
  app: App,
  table: TableKey,
  query: Query<T> & Showing<T>,
): ReturnType<Reader<T>['scanToShow']> => readerOf<T>(app, table).scanToShow(query);
