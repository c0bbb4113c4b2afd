import { X509Certificate } from 'node:crypto';
import { isIPv6 } from 'node:net';
import { checkServerIdentity as checkName, type PeerCertificate } from 'node:tls';
import { run } from './spawn.ts';

/** A new key and its self-signed certificate, in PEM, that never touch a disk. It needs openssl. */
export async function throwawayCertificate(name: string, signal?: AbortSignal): Promise<{ key: string; cert: string }> {
  const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:prime256v1', '-nodes', '-keyout', '-'];
  const { stdout } = await run('openssl', ['req', '-x509', '-days', '365', ...key, '-subj', `/CN=${name}`], { signal });
  const start = stdout.indexOf('-----BEGIN CERTIFICATE-----');
  return { key: stdout.slice(0, start), cert: stdout.slice(start) };
}

/** For the TLS option of this name. Debian 13's Node takes an IPv6 address for a name, and so refuses every one. */
export function checkServerIdentity(host: string, certificate: PeerCertificate): Error | undefined {
  return isIPv6(host) && new X509Certificate(certificate.raw).checkIP(host) ? undefined : checkName(host, certificate);
}
