// TLS on the listener for machines. Our agent asks for the service's own certificate by name, and pins its authority.
// Everyone else gets the operator's certificate, if there is one.
import { once } from 'node:events';
import { isIP } from 'node:net';
import { connect, createSecureContext, createServer, type Server, type TlsOptions } from 'node:tls';
import type { ListenerTls } from '../api/guards/listener-options.ts';
import { hostOf } from '../base/http-request.ts';
import { codeOf, messageOf } from '../base/text.ts';
import { isHttps, type MachineEndpoint } from '../model/machine-endpoint.ts';
import type { ServiceTrust } from '../netboot/files.ts';
import type { App } from '../services/app.ts';
import { ownAuthority } from '../services/authority.ts';
import { serviceName } from '../wire/protocol.ts';
import { serverCertificate } from '../wire/x509.ts';

export interface MachinesTls {
  server: () => Promise<Server>;
  trust: () => Promise<ServiceTrust>;
  /** Replaces the operator's certificate for new connections. */
  renew: (renewed: ListenerTls) => void;
}

/** Certificates are made only when the first machine connects, by which time `endpoint` is complete. */
export function machinesTls(app: App, endpoint: MachineEndpoint, operators: ListenerTls | null): MachinesTls {
  const { settings, store, log } = app;

  async function make(): Promise<{ server: Server; authority: string }> {
    const authority = await ownAuthority(store);
    const urls = [endpoint.url, endpoint.tlsUrl, settings['deploy.external_http_url'] ?? endpoint.url];
    const own = {
      ...(await serverCertificate(authority, [serviceName, ...new Set(urls.map((url) => hostOf(new URL(url))))])),
      minVersion: `TLSv${settings['api.tls_minimum_version']}` as const,
      ciphers: settings['api.tls_ciphers'] ?? undefined,
    };
    const context = createSecureContext(own);
    const SNICallback: TlsOptions['SNICallback'] = (name, use) => use(null, name === serviceName ? context : undefined);
    return { server: createServer(operators ? { ...operators, SNICallback } : own), authority: authority.cert };
  }

  let made: ReturnType<typeof make> | undefined;
  const identity = (): ReturnType<typeof make> =>
    (made ??= make().catch((error: unknown) => {
      made = undefined;
      log.error({ error: messageOf(error) }, 'The certificate for machines could not be made');
      throw error;
    }));

  return {
    server: async () => (await identity()).server,
    renew(renewed) {
      operators = renewed;
      made = undefined;
    },
    async trust() {
      const ca = operators?.cert.toString();
      // An https address may be a proxy's, with a certificate that we don't know.
      if (isHttps(endpoint.url)) return { ca };
      const { authority } = await identity();
      return { ca: ca ?? authority, authority };
    },
  };
}

/** Whether something at this address answers a TLS greeting in plain text, as an HTTP proxy does. */
export async function refusesTls(url: URL): Promise<boolean> {
  const host = hostOf(url);
  const servername = isIP(host) ? undefined : host;
  const socket = connect({ host, port: Number(url.port || 443), servername, rejectUnauthorized: false });
  try {
    await once(socket, 'secureConnect', { signal: AbortSignal.timeout(5000) });
    return false;
  } catch (error) {
    return /^ERR_SSL_(WRONG_VERSION_NUMBER|PACKET_LENGTH_TOO_LONG)$/.test(codeOf(error) ?? '');
  } finally {
    socket.on('error', () => {}).destroy();
  }
}
