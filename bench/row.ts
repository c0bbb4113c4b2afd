// What a row of the benchmark is, and what it is given.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** One measurement of one piece of work. Those with the same `work` become one line of the table. */
export interface Figure {
  work: string;
  unit: string;
  wrought: number;
  /** What Wrought is held against: by default the peer's figure. */
  other?: number;
  /** Names `other`, where it is not the peer's. */
  against?: string;
  /** The bound on `wrought / other`; on `wrought` itself where `absolute`. */
  target?: { atLeast: number; absolute?: true } | { atMost: number; absolute?: true };
}

export interface Bench {
  /** Sizes that only prove that the row works. */
  small: boolean;
  /** False with --no-peer: the row then gives Wrought's figures alone. */
  withPeer: boolean;
  peerDatabase: 'mariadb' | 'sqlite';
  /** Runs `measure` once per run, one after another, each in a scope of its own. */
  repeat(measure: (scope: Scope) => Promise<Figure[]>): Promise<void>;
  /** Progress, on standard error. */
  say(text: string): void;
}

export interface Row {
  name: string;
  summary: string;
  /** `only` can't run without the peer; `compared` can, with --no-peer. */
  peer?: 'compared' | 'only';
  /** `scope` lasts for all the runs. */
  run(bench: Bench, scope: Scope): Promise<void>;
}

/** Owns folders and processes, and ends them in reverse order. */
export interface Scope {
  folder(): string;
  defer(close: () => unknown): void;
}

export async function withScope<T>(work: (scope: Scope) => Promise<T>): Promise<T> {
  const closers: (() => unknown)[] = [];
  const folders: string[] = [];
  const removeFolders = (): void => {
    for (const folder of folders) rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  };
  process.once('exit', removeFolders);
  try {
    return await work({
      folder: () => folders[folders.push(mkdtempSync(join(tmpdir(), 'wrought-bench-'))) - 1] as string,
      defer: (close) => void closers.push(close),
    });
  } finally {
    for (const close of closers.reverse()) await close();
    process.off('exit', removeFolders);
    removeFolders();
  }
}

export async function secondsOf(work: () => Promise<unknown>): Promise<number> {
  const began = performance.now();
  await work();
  return (performance.now() - began) / 1000;
}
