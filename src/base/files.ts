import { type FileHandle, mkdtemp, open, rm } from 'node:fs/promises';

/** Closes the file when `work` ends. */
export async function withOpenFile<T>(path: string, flags: string, work: (file: FileHandle) => Promise<T>): Promise<T> {
  const file = await open(path, flags);
  return work(file).finally(() => file.close());
}

/** Flushes a file, or the folder in which one was just created or renamed. */
export const flushToDisk = (path: string): Promise<void> => withOpenFile(path, 'r', (file) => file.sync());

/** Makes a private folder whose path starts with `prefix`, and removes it when `work` ends. */
export async function withTemporaryFolder<T>(prefix: string, work: (folder: string) => Promise<T>): Promise<T> {
  const folder = await mkdtemp(prefix);
  try {
    return await work(folder);
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}
