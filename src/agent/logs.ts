import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import { createTar } from 'nanotar';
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

/** A gzipped tar file, in base64. */
export async function archiveLogs(files: Record<string, string>): Promise<string> {
  const entries = Object.entries(files).map(([name, data]) => ({ name, data }));
  const tar = createTar(entries, { attrs: { mode: '644', uid: 0, gid: 0 } });
  return (await promisify(gzip)(tar)).toString('base64');
}
