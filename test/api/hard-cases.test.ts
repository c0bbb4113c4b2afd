// Awkward turns in a node's life, as the API shows them.
import { expect, test } from 'vitest';
import { problem } from '../../src/lab/bmc/exchange.ts';
import { apiForSuite } from '../support/api.ts';
import {
  historyOf,
  imageForTest,
  labSettings,
  machineForTest,
  makeManageable,
  operate,
  story,
} from '../support/lab.ts';

const { service } = apiForSuite(() => ({ set: labSettings }));
const connect = () => operate(service().url, { pollMs: 100 });

async function adopted() {
  const [api, machine, image] = [connect(), await machineForTest(), await imageForTest()];
  const uuid = await makeManageable(api, machine, { instance_info: image.instanceInfo });
  await api.drive(uuid, 'adopt');
  return { api, machine, uuid };
}

test('an error of 100 KiB is cut, keeping its head and tail', async () => {
  const api = connect();
  const uuid = await makeManageable(api, await machineForTest(), {
    inspect_interface: 'redfish',
    extra: { text: 'words '.repeat(17_000) },
  });
  const actions = [{ op: 'fail', args: ['HEAD {node.extra[text]}TAIL'] }];
  const rule = await api.call<{ uuid: string }>('POST', '/v1/inspection_rules', { actions });
  await api.start(uuid, 'inspect');
  const { last_error } = await api.settled(uuid);
  await api.call('DELETE', `/v1/inspection_rules/${rule.uuid}`);

  expect(last_error).toMatch(/HEAD words.*words TAIL/s);
  expect(last_error?.length).toBeLessThanOrEqual(4096);
  expect((await historyOf(api, uuid)).length).toBeLessThan(10_000);
});

test('abort leads from service failed back to active', async () => {
  const { api, machine, uuid } = await adopted();
  machine.bmc.faults.intercept = (request, pass) =>
    request.path.endsWith('Reset') ? problem(400, 'GeneralError', 'Not today.') : pass(request);
  await api.start(uuid, 'service', { service_steps: [{ interface: 'power', step: 'power_on' }] });
  expect(await api.settled(uuid)).toMatchObject({ provision_state: 'service failed' });

  delete machine.bmc.faults.intercept;
  await api.start(uuid, 'abort');
  await expect.poll(() => api.node(uuid)).toMatchObject({ provision_state: 'active', target_provision_state: null });
});

test('a machine that is enrolled twice is not cleaned while its other node holds a tenant', async () => {
  const { api, machine, uuid } = await adopted();
  await api.call('POST', '/v1/nodes', { ...machine.node, name: 'twin' });
  await api.drive('twin', 'manage');
  await expect(api.drive('twin', 'provide')).rejects.toThrow(new RegExp(`${uuid}|${machine.node.name}`));
  expect(story(machine)).toEqual([]);
});
