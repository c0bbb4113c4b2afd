import { collect } from '../../base/collect.ts';
import { listsHost } from '../../base/host-rules.ts';
import { hostOf } from '../../base/http-request.ts';
import { referenceProblem } from '../../model/instance/references.ts';
import { type Access, accessTo, type Source } from './access.ts';
import { fileSource } from './file.ts';
import { httpSource } from './http.ts';
import { ociSource } from './oci.ts';
import type { FileSource } from './source.ts';

/** A source whose addresses name any host, and so must follow the rules for a tenant's URL. */
const onTheWeb =
  (
    scheme: RegExp,
    find: (address: string, access: Access, signal: AbortSignal) => FileSource | Promise<FileSource>,
  ): Source =>
  async (address, access, signal) => {
    if (!scheme.test(address)) return undefined;
    const own = await accessTo(access, address);
    const source = await find(address, own, signal);
    if (!own.download.rules?.bar) return source;
    return {
      ...source,
      // Keep tenants' cache entries apart: an admin's may have come from an address that tenants may not use.
      identity: [...source.identity, 'tenant'],
      // The server could redirect the machine somewhere else than it redirected the service.
      origin: listsHost(access.settings['images.tenant_allowed_hosts'], hostOf(new URL(address)))
        ? source.origin
        : undefined,
    };
  };

export const builtInSources = (folders: readonly string[]): Source[] => [
  async (address) => (/^file:/i.test(address) ? fileSource(address, folders) : undefined),
  onTheWeb(/^oci:/i, ociSource),
  onTheWeb(/^\s*https?:/i, httpSource),
];

export async function findSource(address: string, access: Access, signal: AbortSignal): Promise<FileSource> {
  for (const source of access.sources) {
    const found = await source(address, access, signal);
    if (found) return found;
  }
  throw new Error(`The address of a file must be ${referenceProblem(address, access.settings) ?? 'written plainly'}.`);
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
