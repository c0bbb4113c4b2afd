// Nothing here opens a connection.
import { expect, it } from 'vitest';
import { hostOf } from '../../base/http-request.ts';
import { barOf, tenantBars } from './tenant-bar.ts';

const bar = barOf({
  exceptions: ['127.0.0.9', 'shared.test'],
  bmcs: new Set(['10.1.0.5', 'fd00::5', 'bmc.test']),
  ownAddresses: ['10.0.0.1'],
  ownPorts: new Set([6385]),
});

it.each<[string, string[], string | undefined]>([
  ['127.0.0.1', [], 'loopback'],
  ['0x7f.1', [], 'loopback'],
  ['[::1]', [], 'loopback'],
  ['[::ffff:127.0.0.1]', [], 'loopback'],
  ['[64:ff9b::7f00:1]', [], 'loopback'],
  ['a.LOCALHOST.', [], 'loopback'],
  ['images.test', ['10.0.0.7', '127.0.0.1'], 'loopback'],
  ['10.1.0.5:8080', [], 'a BMC'],
  ['[::ffff:10.1.0.5]', [], 'a BMC'],
  ['bmc.test.', [], 'a BMC'],
  ['images.test', ['FD00:0::5'], 'a BMC'],
  ['10.0.0.1:6385', [], 'this service itself'],
  ['127.0.0.9:6385', [], 'this service itself'],
  ['10.0.0.1:8080', [], undefined],
  ['10.0.0.7:6385', [], undefined],
  ['images.test', ['192.168.1.4'], undefined],
  ['127.0.0.9', [], undefined],
  ['shared.test', ['10.1.0.5'], undefined],
])('%s at %j leads to %s', (host, addresses, place) => {
  const url = new URL(`http://${host}/`);
  expect(bar(hostOf(url), addresses, Number(url.port || 80))).toBe(place && `it leads to ${place}`);
});

it('knows the BMCs of the moment, however their address is stored', async () => {
  const stored = [null, '10.1.0.5:443', '[fd00::5]:623'];
  const barNow = tenantBars({ ports: new Set(), bmcAddresses: async () => stored }, []);
  const barred = async () => {
    const now = await barNow();
    return ['10.1.0.5', 'fd00::5', '10.1.0.6'].filter((host) => now(host, [], 80));
  };
  expect(await barred()).toEqual(['10.1.0.5', 'fd00::5']);
  stored.push('10.1.0.6:161/3');
  expect(await barred()).toHaveLength(3);
});
