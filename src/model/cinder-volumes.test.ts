import { expect, test } from 'vitest';
import { checkCinderVolumes, cinderConnector } from './cinder-volumes.ts';
import type { Node } from './node.ts';
import type { VolumeConnector, VolumeTarget } from './resources.ts';

const connectorsOf = (types: string) =>
  (types.match(/\w+/g) ?? []).map((type, index) => ({ type, connector_id: `${type}-${index}` }) as VolumeConnector);
const nodeWith = (capabilities: string) => ({ uuid: 'node', properties: { capabilities } }) as unknown as Node;

function problemOf(capabilities: string, types: string, fields: Partial<VolumeTarget>) {
  const target = { volume_id: crypto.randomUUID(), volume_type: 'iscsi', boot_index: 0, ...fields } as VolumeTarget;
  try {
    checkCinderVolumes(nodeWith(capabilities), { connectors: connectorsOf(types), targets: [target] });
    return 'none';
  } catch (error) {
    return (error as Error).message;
  }
}

test.each([
  ['iscsi_boot:True', 'iqn', {}, 'none'],
  ['', 'iqn', { boot_index: 1 }, 'none'],
  ['', 'wwpn wwnn', { boot_index: 1, volume_type: 'fibre_channel' }, 'none'],
  ['iscsi_boot:false', 'iqn', {}, 'add iscsi_boot:true'],
  ['iscsi_boot:true', 'ip', {}, 'iscsi_boot needs a volume connector of type iqn'],
  ['', 'iqn', { boot_index: 1, volume_type: 'fibre_channel' }, 'connector of type wwpn'],
  ['', 'iqn wwpn', { boot_index: 1 }, 'one volume connector of type wwnn for each'],
  ['iscsi_boot:true', 'iqn', { volume_type: 'rbd' }, 'must be iscsi or fibre_channel'],
  ['iscsi_boot:true', 'iqn', { volume_id: 'db-root' }, 'must be the UUID'],
])('with "%s", the connectors %s and %o, the problem is: %s', (capabilities, types, fields, problem) => {
  expect(problemOf(capabilities, types, fields)).toContain(problem);
});

test.each([
  ['iqn', { initiator: 'iqn-0' }],
  ['iqn ip iqn', { initiator: 'iqn-0', ip: 'ip-1', multipath: true }],
  ['wwpn wwnn wwpn wwnn', { wwpns: ['wwpn-0', 'wwpn-2'], wwnns: ['wwnn-1', 'wwnn-3'], multipath: true }],
])('the connectors %s are described to Cinder', (types, described) => {
  expect(cinderConnector(nodeWith(''), connectorsOf(types))).toEqual({ host: 'node', ...described });
});

test('an address alone reaches no volume', () => {
  expect(() => cinderConnector(nodeWith(''), connectorsOf('ip'))).toThrow('Add one to the node');
});
