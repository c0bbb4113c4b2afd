// Checks a tenant's URL that a BMC or a machine will fetch. The service can check only the host's addresses, and where
// the server redirects a HEAD request. A server that the service cannot reach passes.
import { lookup } from 'node:dns/promises';
import { unlessAborted } from '../../base/abort.ts';
import { withDeadline } from '../../base/clock.ts';
import { type DownloadOptions, fetchHeaders, showUrl } from '../../base/download.ts';
import { checkHost, HostRefused, type HostRules } from '../../base/host-rules.ts';
import { hostOf, portOf } from '../../base/http-request.ts';
import { forbidden } from '../../model/errors.ts';

const timeoutMs = 5000;

async function follow(address: string, rules: HostRules, options: DownloadOptions): Promise<void> {
  const url = URL.parse(address);
  // Parsers disagree on the host of such a URL.
  if (!url || !/^[a-z]+:\/\/([^\s\\/?#@]*@)?[^\s\\/?#@%]+([/?#]|$)/i.test(address))
    throw new HostRefused('its host is not written plainly');
  checkHost(rules, hostOf(url), [], portOf(url));
  const found = await unlessAborted(lookup(hostOf(url), { all: true }), options.signal);
  checkHost(
    rules,
    hostOf(url),
    found.map(({ address: each }) => each),
    portOf(url),
  );
  // Skip the certificate check: the answer is not used, and the BMC may trust a certificate that we don't.
  if (/^https?:$/.test(url.protocol)) await fetchHeaders(address, { ...options, rules, ca: false, retryMs: 0 });
}

/** Wrought's account in Swift holds every project's images. */
export const swiftIsNotForTenants = (address: string): Error =>
  forbidden(
    `${showUrl(address)} is refused: only a system admin may name an object in Swift. Use Glance, or a temporary URL.`,
  );

/** Throws a Refusal if the URL leads to an address that tenants may not use. */
export async function checkHandedOn(address: string, options: DownloadOptions): Promise<void> {
  if (URL.parse(address)?.protocol === 'swift:') throw swiftIsNotForTenants(address);
  const rules = { allowed: [], denied: [], bar: options.rules?.bar };
  const late = (): Error => new Error('No answer.');
  try {
    await withDeadline(timeoutMs, options.signal, late, (signal) => follow(address, rules, { ...options, signal }));
  } catch (error) {
    options.signal.throwIfAborted();
    const refusal = [error, (error as Error).cause].find((each) => each instanceof HostRefused);
    if (refusal) throw forbidden(`${showUrl(address)} is refused: ${refusal.message}.`);
  }
}
