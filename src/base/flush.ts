import { open } from 'node:fs/promises';

/** For a file, or for the folder in which one was just made or renamed. */
export async function flushToDisk(path: string): Promise<void> {
  const handle = await open(path);
  await handle.sync().finally(() => handle.close());
}
