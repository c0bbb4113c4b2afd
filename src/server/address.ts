import { networkInterfaces } from 'node:os';
import type { Settings } from '../model/settings/index.ts';

export interface Address {
  host: string;
  port: number;
}

export function parseAddress(text: string, what: string): Address {
  const [, bracketed, bare, port = ''] = /^(?:\[([0-9a-f:.]+)\]|([^\s:/[\]]+)):(\d{1,5})$/i.exec(text.trim()) ?? [];
  const host = bracketed ?? bare;
  if (host && Number(port) <= 65_535) return { host, port: Number(port) };
  throw new Error(`${what} must be HOST:PORT, such as 127.0.0.1:6385 or [::1]:6385; "${text}" is not.`);
}

const isWildcard = (host: string): boolean => host === '0.0.0.0' || host === '::';

export function urlOf({ host, port }: Address, secure: boolean): string {
  return `${secure ? 'https' : 'http'}://${host.includes(':') ? `[${host}]` : host}:${port}`;
}

/** A listener on every interface is named by this host's first outside address, IPv4 if it has one. */
export function reachable(address: Address): Address {
  if (!isWildcard(address.host)) return address;
  const all = Object.values(networkInterfaces()).flatMap((each) => each ?? []);
  // A link-local address means nothing without the name of the other side's interface.
  const usable = all.filter((each) => !each.internal && !each.scopeid);
  const outside = usable.find(({ family }) => family === 'IPv4') ?? (address.host === '::' ? usable[0] : undefined);
  return { ...address, host: outside?.address ?? '127.0.0.1' };
}

/** By default the API's port plus 1000; any free one where that can't be. */
export function machinesAddress(settings: Settings, { host, port }: Address): Address {
  if (settings['machines.listen']) return parseAddress(settings['machines.listen'], 'machines.listen');
  return { host, port: port === 0 || port + 1000 > 65_535 ? 0 : port + 1000 };
}

export function givenMachinesUrl(settings: Settings): string | undefined {
  const url = settings['machines.url']?.replace(/\/+$/, '');
  if (url === undefined || (/^https?:\/\/[^?#@\s]+$/.test(url) && URL.canParse(url))) return url;
  throw new Error('machines.url must be an address such as http://192.0.2.10:7385.');
}
