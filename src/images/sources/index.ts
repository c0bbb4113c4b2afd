import { collect } from '../../base/download.ts';
import type { Access } from '../access.ts';
import { fileSource } from './file.ts';
import { httpSource } from './http.ts';
import { ociSource } from './oci.ts';
import type { Source } from './source.ts';

export async function findSource(address: string, access: Access, signal: AbortSignal): Promise<Source> {
  if (/^file:/i.test(address)) return fileSource(address, access.allowedFolders);
  return /^oci:/i.test(address) ? ociSource(address, access, signal) : httpSource(address, access);
}

/** All of a small file. */
export async function readSource(
  source: Source,
  limit: number,
  tooLarge: string,
  signal: AbortSignal,
): Promise<Buffer> {
  const opened = await source.open(signal);
  try {
    if ((opened.size ?? 0) > limit) throw new Error(tooLarge);
    return await collect(opened.chunks, limit, tooLarge);
  } finally {
    opened.close();
  }
}
