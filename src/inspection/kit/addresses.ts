import ipaddr from 'ipaddr.js';

/** The address without its zone, as in `fe80::1%eth0`. */
export const withoutZone = (address: string): string => address.replace(/%.*/s, '');

export function isLoopbackAddress(address: string): boolean {
  return ipaddr.isValid(address) && ipaddr.process(address).range() === 'loopback';
}

/** A bare address stands for a network of one. */
export function isNetwork(network: string): boolean {
  return ipaddr.isValidCIDR(network) || ipaddr.isValid(network);
}

/** False for text that is no address. */
export function inNetwork(address: string, network: string): boolean {
  if (!ipaddr.isValid(address)) return false;
  const parsed = ipaddr.parse(address);
  const [base, bits] = network.includes('/') ? ipaddr.parseCIDR(network) : [ipaddr.parse(network), undefined];
  return parsed.kind() === base.kind() && parsed.match(base, bits ?? base.toByteArray().length * 8);
}

export function formatAddress(bytes: Uint8Array): string {
  return ipaddr.fromByteArray([...bytes]).toString();
}
