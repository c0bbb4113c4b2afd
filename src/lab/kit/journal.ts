// A machine's events, as a file of JSON lines. Scripts outside the project read it.
import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';

export type JournalEntry =
  | { event: 'power-on' }
  /** `during` is set if the power was cut while the firmware worked, which takes time only with `--real-time`. */
  | { event: 'power-off'; during?: 'self-test' | 'flash' }
  | { event: 'boot'; into: 'agent' | 'disk' }
  | { event: 'boot-failed'; reason: string };

export type Journal = (entry: JournalEntry) => void;

/** Starts an empty journal. Writes are synchronous, so a line is there before the BMC reports its event. */
export function createJournal(path: string): Journal {
  writeFileSync(path, '');
  return (entry) => appendFileSync(path, `${JSON.stringify(entry)}\n`);
}

export function readJournal(path: string): JournalEntry[] {
  const wholeLines = readFileSync(path, 'utf8').split('\n').slice(0, -1);
  return wholeLines.map((line) => JSON.parse(line) as JournalEntry);
}
