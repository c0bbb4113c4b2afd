import { run } from './spawn.ts';

/** A new key and its self-signed certificate, in PEM, that never touch a disk. It needs openssl. */
export async function throwawayCertificate(name: string, signal?: AbortSignal): Promise<{ key: string; cert: string }> {
  const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:prime256v1', '-nodes', '-keyout', '-'];
  const { stdout } = await run('openssl', ['req', '-x509', '-days', '365', ...key, '-subj', `/CN=${name}`], { signal });
  const start = stdout.indexOf('-----BEGIN CERTIFICATE-----');
  return { key: stdout.slice(0, start), cert: stdout.slice(start) };
}
