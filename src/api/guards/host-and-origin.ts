// Stops other websites from using the service through a visitor's browser: by DNS rebinding (the Host check), or by a
// cross-site request (the Origin check). Other clients are not affected.
import { X509Certificate } from 'node:crypto';
import { isIP, type Socket } from 'node:net';
import { hostname } from 'node:os';
import { TLSSocket } from 'node:tls';
import type { FastifyRequest } from 'fastify';
import { clip } from '../../base/text.ts';
import { forbidden } from '../../model/errors.ts';
import type { Settings } from '../../model/settings/index.ts';
import { tlsOptions } from './listener-options.ts';

const parseUrl = (text: string | null): URL | undefined => (text && URL.canParse(text) ? new URL(text) : undefined);

function hostCheck(settings: Settings, listenHosts: readonly string[]): (host: string, socket: Socket) => boolean {
  const published = [
    settings['api.public_endpoint'],
    settings['machines.url'],
    settings['deploy.external_http_url'],
  ].flatMap((url) => parseUrl(url)?.hostname ?? []);
  const names = ['localhost', hostname(), ...listenHosts, ...published, ...settings['api.allowed_hosts']].map((name) =>
    name.toLowerCase(),
  );
  const certificates = [tlsOptions(settings, 'api'), tlsOptions(settings, 'machines')].flatMap((tls) =>
    tls ? new X509Certificate(tls.cert) : [],
  );
  return (host, socket) => {
    const [, ipv6, name] = /^(?:\[([\da-f:.]+)\]|([\w.-]+?)\.?)(?::\d*)?$/.exec(host.toLowerCase()) ?? [];
    // DNS rebinding needs a name, so an IP address is always accepted.
    if (isIP(ipv6 ?? name ?? '')) return true;
    if (name === undefined) return false;
    return (
      names.some((known) => known === name || (/^\*(\.|$)/.test(known) && name.endsWith(known.slice(1)))) ||
      certificates.some((certificate) => certificate.checkHost(name) !== undefined) ||
      // A renewed certificate may have more names.
      (socket instanceof TLSSocket && socket.getX509Certificate()?.checkHost(name) !== undefined)
    );
  };
}

function comesFromAnotherSite(request: FastifyRequest, publicOrigin: string | undefined): boolean {
  const { origin, 'sec-fetch-site': site, 'sec-fetch-mode': mode } = request.headers;
  if (origin !== undefined) {
    const url = parseUrl(origin);
    // The scheme is not compared, because a proxy may have ended TLS.
    return !url || (url.origin !== publicOrigin && url.host !== parseUrl(`${url.protocol}//${request.host}`)?.host);
  }
  // An image or a link sends no Origin. Links may lead to our pages but not into the API, where a lookup uses up a
  // token.
  const followsLink = mode === 'navigate' && !request.routeOptions.url?.startsWith('/v1/');
  return (site === 'cross-site' || site === 'same-site') && !followsLink;
}

/** An `onRequest` hook for both listeners. `listenHosts` are the hosts that they were told to listen on. */
export function guardHostAndOrigin(
  settings: Settings,
  listenHosts: readonly string[] = [],
): (request: FastifyRequest) => Promise<void> {
  const isOurs = hostCheck(settings, listenHosts);
  const publicOrigin = parseUrl(settings['api.public_endpoint'])?.origin;
  return async (request) => {
    // Check both Host and X-Forwarded-Host, since a page can set the second on requests to its own origin.
    for (const host of new Set([request.headers.host, request.host])) {
      if (host && !isOurs(host, request.socket))
        throw forbidden(
          `The Host "${clip(host, 100)}" is not a name of this service. If it should be, add it to api.allowed_hosts.`,
        );
    }
    if (comesFromAnotherSite(request, publicOrigin))
      throw forbidden(
        "This request comes from another site's page (Origin), and is refused. " +
          'If a proxy serves this service under another URL, set api.public_endpoint to it.',
      );
  };
}
