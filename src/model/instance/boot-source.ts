import type { RamdiskInstance } from './instance.ts';

/** A CD, or the files to build one from. An agent's CD has room for its node's settings. */
export type CdSource = RamdiskInstance & { forAgent?: boolean };

export type BootSource = { file: string } | CdSource;

/** Keyed by the names under which a machine requests them. */
export type BootFiles = Readonly<Record<string, BootSource>>;
