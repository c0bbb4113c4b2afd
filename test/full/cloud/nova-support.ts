// Nodes that Nova offers, and alice's servers on them.
import { randomBytes } from 'node:crypto';
import { expect } from 'vitest';
import type { JsonObject } from '../../../src/base/json.ts';
import { as, cloudFacts, openstack } from '../../support/cloud.ts';
import type * as lab from '../../support/lab.ts';
import { addConnector } from './cinder-support.ts';
import { cabledNode } from './neutron-support.ts';

/** Each look costs a Python service some processor time. */
export const slowly = { timeout: 600_000, interval: 1000 };

export const nova = async (method: string, path: string, body?: unknown, who: 'alice' | 'admin' = 'alice') =>
  openstack('nova', method, path, body, { ...(await as(who)), 'openstack-api-version': 'compute 2.60' });

export const placement = (method: string, path: string) =>
  openstack('placement', method, path, undefined, { 'openstack-api-version': 'placement 1.18' });

type ClassedNode = { uuid: string; resourceClass: string };

export const isOffered = async (node: ClassedNode) =>
  node.uuid in (await placement('GET', `/allocation_candidates?resources=${node.resourceClass}:1`)).provider_summaries;

/** One of its own, so that a flavor fits no other node. Returns its name in Placement. */
export async function giveResourceClass(api: lab.Operator, uuid: string) {
  const name = `test_${randomBytes(3).toString('hex')}`;
  await placement('PUT', `/resource_classes/CUSTOM_${name.toUpperCase()}`);
  await api.set(uuid, 'resource_class', name);
  return `CUSTOM_${name.toUpperCase()}`;
}

export async function availableNode(api: lab.Operator, machine: lab.LabMachine, fields: JsonObject = {}) {
  const node = await cabledNode(api, machine, fields);
  const resourceClass = await giveResourceClass(api, node.uuid);
  if (fields.storage_interface) await addConnector(api, node.uuid);
  await api.drive(node.uuid, 'provide');
  return { ...node, resourceClass };
}

export type OfferedNode = Awaited<ReturnType<typeof availableNode>>;

export async function untilOffered(node: ClassedNode) {
  await expect.poll(() => isOffered(node), slowly).toBe(true);
  const mapped = async () => (await nova('GET', '/os-hypervisors', undefined, 'admin')).hypervisors;
  await expect.poll(mapped, slowly).toContainEqual(expect.objectContaining({ hypervisor_hostname: node.uuid }));
}

export async function flavorFor({ resourceClass }: ClassedNode, sizes: object = {}, specs: object = {}) {
  const flavor = { name: resourceClass, vcpus: 1, ram: 1024, disk: 1, ...sizes };
  const { id } = (await nova('POST', '/flavors', { flavor }, 'admin')).flavor;
  const amounts = { [resourceClass]: '1', VCPU: '0', MEMORY_MB: '0', DISK_GB: '0' };
  const resources = Object.fromEntries(Object.entries(amounts).map(([name, count]) => [`resources:${name}`, count]));
  await nova('POST', `/flavors/${id}/os-extra_specs`, { extra_specs: { ...resources, ...specs } }, 'admin');
  return id as string;
}

export const fromVolume = (uuid: string) => ({
  block_device_mapping_v2: [{ uuid, boot_index: 0, source_type: 'volume', destination_type: 'volume' }],
});

/** Returns as soon as Nova has taken the request. */
export async function requestServer(flavorRef: string, source: object = { imageRef: cloudFacts().image }) {
  const server = { name: 'web', flavorRef, networks: [{ uuid: cloudFacts().networks.tenant }], ...source };
  return (await nova('POST', '/servers', { server })).server.id as string;
}

/** Waits until Nova has finished what it was asked for. */
export async function expectStatus(id: string, status: string) {
  let server: any;
  const look = async () => {
    server = (await nova('GET', `/servers/${id}`, undefined, 'admin')).server;
    return server.status !== 'BUILD' && server['OS-EXT-STS:task_state'] === null;
  };
  await expect.poll(look, slowly).toBe(true);
  expect(server.status, server.fault?.message).toBe(status);
}

export async function act(id: string, action: object, status: string) {
  await nova('POST', `/servers/${id}/action`, action);
  await expectStatus(id, status);
}

/** Nova's log of the server has an action by Wrought's user, so Nova did not find out by polling. */
export async function expectReported(id: string, action: 'start' | 'stop') {
  const status = async () => (await nova('GET', `/servers/${id}`)).server.status;
  await expect.poll(status, slowly).toBe(action === 'stop' ? 'SHUTOFF' : 'ACTIVE');
  const { instanceActions } = await nova('GET', `/servers/${id}/os-instance-actions`);
  expect(instanceActions[0]).toMatchObject({ action, user_id: cloudFacts().service.user_id });
}

export const requestPower = (api: lab.Operator, uuid: string, target: string) =>
  api.call('PUT', `/v1/nodes/${uuid}/states/power`, { target });

/** Checks that the node is free again, and that Neutron has no port with its address. */
export async function expectFreed(api: lab.Operator, server: string, node: OfferedNode) {
  const listed = async () => (await nova('GET', '/servers')).servers.map(({ id }: any) => id);
  await expect.poll(listed, slowly).not.toContain(server);
  expect(await api.settled(node.uuid)).toMatchObject({ provision_state: 'available', instance_uuid: null });
  expect((await api.call('GET', `/v1/nodes/${node.uuid}/vifs`)).vifs).toEqual([]);
  const ports = async (query: string) => (await openstack('neutron', 'GET', `/v2.0/ports?${query}`)).ports;
  expect([await ports(`mac_address=${node.mac}`), await ports(`device_id=${server}`)]).toEqual([[], []]);
  await untilOffered(node);
}

export async function deleteServer(api: lab.Operator, server: string, node: OfferedNode) {
  await nova('DELETE', `/servers/${server}`);
  await expectFreed(api, server, node);
}
