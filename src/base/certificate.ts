import { isIP, isIPv6 } from 'node:net';
import type { ConnectionOptions, PeerCertificate, TLSSocket } from 'node:tls';

// Not `import`, which the bundler would move to the start of every command.
const { X509Certificate } = process.getBuiltinModule('node:crypto');
const { checkServerIdentity: checkName, connect, createSecureContext } = process.getBuiltinModule('node:tls');

/** For the TLS option of the same name. Debian 13's Node treats an IPv6 address as a host name, and so refuses it. */
export function checkServerIdentity(host: string, certificate: PeerCertificate): Error | undefined {
  return isIPv6(host) && new X509Certificate(certificate.raw).checkIP(host) ? undefined : checkName(host, certificate);
}

/** Saves reading the system's authorities for each connection. */
const trustsAnything = { secureContext: createSecureContext({ ca: [] }), rejectUnauthorized: false };

type TlsPeer = Omit<ConnectionOptions, 'ca'> & { host: string; ca?: ConnectionOptions['ca'] | false };

/** `ca: false` trusts any certificate. */
export function connectTls({ ca, servername, ...options }: TlsPeer): TLSSocket {
  return connect({
    ...options,
    servername: servername ?? (isIP(options.host) ? undefined : options.host),
    checkServerIdentity,
    ...(ca !== false ? { ca } : options.cert ? { rejectUnauthorized: false } : trustsAnything),
  });
}
