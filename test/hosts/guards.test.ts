// What keeps a host's machine from being erased by a slip. Hosts are paused, so that no BMC is asked.
import { expect, test } from 'vitest';
import { createClient } from '../../src/client/index.ts';
import { hostMatcher } from '../../src/model/host-selector.ts';
import { apiForSuite } from '../support/api.ts';
import { hostDocument, yamlOf } from '../support/hosts.ts';
import { wrought } from '../support/service.ts';

const api = apiForSuite();
const annotations = { 'baremetalhost.metal3.io/paused': '' };

function apply(name: string, spec = {}, labels = {}) {
  const bmc = { address: `redfish://127.0.0.1:9/redfish/v1/Systems/${name}`, credentialsName: 'bmc' };
  const text = yamlOf(hostDocument(name, { online: true, bmc, ...spec }, { annotations, labels }));
  return createClient({ url: api.service().url }).hosts.apply({ files: [{ name: 'host.yaml', text }] });
}

test('asks before it erases a machine that was externally provisioned, though not yet adopted', async () => {
  expect(await apply('used', { externallyProvisioned: true })).toMatchObject({ applied: true });
  expect(await apply('used')).toMatchObject({ applied: false, unconfirmed: [{ host: 'default/used' }] });
});

test('refuses a selector that would reach the hosts which it was to spare', async () => {
  await apply('spared', {}, { rack: 'r12', state: 'available' });
  await apply('meant', {}, { rack: 'r20' });
  const { url } = api.service();
  const all = await createClient({ url }).hosts.list();
  const names = (selector: string) => all.filter(hostMatcher(selector, all)).map(({ metadata }) => metadata.name);
  expect(names('rack=*,rack!=r1*')).toEqual(['meant']);
  expect(names('state=available')).toEqual([]);
  expect(() => names('state!=provisoned')).toThrow('Did you mean "provisioned"');
  expect(() => names('rack!=')).toThrow('KEY=VALUE');
  expect(() => names('rack!=R12')).toThrow('Did you mean "r12"');
  const { stderr } = await wrought(['delete', 'host', '-l', 'rak!=r12', '--yes', '--url', url], { accept: [2] });
  expect(stderr).toContain('Did you mean "rack"');
});
