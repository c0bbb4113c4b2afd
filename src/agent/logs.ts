import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import type { Logger } from '../base/log.ts';

const keptLines = 1000;

/** A logger that writes through `write`, with the fields of its children merged in. */
export function loggerFrom(
  write: (level: 'debug' | 'info' | 'warn' | 'error', fields: Record<string, unknown>, message: string) => void,
  own: Record<string, unknown> = {},
): Logger {
  return {
    debug: (fields, message) => write('debug', { ...own, ...fields }, message),
    info: (fields, message) => write('info', { ...own, ...fields }, message),
    warn: (fields, message) => write('warn', { ...own, ...fields }, message),
    error: (fields, message) => write('error', { ...own, ...fields }, message),
    child: (fields) => loggerFrom(write, { ...own, ...fields }),
  };
}

export function logLine(level: string, fields: Record<string, unknown>, message: string): string {
  return `${new Date().toISOString()} ${level} ${message} ${JSON.stringify(fields)}\n`;
}

/** Passes everything on to `log`, and keeps the latest lines. */
export function recordLog(log: Logger): { log: Logger; logText: () => string } {
  const lines: string[] = [];
  return {
    log: loggerFrom((level, fields, message) => {
      if (lines.push(logLine(level, fields, message)) > keptLines) lines.shift();
      log[level](fields, message);
    }),
    logText: () => lines.join(''),
  };
}

function tarEntry(name: string, content: Buffer): Buffer[] {
  const octal = (value: number, digits: number): string => value.toString(8).padStart(digits, '0');
  const header = Buffer.alloc(512);
  header.write(name, 0, 99);
  header.write(`${octal(0o644, 7)}\0${octal(0, 7)}\0${octal(0, 7)}\0${octal(content.length, 11)}`, 100);
  header.write(`${octal(Math.floor(Date.now() / 1000), 11)}\0${' '.repeat(8)}0`, 136);
  header.write('ustar\x0000', 257);
  const checksum = header.reduce((sum, byte) => sum + byte, 0);
  header.write(`${octal(checksum, 6)}\0`, 148);
  return [header, content, Buffer.alloc(-content.length & 511)];
}

/** A gzipped tar file, in base64. */
export async function archiveLogs(files: Record<string, string>): Promise<string> {
  const entries = Object.entries(files).flatMap(([name, text]) => tarEntry(name, Buffer.from(text)));
  return (await promisify(gzip)(Buffer.concat([...entries, Buffer.alloc(1024)]))).toString('base64');
}
