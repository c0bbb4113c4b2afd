// How the service reaches the servers that a tenant names: guards, proxies, trust and the operator's credentials.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { DownloadOptions } from '../base/download.ts';
import { type Proxies, proxyFor } from '../base/http-request.ts';
import { codeOf } from '../base/text.ts';
import { proxiesOf } from '../interfaces/instance.ts';
import type { Node } from '../model/node.ts';
import type { Settings } from '../model/settings/index.ts';

export interface Access {
  settings: Settings;
  node: Node;
  allowedFolders: readonly string[];
  download: Omit<DownloadOptions, 'signal'>;
}

/** Long enough for a hiccup; a wrong address should fail within seconds. */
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

export async function accessFor(node: Node, settings: Settings, dataDir: string): Promise<Access> {
  const own = proxiesOf(node);
  return {
    settings,
    node,
    allowedFolders: settings['conductor.file_url_allowed_paths'] ?? [join(dataDir, 'images')],
    download: {
      rules: { allowed: settings['images.allowed_hosts'], denied: settings['images.denied_hosts'] },
      proxies: own.http || own.https ? own : environmentProxies(),
      ca: await trustedCertificates(settings.webserver_verify_ca),
      stallMs: settings.webserver_connection_timeout * 1000,
      retryMs,
    },
  };
}

/** Whether a proxy that the node names, and so perhaps a tenant, could read a request to this URL. */
export function overheard({ download: { proxies, ca } }: Access, url: URL): boolean {
  return !proxies?.trusted && proxyFor(url, proxies) !== undefined && (url.protocol === 'http:' || ca === false);
}
