// Networks, ports and nodes for the tests against Neutron.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import type { JsonObject } from '../../../src/base/json.ts';
import { as, cloudFacts, cloudPath, openstack } from '../../support/cloud.ts';
import type * as lab from '../../support/lab.ts';

/** Only a service may bind a port. */
export const neutron = async (method: string, path: string, body?: unknown) =>
  openstack('neutron', method, `/v2.0${path}`, body, await as('service'));

/** Found by its name, or made with one subnet. */
export async function ensureNetwork(name: string, subnet: object, fields: object = {}): Promise<string> {
  const [found] = (await neutron('GET', `/networks?name=${name}`)).networks;
  if (found) return found.id;
  const project_id = cloudFacts().service.project_id;
  const { id } = (await neutron('POST', '/networks', { network: { name, project_id, ...fields } })).network;
  await neutron('POST', '/subnets', { subnet: { network_id: id, project_id, ip_version: 4, ...subnet } });
  return id;
}

export const ensureCleaningNetwork = () => ensureNetwork('cleaning', { cidr: '203.0.113.0/24' });

/** A port of alice's, until the test ends. */
export async function vifForTest(network_id: string = cloudFacts().networks.tenant): Promise<string> {
  const port = { network_id, project_id: cloudFacts().tenants[0].project_id };
  const { id } = (await neutron('POST', '/ports', { port })).port;
  onTestFinished(() => neutron('DELETE', `/ports/${id}`));
  return id;
}

export const portOf = async (id: string) => (await neutron('GET', `/ports/${id}`)).port;
export const agentPortsOf = async (node: string): Promise<any[]> =>
  (await neutron('GET', `/ports?device_id=${node}`)).ports;

export const newMac = () => `02${randomBytes(5).toString('hex').replace(/../g, ':$&')}`;

export const cabling = (port_id = 'eth1', switch_info = 'switch') => ({
  physical_network: 'physnet1',
  local_link_connection: { switch_id: '02:00:00:00:00:aa', switch_info, port_id },
});

export const editPort = (api: lab.Operator, port: string, fields: JsonObject) =>
  api.call(
    'PATCH',
    `/v1/ports/${port}`,
    Object.entries(fields).map(([key, value]) => ({ op: 'add', path: `/${key}`, value })),
  );

/** A manageable node with one port on the switch. */
export async function cabledNode(
  api: lab.Operator,
  machine: lab.LabMachine,
  fields: JsonObject = {},
  cable = cabling(),
) {
  const uuid = await api.enroll(machine, { network_interface: 'neutron', ...fields });
  const { ports } = await api.call<{ ports: { uuid: string; address: string }[] }>('GET', `/v1/nodes/${uuid}/ports`);
  await editPort(api, ports[0]!.uuid, cable);
  await api.drive(uuid, 'manage');
  return { uuid, port: ports[0]!.uuid, mac: ports[0]!.address };
}

/** Gives a function that tells what the switch has done for the node since the last call, such as `+cleaning -cleaning`. */
export function watchSwitch(node: string) {
  let seen = 0;
  return async () => {
    const { networks } = await neutron('GET', '/networks');
    const nameOf = (id: string) => networks.find((network: any) => network.id === id).name;
    const lines = readFileSync(cloudPath('switch.jsonl'), { encoding: 'utf8', flag: 'a+' }).split('\n').filter(Boolean);
    const own = lines.map((line) => JSON.parse(line)).filter((each) => each.node === node);
    const moves = own.slice(seen).map(({ bound, network }) => `${bound ? '+' : '-'}${nameOf(network)}`);
    seen = own.length;
    return moves.join(' ');
  };
}

/** Passes calls on to the real service. A test can lose the answer to a write, or cut the line. */
export async function openRelay(service: 'neutron' | 'cinder' = 'neutron') {
  const { origin, pathname } = new URL(cloudFacts().endpoints[service]!);
  const relay = {
    url: '',
    isCut: false,
    /** Called when the service has done a write. With true, the caller gets no answer. */
    losesAnswer: async (_method: string, _body: string) => false,
    close: () => server.close().closeAllConnections(),
  };
  const server = createServer(async (request, response) => {
    if (relay.isCut) return void response.destroy();
    const { method = 'GET', url, headers } = request;
    const body = await buffer(request);
    const passed = ['x-auth-token', 'x-service-token', 'content-type', 'x-openstack-request-id'].filter(
      (name) => name in headers,
    );
    const answer = await fetch(origin + url, {
      method,
      headers: passed.map((name) => [name, String(headers[name])]),
      body: body.length > 0 ? body : undefined,
    });
    const text = await answer.text();
    if (method !== 'GET' && (await relay.losesAnswer(method, String(body)))) response.destroy();
    else response.writeHead(answer.status, { 'content-type': 'application/json' }).end(text);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  relay.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}${service === 'neutron' ? '/v2.0' : pathname}`;
  return relay;
}
