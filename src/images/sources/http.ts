import { unescape } from 'node:querystring';
import { type DownloadOptions, fetchHeaders, openDownload, showUrl, versionOf } from '../../base/download.ts';
import { listsHost } from '../../base/host-rules.ts';
import { basicAuthOf, hostOf } from '../../base/http-request.ts';
import { isLoopback } from '../../base/loopback.ts';
import { type Access, proxyCouldRead } from './access.ts';
import type { FileSource } from './source.ts';

/** Tenants choose the URL, so the operator's password goes only to the hosts that the operator has listed. */
function operatorAuthorization(url: URL, access: Access): Pick<DownloadOptions, 'authorization' | 'signInAdvice'> {
  const { settings } = access;
  if (settings['deploy.image_server_auth_strategy'] !== 'http_basic') return {};
  const hosts = settings['deploy.image_server_auth_hosts'];
  const withheld = 'deploy.image_server_password was not sent, because';
  if (!(hosts.length > 0 ? listsHost(hosts, hostOf(url)) : isLoopback(url.hostname)))
    return { signInAdvice: `${withheld} that host is not in the setting deploy.image_server_auth_hosts` };
  if (proxyCouldRead(access, url)) return { signInAdvice: `${withheld} the node's own proxy could read it` };
  const { 'deploy.image_server_user': user, 'deploy.image_server_password': password } = settings;
  if (user === null || password === null)
    throw new Error(
      'The strategy http_basic needs the settings deploy.image_server_user and deploy.image_server_password.',
    );
  return { authorization: `Basic ${Buffer.from(`${user}:${password}`).toString('base64')}` };
}

export function httpSource(address: string, access: Access): FileSource {
  const url = new URL(address);
  const own = basicAuthOf(url);
  const options = { ...access.download, ...(own ? { authorization: own } : operatorAuthorization(url, access)) };
  const { authorization } = options;
  const open: FileSource['open'] = (signal) => openDownload(address, { ...options, signal });
  const isPublic = authorization === undefined && (url.protocol === 'http:' || options.ca === undefined);
  return {
    name: showUrl(address),
    path: unescape(url.pathname),
    // Through a node's own proxy, the same URL can be another file, or one that only that proxy's user may read.
    identity: [url.href, authorization ?? '', options.proxies?.http ?? '', options.proxies?.https ?? ''],
    origin: isPublic ? { url: async () => address, open } : undefined,
    async version(signal) {
      const headers = await fetchHeaders(address, { ...options, signal });
      const version = versionOf(headers);
      return version && `${version} ${headers['content-length']}`;
    },
    open,
  };
}
