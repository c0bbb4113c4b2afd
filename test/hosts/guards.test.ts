// What keeps a host's machine from being erased by a slip. Hosts are paused, so that no BMC is asked.
import { expect, test } from 'vitest';
import { createClient } from '../../src/client/index.ts';
import { apiForSuite } from '../support/api.ts';
import { hostDocument, yamlOf } from '../support/hosts.ts';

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
