import { collect } from '../../base/collect.ts';
import { listsHost } from '../../base/host-rules.ts';
import { hostOf } from '../../base/http-request.ts';
import { type Access, accessTo } from '../access.ts';
import { fileSource } from './file.ts';
import { httpSource } from './http.ts';
import { ociSource } from './oci.ts';
import type { FileSource } from './source.ts';

export async function findSource(address: string, access: Access, signal: AbortSignal): Promise<FileSource> {
  if (/^file:/i.test(address)) return fileSource(address, access.allowedFolders);
  const own = await accessTo(access, address);
  const source = /^oci:/i.test(address) ? await ociSource(address, own, signal) : httpSource(address, own);
  if (!own.download.rules?.bar) return source;
  return {
    ...source,
    // Keep tenants' cache entries apart: an admin's may have come from an address that tenants may not use.
    identity: [...source.identity, 'tenant'],
    // The server could redirect the machine somewhere else than it redirected the service.
    isPublic: source.isPublic && listsHost(access.settings['images.tenant_allowed_hosts'], hostOf(new URL(address))),
  };
}

/** Reads a small file whole. */
export async function readSource(
  source: FileSource,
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
