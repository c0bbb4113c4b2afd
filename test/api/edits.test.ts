import { describe, expect, test } from 'vitest';
import { withStore } from '../../src/server/open.ts';
import type { Store } from '../../src/store/store.ts';
import { apiForSuite } from '../support/api.ts';
import { add } from '../support/http.ts';
import { operate } from '../support/lab.ts';
import { serviceForTest } from '../support/service.ts';

const { call, ok, node, reaches, service } = apiForSuite(() => ({ set: { 'fake.deploy_delay': 600 } }));

const stored = <T>(read: (store: Store) => Promise<T>) => withStore({ dataDir: service().dataDir, set: [] }, read);
const uuidOf = (path: string) => path.split('/').at(-1)!;

describe('secrets', () => {
  const driver_info = { redfish_passwd: 'first', nested: { token: 'second' }, user: 'admin' };

  test('are masked, and stay when the mask is written back', async () => {
    const path = await node({ driver_info });
    const shown = (await ok('GET', path)).driver_info;
    expect(shown).toEqual({ redfish_passwd: '******', nested: { token: '******' }, user: 'admin' });
    await ok('PATCH', path, [
      add('/driver_info', { ...shown, user: 'root' }),
      add('/driver_info/redfish_passwd', '******'),
    ]);
    expect((await stored((store) => store.nodes.get(uuidOf(path))))?.driver_info).toEqual({
      ...driver_info,
      user: 'root',
    });
  });

  test('stay with their step when steps are reordered', async () => {
    const steps = ['one', 'two'].map((step) => ({ interface: 'bios', step, args: { password: step }, priority: 1 }));
    const template = await ok('POST', '/v1/deploy_templates', { name: 'CUSTOM_SECRET', steps });
    await ok('PATCH', `/v1/deploy_templates/${template.uuid}`, [add('/steps', template.steps.toReversed())]);
    expect((await stored((store) => store.deployTemplates.get(template.uuid)))?.steps).toEqual(steps.toReversed());
  });

  test('of a sensitive rule never come back', async () => {
    const rule = await ok('POST', '/v1/inspection_rules', {
      sensitive: true,
      actions: [{ op: 'fail', args: ['hidden'] }],
    });
    expect(rule).toMatchObject({ actions: null, conditions: null });
    expect((await call('PATCH', `/v1/inspection_rules/${rule.uuid}`, [add('/sensitive', false)])).status).toBe(400);
  });
});

test('If-Match guards a patch and a delete', async () => {
  const path = await node();
  const first = (await call('GET', path)).headers.get('etag')!;
  const second = (await call('PATCH', path, [add('/extra/a', 1)], { 'if-match': first })).headers.get('etag')!;
  expect(second).not.toBe(first);
  expect((await call('PATCH', path, [add('/extra/a', 2)], { 'if-match': first })).status).toBe(412);
  expect((await call('DELETE', path, undefined, { 'if-match': first })).status).toBe(412);
  expect((await ok('GET', path)).extra).toEqual({ a: 1 });
  expect((await call('DELETE', path, undefined, { 'if-match': `"other", ${second}` })).status).toBe(204);
});

test('during a deploy, only what its steps use is locked', async () => {
  const path = await node({ driver_info: { redfish_address: 'https://192.0.2.1' } }, 'available');
  await ok('PUT', `${path}/states/provision`, { target: 'deploy' });
  await reaches(path, { provision_state: expect.stringMatching(/deploying|wait call-back/) });
  const free = ['/extra/a', '/name', '/description', '/properties/rack', '/driver_info/redfish_password', '/lessee'];
  for (const field of free) await ok('PATCH', path, [add(field, 'x')]);
  await ok('PUT', `${path}/traits/CUSTOM_A`);
  const used = {
    '/driver_info/redfish_address': 'https://192.0.2.2',
    '/instance_info/image_source': 'x',
    '/properties/root_device': { size: 1 },
    '/raid_interface': 'no-raid',
  };
  for (const [field, value] of Object.entries(used)) {
    expect(await call('PATCH', path, [add(field, value)])).toMatchObject({
      status: 409,
      fault: expect.stringContaining(field.split('/')[1]!),
    });
  }
  expect((await call('PUT', `${path}/management/boot_device`, { boot_device: 'pxe' })).status).toBe(409);
});

describe('with a BMC that does not answer', () => {
  const slow = apiForSuite(() => ({ set: { 'fake.management_delay': 600, 'api.bmc_timeout': 2 } }));

  test('an edit does not wait for it, and the question ends in a 503', async () => {
    const path = await slow.node();
    const asked = slow.call('PUT', `${path}/management/boot_device`, { boot_device: 'pxe' });
    await slow.ok('PATCH', path, [add('/extra/a', 1)]);
    expect(await asked).toMatchObject({ status: 503, fault: expect.stringContaining('api.bmc_timeout') });
  });
});

test('a key with a slash, and a MAC or UUID in capitals, are kept in one form', async () => {
  const path = await node();
  expect((await ok('PATCH', path, [add('/extra/a~1b', 1)])).extra).toEqual({ 'a/b': 1 });
  const port = await ok('POST', '/v1/ports', { node_uuid: uuidOf(path).toUpperCase(), address: '52:54:00:AB:CD:EF' });
  expect(port).toMatchObject({ node_uuid: uuidOf(path), address: '52:54:00:ab:cd:ef' });
  expect((await ok('GET', '/v1/ports?address=52:54:00:aB:Cd:eF')).ports).toHaveLength(1);
  expect((await call('POST', '/v1/ports', { node_uuid: uuidOf(path), address: port.address })).status).toBe(409);
});

test('two nodes with one BMC and system are warned of, but not two systems of one BMC', async () => {
  const enroll = (redfish_address: string, system: number) =>
    node({ driver: 'redfish', driver_info: { redfish_address, redfish_system_id: `/redfish/v1/Systems/${system}` } });
  const paths = [
    await enroll('https://127.0.0.1:1', 1),
    await enroll('127.0.0.1:1/', 1),
    await enroll('https://127.0.0.1:1', 2),
  ];
  const histories = await Promise.all(paths.map((path) => ok('GET', `${path}/history`)));
  expect(histories.map(({ history }) => history.map(({ severity }: any) => severity))).toEqual([
    ['WARNING'],
    ['WARNING'],
    [],
  ]);
  expect(histories[0].history[0].event).toContain(uuidOf(paths[1]!));
});

test('a node cannot become its own ancestor, and children are listed only on request', async () => {
  const parent = await node({ name: 'parent', resource_class: 'family' });
  const child = await node({ parent_node: 'parent', resource_class: 'family' });
  expect((await call('PATCH', parent, [add('/parent_node', uuidOf(child))])).fault).toContain('its own ancestor');
  expect((await ok('GET', `${parent}/children`)).children).toEqual([uuidOf(child)]);
  const count = async (query: string) => (await ok('GET', `/v1/nodes?resource_class=family${query}`)).nodes.length;
  expect([await count(''), await count('&include_children=true'), await count('&parent_node=parent')]).toEqual([
    1, 2, 1,
  ]);
});

test("a port group's physical network is that of its ports", async () => {
  const node_uuid = uuidOf(await node());
  const group = await ok('POST', '/v1/portgroups', { node_uuid, physical_network: 'a' });
  const member = { node_uuid, portgroup_uuid: group.uuid, address: '52:54:00:00:01:01' };
  expect((await call('POST', '/v1/ports', { ...member, physical_network: 'b' })).status).toBe(409);
  const port = await ok('POST', '/v1/ports', { ...member, physical_network: 'a' });
  await ok('PATCH', `/v1/portgroups/${group.uuid}`, [add('/physical_network', 'b')]);
  expect((await ok('GET', `/v1/ports/${port.uuid}`)).physical_network).toBe('b');
  expect((await call('DELETE', `/v1/portgroups/${group.uuid}`)).fault).toContain('contains ports');
});

test('validate finds an instance trait that the node lacks', async () => {
  const path = await node({ instance_info: { traits: ['CUSTOM_GPU'] } });
  expect((await ok('GET', `${path}/validate`)).deploy).toEqual({
    result: false,
    reason: expect.stringContaining('CUSTOM_GPU'),
  });
  await ok('PUT', `${path}/traits/CUSTOM_GPU`);
  expect((await ok('GET', `${path}/validate`)).deploy).toEqual({ result: true });
});

test('virtual media and indicators work on a fake node, and history says so', async () => {
  const path = await node();
  await ok('POST', `${path}/vmedia`, { device_type: 'cdrom', image_url: 'http://user:s3cret@127.0.0.1:1/a.iso' });
  expect((await ok('GET', `${path}/vmedia`))[0]).toMatchObject({
    inserted: true,
    image: 'http://******@127.0.0.1:1/a.iso',
  });
  await ok('DELETE', `${path}/vmedia?device_types=cdrom`);
  expect((await ok('GET', `${path}/vmedia`))[0].inserted).toBe(false);
  await ok('PUT', `${path}/management/indicators/led@system`, { state: 'blinking' });
  expect(await ok('GET', `${path}/management/indicators/led@system`)).toEqual({ state: 'blinking' });
  expect((await ok('GET', `${path}/history`)).history).toHaveLength(3);
});

test('a volume can be edited as soon as a power-off is asked for, and not once a power-on is', async () => {
  const slow = operate((await serviceForTest({ set: { 'fake.power_delay': 600 } })).url);
  const editAfter = async (target: string) => {
    const { uuid: node_uuid } = await slow.call<{ uuid: string }>('POST', '/v1/nodes', { driver: 'fake-hardware' });
    const connector = { node_uuid, type: 'iqn', connector_id: node_uuid };
    const { uuid } = await slow.call<{ uuid: string }>('POST', '/v1/volume/connectors', connector);
    await slow.call('PUT', `/v1/nodes/${node_uuid}/states/power`, { target });
    return slow.call('PATCH', `/v1/volume/connectors/${uuid}`, [{ op: 'add', path: '/extra/a', value: 1 }]);
  };
  expect(await editAfter('power off')).toMatchObject({ extra: { a: 1 } });
  await expect(editAfter('power on')).rejects.toThrow('Power it off first');
});

test('a volume is not deleted under a machine that is on, even before the node is managed', async () => {
  const path = await node();
  const volume = { node_uuid: uuidOf(path), type: 'ip', connector_id: uuidOf(path) };
  const make = async () => `/v1/volume/connectors/${(await ok('POST', '/v1/volume/connectors', volume)).uuid}`;
  await ok('DELETE', await make());
  await ok('PUT', `${path}/states/power`, { target: 'power on' });
  expect((await call('DELETE', await make())).fault).toContain('Power it off first');
});
