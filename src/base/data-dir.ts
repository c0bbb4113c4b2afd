import { homedir } from 'node:os';
import { join, resolve } from 'node:path';

/** The data folder: the one given, else WROUGHT_DATA_DIR, else the user's own. */
export function resolveDataDir(given?: string): string {
  const { WROUGHT_DATA_DIR, XDG_DATA_HOME } = process.env;
  return resolve(given || WROUGHT_DATA_DIR || join(XDG_DATA_HOME || join(homedir(), '.local/share'), 'wrought'));
}
