import { expect, test } from 'vitest';
import { defaultSettings, type Settings } from '../../model/settings/index.ts';
import { dnsmasqConfig } from './config.ts';

const network = { address: '192.0.2.1', netmask: '255.255.255.0', prefix: 24 };
const good = { 'dhcp.interface': 'eth1', 'dhcp.range': ['192.0.2.100', '192.0.2.200'] };
const config = (change: Partial<Settings>, url = 'http://192.0.2.1:7385') =>
  dnsmasqConfig({ settings: { ...defaultSettings, ...good, ...change }, network, url, answersStrangers: false });

test.each([
  [{ 'dhcp.interface': 'eth1\ndhcp-script=/bin/sh' }, 'dhcp.interface'],
  [{ 'dhcp.interface': 'eth*' }, 'dhcp.interface'],
  [{ 'dhcp.range': [] }, 'set dhcp.mode to proxy'],
  [{ 'dhcp.range': ['192.0.2.100', '192.0.3.1'] }, '192.0.2.1/24'],
  [{ 'dhcp.range': ['192.0.2.100', '192.0.2.200\nport=53'] }, 'dhcp.range'],
  [{ 'dhcp.router': 'gateway' }, 'dhcp.router'],
  [{ 'dhcp.dns_servers': ['192.0.2.2 #'] }, 'dhcp.dns_servers'],
])('%j is refused', (change, words) => {
  expect(() => config(change)).toThrow(words);
});

test.each(['https://192.0.2.1', 'http://a/b,c', 'http://a/${x}', `http://${'a'.repeat(100)}`])(
  '%s is refused',
  (url) => {
    expect(() => config({}, url)).toThrow('machines.url');
  },
);

test('only the mode server gives out addresses', () => {
  expect(config({})).toContain('dhcp-range=192.0.2.100,192.0.2.200,255.255.255.0,3600\n');
  expect(config({ 'dhcp.mode': 'proxy' }).match(/^dhcp-range.*/gm)).toEqual([
    'dhcp-range=192.0.2.1,proxy,255.255.255.0',
  ]);
  expect(config({ 'dhcp.mode': 'tftp' })).not.toContain('dhcp-range');
});
