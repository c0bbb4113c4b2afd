import { unescape } from 'node:querystring';
import { fetchHeaders, openDownload, showUrl, versionOf } from '../../base/download.ts';
import { listsHost } from '../../base/host-rules.ts';
import { basicAuthOf, hostOf } from '../../base/http-request.ts';
import type { Settings } from '../../model/settings/index.ts';
import type { Access } from '../access.ts';
import type { Source } from './source.ts';

function operatorAuthorization(url: URL, settings: Settings): string | undefined {
  const hosts = settings['deploy.image_server_auth_hosts'];
  if (settings['deploy.image_server_auth_strategy'] !== 'http_basic') return undefined;
  if (hosts.length > 0 && !listsHost(hosts, hostOf(url))) return undefined;
  const { 'deploy.image_server_user': user, 'deploy.image_server_password': password } = settings;
  if (user === null || password === null)
    throw new Error(
      'The strategy http_basic needs the settings deploy.image_server_user and deploy.image_server_password.',
    );
  return `Basic ${Buffer.from(`${user}:${password}`).toString('base64')}`;
}

export function httpSource(address: string, access: Access): Source {
  const url = new URL(address);
  const authorization = basicAuthOf(url) ?? operatorAuthorization(url, access.settings);
  const options = { ...access.download, authorization };
  return {
    name: showUrl(address),
    path: unescape(url.pathname),
    // Through a node's own proxy, the same URL can be another file, or one that only that proxy's user may read.
    identity: [url.href, authorization ?? '', options.proxies?.http ?? '', options.proxies?.https ?? ''],
    isPublic: authorization === undefined && (url.protocol === 'http:' || options.ca === undefined),
    async version(signal) {
      const headers = await fetchHeaders(address, { ...options, signal });
      const version = versionOf(headers);
      return version && `${version} ${headers['content-length']}`;
    },
    open: (signal) => openDownload(address, { ...options, signal }),
  };
}
