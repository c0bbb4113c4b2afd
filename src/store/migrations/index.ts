import type { Session } from '../sql/database.ts';

/** The SQL that takes a database one format version further. A released migration is never edited. */
export type Migration = (kind: Session['kind']) => string;
