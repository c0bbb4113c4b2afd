// Secrets on their way through real drivers, also where a BMC or a web server repeats them in an error.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { problem } from '../../src/lab/bmc/exchange.ts';
import {
  deploy,
  gate,
  historyOf,
  imageForTest,
  insertedMedium,
  machineForTest,
  makeAvailable,
  type Operator,
  operate,
} from '../support/lab.ts';
import { serviceForTest, type TestService } from '../support/service.ts';
import { webForTest } from '../support/web.ts';

async function start() {
  const service = await serviceForTest({ set: { log_level: 'debug', 'conductor.automated_clean': false } });
  return { service, api: operate(service.url, { pollMs: 100 }) };
}

/** The places that show any of the secrets. */
async function leaks(service: TestService, api: Operator, uuid: string, secrets: string[]): Promise<string[]> {
  const { instance_info, ...node } = await api.node(uuid);
  const files = readdirSync(service.dataDir).filter((name) => name.startsWith('wrought.db'));
  const places = {
    // image_source alone reads back as it was sent.
    node: JSON.stringify([node, { ...(instance_info as object), image_source: null }]),
    history: await historyOf(api, uuid),
    validation: JSON.stringify(await api.call('GET', `/v1/nodes/${uuid}/validate`)),
    log: service.log(),
    database: files.map((name) => readFileSync(join(service.dataDir, name), 'latin1')).join(),
  };
  return Object.entries(places).flatMap(([place, text]) =>
    secrets
      .filter((secret) => text.includes(secret))
      .map((secret) => `${place}: ${text.slice(Math.max(0, text.indexOf(secret) - 150), text.indexOf(secret) + 50)}`),
  );
}

test('a BMC that repeats the password in a huge error', async () => {
  const [{ service, api }, machine] = await Promise.all([start(), machineForTest()]);
  const password = 'bmc pa"ss-93f1c7';
  machine.bmc.account.password = password;
  const uuid = await api.enroll(machine, { driver_info: { ...machine.node.driver_info, redfish_password: password } });
  const message = `HEAD ${`${password} `.repeat(6000)}TAIL`;
  machine.bmc.faults.intercept = (request, pass) =>
    /Reset$|InsertMedia$/.test(request.path) ? problem(400, 'GeneralError', message) : pass(request);

  await api.call('PUT', `/v1/nodes/${uuid}/states/power`, { target: 'power on' });
  await expect.poll(async () => (await api.node(uuid)).last_error).toContain('HEAD ******');
  const refusal = await api
    .call('POST', `/v1/nodes/${uuid}/vmedia`, { device_type: 'cdrom', image_url: (await imageForTest()).url })
    .catch(String);
  expect(refusal).toContain('HEAD');
  expect(refusal).not.toMatch(/93f|bmc pa/);
  expect(await leaks(service, api, uuid, ['93f1c7', 'bmc pa'])).toEqual([]);
});

test('a failing image with credentials and a signature in its URL', async () => {
  const [{ service, api }, machine] = await Promise.all([start(), machineForTest()]);
  const web = await webForTest((request, response) => response.writeHead(403).end(`No ${request.url} for s3cret-5be2`));
  const image_source = `${web.url.replace('//', '//u:s3cret-5be2@')}/x.raw?sig=abc-77d0`;
  const uuid = await makeAvailable(api, machine);
  await api.set(uuid, 'instance_info', { image_source, image_checksum: '0'.repeat(64) });

  await api.start(uuid, 'active');
  expect(await api.settled(uuid)).toMatchObject({
    provision_state: 'deploy failed',
    last_error: expect.stringContaining('403'),
    instance_info: { image_source },
  });
  expect(await leaks(service, api, uuid, ['s3cret-5be2', 'abc-77d0', btoa('u:s3cret-5be2')])).toEqual([]);
});

test('a whole deploy, with a config drive', async () => {
  const [{ service, api }, machine, image] = await Promise.all([start(), machineForTest(), imageForTest()]);
  const uuid = await makeAvailable(api, machine);
  const selfTest = gate();
  machine.faults.selfTest = () => selfTest.passed;
  const deployed = deploy(api, uuid, image, { configdrive: { user_data: '#!/bin/sh\necho drive-c40e' } });
  const mediumSecret = (await insertedMedium(machine)).split('/').at(-2)!;
  const secrets = ['drive-c40e', machine.bmc.account.password, mediumSecret];
  expect(JSON.stringify(await api.call('GET', `/v1/nodes/${uuid}/vmedia`))).not.toContain(mediumSecret);
  expect(await leaks(service, api, uuid, secrets)).toEqual([]);
  selfTest.open();
  await deployed;
  expect(await leaks(service, api, uuid, secrets)).toEqual([]);
});

test("a step's arguments that set a password", async () => {
  const { service, api } = await start();
  const { uuid } = await api.call<{ uuid: string }>('POST', '/v1/nodes', { driver: 'fake-hardware' });
  await api.drive(uuid, 'manage');
  const args = { settings: [{ name: 'AdminPassword', value: 'bios-1d9a' }] };
  await api.drive(uuid, 'clean', { clean_steps: [{ interface: 'bios', step: 'apply_configuration', args }] });
  expect(JSON.stringify(await api.call('GET', `/v1/nodes/${uuid}/bios`))).not.toContain('bios-1d9a');
  expect(await leaks(service, api, uuid, ['bios-1d9a'])).toEqual([]);
});
