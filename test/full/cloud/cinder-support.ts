// Volumes, and nodes that boot from them, for the tests against Cinder.
import { expect } from 'vitest';
import { as, cloudFacts, openstack } from '../../support/cloud.ts';
import type * as lab from '../../support/lab.ts';

export const volumeOf = async (id: string) => (await openstack('cinder', 'GET', `/volumes/${id}`)).volume;

/** Its status, and the servers that it is attached to. */
export async function useOf(id: string): Promise<string> {
  const { status, attachments } = await volumeOf(id);
  return [status, ...attachments.map(({ server_id }: any) => server_id)].join(' ');
}

/** One of alice's, with the cloud's image on it. */
export async function createVolume(): Promise<string> {
  const volume = { size: 1, imageRef: cloudFacts().image };
  const { id } = (await openstack('cinder', 'POST', '/volumes', { volume }, await as('alice'))).volume;
  await expect.poll(() => useOf(id), { timeout: 300_000, interval: 1000 }).toBe('available');
  return id;
}

export const volumeBootFields = {
  storage_interface: 'cinder',
  boot_interface: 'ipxe',
  properties: { cpu_arch: 'x86_64', capabilities: 'boot_mode:bios,iscsi_boot:true' },
};

export const addConnector = (api: lab.Operator, node_uuid: string) =>
  api.call('POST', '/v1/volume/connectors', { node_uuid, type: 'iqn', connector_id: `iqn.2026-01.test:${node_uuid}` });
