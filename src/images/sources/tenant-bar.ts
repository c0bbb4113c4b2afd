// The addresses that a tenant's URL must not reach: loopback, any BMC, and the service's own listeners. Other ports on
// this host's external addresses stay open, since an image server often runs beside the service.
import { lookup } from 'node:dns/promises';
import { isIP } from 'node:net';
import { networkInterfaces } from 'node:os';
import { steadyNow, waitAtMost } from '../../base/clock.ts';
import { type Bar, listsHost, loopbackHosts, plainHost } from '../../base/host-rules.ts';
import { createLimiter } from '../../base/limiter.ts';

/** What the service knows of its own installation. */
export interface OwnEndpoints {
  /** The `bmc_address` of every node. */
  bmcAddresses(): Promise<Iterable<string | null>>;
  /** The ports on which it listens. */
  ports: ReadonlySet<number>;
}

export interface Barred {
  /** The setting images.tenant_allowed_hosts. */
  exceptions: readonly string[];
  /** Names and addresses, as plainHost() gives them. */
  bmcs: ReadonlySet<string>;
  ownAddresses: readonly string[];
  ownPorts: ReadonlySet<number>;
}

export function barOf({ exceptions, bmcs, ownAddresses, ownPorts }: Barred): Bar {
  return (host, addresses, port) => {
    const names = [host, ...addresses].map(plainHost);
    const isOwn = names.some((name) => listsHost([...loopbackHosts, ...ownAddresses], name));
    if (isOwn && ownPorts.has(port)) return 'it leads to this service itself';
    if (listsHost(exceptions, host) || (addresses.length > 0 && addresses.every((each) => listsHost(exceptions, each))))
      return undefined;
    if (names.some((name) => listsHost(loopbackHosts, name))) return 'it leads to loopback';
    return names.some((name) => bmcs.has(name)) ? 'it leads to a BMC' : undefined;
  };
}

const rememberMs = 60_000;
const timeoutMs = 10_000;

/** Returns a function that gives the current restrictions. BMC host names are resolved again after a minute. */
export function tenantBars(installation: OwnEndpoints, exceptions: readonly string[]): () => Promise<Bar> {
  const turns = createLimiter(2);
  let named = new Map<string, { addresses: string[]; until: number; lookedUp: Promise<void> }>();

  function resolve(name: string): NonNullable<ReturnType<typeof named.get>> {
    const known = named.get(name);
    if (known && known.until > steadyNow()) return known;
    // If a lookup fails, the name keeps its earlier addresses.
    const entry = { addresses: known?.addresses ?? [], until: Infinity, lookedUp: Promise.resolve() };
    entry.lookedUp = turns
      .run(() => lookup(name, { all: true }))
      .then((found) => void (entry.addresses = found.map(({ address }) => plainHost(address))))
      .catch(() => {})
      .finally(() => (entry.until = steadyNow() + rememberMs));
    return entry;
  }

  return async () => {
    const hosts = [...(await installation.bmcAddresses())].flatMap((address) =>
      address === null ? [] : plainHost(address.replace(/:\d+(\/.*)?$/, '')),
    );
    const entries = new Map([...new Set(hosts)].filter((host) => !isIP(host)).map((name) => [name, resolve(name)]));
    named = entries;
    await waitAtMost(timeoutMs, Promise.all([...entries.values()].map(({ lookedUp }) => lookedUp)));
    return barOf({
      exceptions,
      bmcs: new Set([...hosts, ...[...entries.values()].flatMap(({ addresses }) => addresses)]),
      ownAddresses: Object.values(networkInterfaces()).flatMap((each) => each?.map(({ address }) => address) ?? []),
      ownPorts: installation.ports,
    });
  };
}
