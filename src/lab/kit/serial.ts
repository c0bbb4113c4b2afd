// A lab machine's serial port, as its BMC sees it.
import type { Duplex } from 'node:stream';
import type { JournalEntry } from './journal.ts';

export interface SerialPort {
  print(bytes: Buffer): void;
  /** Where typing goes. A machine sets it while it runs. */
  keyboard: ((bytes: Buffer) => void) | undefined;
  /** Shows the latest output and all that follows, and takes typing, until the line closes. */
  attach(line: Duplex): void;
}

const keptBytes = 16 * 1024;

export function createSerialPort(): SerialPort {
  const lines = new Set<Duplex>();
  let latest = Buffer.alloc(0);
  const port: SerialPort = {
    keyboard: undefined,
    print(bytes) {
      latest = Buffer.concat([latest, bytes]).subarray(-keptBytes);
      for (const line of lines) if (line.writableLength < 1024 * 1024) line.write(bytes);
    },
    attach(line) {
      lines.add(line);
      line.on('data', (bytes: Buffer) => port.keyboard?.(bytes));
      line.on('error', () => {}).on('end', () => line.destroy());
      line.on('close', () => lines.delete(line));
      if (latest.length > 0) line.write(latest);
    },
  };
  return port;
}

/** A simulated machine runs no system, so its serial port prints its journal, and echoes input while it is on. */
export function narrate(port: SerialPort, entry: JournalEntry): void {
  const print = (text: string): void => port.print(Buffer.from(text, 'latin1'));
  if (entry.event === 'power-on') port.keyboard = (bytes) => print(bytes.toString('latin1').replaceAll('\r', '\r\n'));
  if (entry.event === 'power-off') port.keyboard = undefined;
  const detail = 'into' in entry ? ` into the ${entry.into}` : 'reason' in entry ? `: ${entry.reason}` : '';
  print(`[simulated machine] ${entry.event}${detail}\r\n`);
}
