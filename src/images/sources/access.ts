// How the service reaches image servers: host rules, proxies, trusted CAs and the operator's credentials.
import { readFile } from 'node:fs/promises';
import type { DownloadOptions } from '../../base/download.ts';
import type { Bar } from '../../base/host-rules.ts';
import { type Proxies, proxyFor } from '../../base/http-request.ts';
import { codeOf } from '../../base/text.ts';
import { proxiesOf } from '../../model/instance/instance.ts';
import { isTenantUrl, urlsIn } from '../../model/instance/tenant-urls.ts';
import type { Node } from '../../model/node.ts';
import type { Settings } from '../../model/settings/index.ts';
import type { FileSource } from './source.ts';

/** A place that images come from. It answers undefined for an address that is not its own. */
export type Source = (address: string, access: Access, signal: AbortSignal) => Promise<FileSource | undefined>;

export interface Access {
  settings: Settings;
  node: Node;
  /** Asked in order. */
  sources: readonly Source[];
  download: Omit<DownloadOptions, 'signal'>;
  tenantBar(): Promise<Bar>;
}

/** Long enough for a brief outage, while a wrong address still fails within seconds. */
const retryMs = 3000;

function environmentProxies(): Proxies {
  const read = (name: string): string | undefined => process.env[name] || process.env[name.toUpperCase()] || undefined;
  const noProxy = `${read('no_proxy') ?? ''},localhost,127.0.0.0/8,::1`;
  return { http: read('http_proxy'), https: read('https_proxy'), noProxy, trusted: true };
}

async function trustedCertificates(setting: string): Promise<string | false | undefined> {
  if (/^(true|yes|on|1)$/i.test(setting)) return undefined;
  if (/^(false|no|off|0)$/i.test(setting)) return false;
  return readFile(setting, 'utf8').catch((error: unknown) => {
    throw new Error(`The file in the setting webserver_verify_ca cannot be read (${codeOf(error)}).`);
  });
}

export async function accessFor(
  node: Node,
  settings: Settings,
  sources: readonly Source[],
  tenantBar: () => Promise<Bar>,
): Promise<Access> {
  let bar: Promise<Bar> | undefined;
  const own = proxiesOf(node);
  return {
    settings,
    node,
    tenantBar: () => (bar ??= tenantBar()),
    sources,
    download: {
      rules: { allowed: settings['images.allowed_hosts'], denied: settings['images.denied_hosts'] },
      proxies: own.http || own.https ? own : environmentProxies(),
      ca: await trustedCertificates(settings.webserver_verify_ca),
      stallMs: settings.webserver_connection_timeout * 1000,
      retryMs,
    },
  };
}

/**
 * The access rules for one URL. A tenant's URL gets the tenant restrictions. So does every URL that goes through a
 * tenant's proxy, since that proxy can redirect any request.
 */
export async function accessTo(access: Access, address: string, fromTenant = false): Promise<Access> {
  const { node, download } = access;
  const { proxies, rules = { allowed: [], denied: [] } } = download;
  // Nobody is on record for a node's proxy that is no URL, such as `host:3128`.
  const isTenants = (proxy: string): boolean => isTenantUrl(node, proxy) || urlsIn(proxy).length === 0;
  const byTenantProxy = !proxies?.trusted && [proxies?.http, proxies?.https].some((proxy) => proxy && isTenants(proxy));
  if (!fromTenant && !byTenantProxy && !isTenantUrl(node, address)) return access;
  const bar = await access.tenantBar();
  return {
    ...access,
    download: { ...download, rules: { ...rules, bar }, proxies: byTenantProxy ? { ...proxies, bar } : proxies },
  };
}

/** Whether the node's own proxy, which a tenant may have set, could read a request to this URL. */
export function proxyCouldRead({ download: { proxies, ca } }: Access, url: URL): boolean {
  return !proxies?.trusted && proxyFor(url, proxies) !== undefined && (url.protocol === 'http:' || ca === false);
}
