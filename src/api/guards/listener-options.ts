import { readFileSync } from 'node:fs';
import type { ServerOptions } from 'node:https';
import { createSecureContext } from 'node:tls';
import { messageOf } from '../../base/text.ts';
import type { Settings } from '../../model/settings/index.ts';

export type Listener = 'api' | 'machines';

export type ListenerTls = ServerOptions & { cert: Buffer };

/** To be spread into Fastify's options. */
export interface ListenerOptions {
  https: ListenerTls | null;
  trustProxy: string[] | false;
}

export function listenerOptions(settings: Settings, listener: Listener): ListenerOptions {
  const behindProxy = settings['oslo_middleware.enable_proxy_headers_parsing'];
  return { https: tlsOptions(settings, listener), trustProxy: behindProxy && [...settings['api.trusted_proxies']] };
}

/** Null where the listener speaks plain HTTP. Throws, naming the setting, if TLS could not work. */
export function tlsOptions(settings: Settings, listener: Listener): ListenerTls | null {
  const switchName = listener === 'api' ? 'api.enable_ssl_api' : 'machines.enable_tls';
  const wantsClientCertificate = settings[`${listener}.client_ca_file`] !== null;
  if (!settings[switchName]) {
    if (wantsClientCertificate) throw new Error(`${listener}.client_ca_file needs ${switchName}=true.`);
    return null;
  }

  const read = (name: `${Listener}.${'cert' | 'key' | 'client_ca'}_file`): Buffer => {
    const path = settings[name];
    if (path === null) throw new Error(`${switchName} needs ${name}.`);
    try {
      const pem = readFileSync(path);
      if (!pem.includes('-----BEGIN ')) throw new Error(`${path} is not in PEM format`);
      return pem;
    } catch (error) {
      throw new Error(`${name} cannot be read: ${messageOf(error)}.`, { cause: error });
    }
  };
  const section = settings[`${listener}.cert_file`] === null ? 'api' : listener;
  const options = {
    cert: read(`${section}.cert_file`),
    key: read(`${section}.key_file`),
    minVersion: `TLSv${settings['api.tls_minimum_version']}` as const,
    ciphers: settings['api.tls_ciphers'] ?? undefined,
    ...(wantsClientCertificate && {
      ca: read(`${listener}.client_ca_file`),
      requestCert: true,
      rejectUnauthorized: true,
    }),
  };
  try {
    createSecureContext(options);
  } catch (error) {
    const names = `${section}.cert_file, ${section}.key_file and api.tls_ciphers`;
    throw new Error(`TLS does not work with these ${names}: ${messageOf(error)}.`, { cause: error });
  }
  return options;
}
