import { expect, test } from 'vitest';
import { fitsFilter, type NeutronPort } from './api.ts';
import type { Site } from './binding.ts';
import { vifProblem } from './tenant-ports.ts';

const port = {
  id: 'ab',
  device_id: 'vm',
  device_owner: 'compute:nova',
  'binding:host_id': 'hypervisor',
  'binding:vif_type': 'ovs',
  'binding:vnic_type': 'normal',
} as NeutronPort;

test.each([
  [{ id: 'ab' }, true],
  [{ id: ['cd', 'ab'], device_id: 'vm' }, true],
  [{ id: 'AB' }, false],
  [{ id: 'ab ' }, false],
  [{ id: '' }, false],
  [{ id: [] }, false],
  [{ id: 'ab', 'binding:host_id': 'node' }, false],
])('a port that Neutron lists for %j counts: %s', (filter, fits) => {
  expect(fitsFilter(port, filter)).toBe(fits);
});

const site = { node: { uuid: 'node', instance_uuid: 'instance' }, cables: { ports: [] } } as unknown as Site;

test.each([
  [{}, 'in use by another server'],
  [{ 'binding:vnic_type': 'baremetal' }, 'bound to another node'],
  [{ device_owner: 'network:dhcp' }, 'belongs to network:dhcp'],
  [{ device_owner: 'baremetal:none', 'binding:host_id': 'node' }, 'belongs to baremetal:none'],
])('a port with %j is no VIF: %s', (fields, problem) => {
  expect(vifProblem(site, { ...port, ...fields })).toContain(problem);
});

test.each([
  { device_id: 'instance' },
  { device_id: '' },
  { 'binding:vif_type': 'unbound' },
  { 'binding:vif_type': 'binding_failed' },
  { 'binding:host_id': 'node', 'binding:vnic_type': 'baremetal' },
])('a port with %j can be a VIF', (fields) => {
  expect(vifProblem(site, { ...port, ...fields })).toBeUndefined();
});
