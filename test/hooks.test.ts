// A site's own driver and steps: real scripts and a real web server behind a service.
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { packagePath } from '../src/base/package.ts';
import { driversForTest, failureOf, noAbort } from './support/drivers.ts';
import * as lab from './support/lab.ts';
import { folderForTest, openService, type TestService } from './support/service.ts';
import { signInAs } from './support/tokens.ts';

const folder = mkdtempSync(join(tmpdir(), 'wrought-hooks-'));
const calls: any[] = [];
/** Its work is done once `args.checks` checks have followed the run. */
const stepHook = createServer(async (request, response) => {
  const call = (await json(request)) as any;
  calls.push(call);
  const own = calls.filter(({ key }) => key === call.key).map(({ action }) => action);
  const done = own.includes('run') && own.length - own.indexOf('run') > (call.args.checks ?? 1);
  if (request.headers.authorization === 'Bearer step-secret' && !call.args.fail) response.end(JSON.stringify({ done }));
  else response.writeHead(400).end(`no rack for step-secret or ${call.args.password}`);
});

let service: TestService;
let api: lab.Operator;

beforeAll(async () => {
  const example = /```python\n(.*?)```/s.exec(readFileSync(packagePath('docs', 'hooks.md'), 'utf8'))![1]!;
  writeFileSync(join(folder, 'power.py'), example, { mode: 0o700 });
  await once(stepHook.listen(0, '127.0.0.1'), 'listening');
  service = await openService({
    set: {
      'driver_hook.command': join(folder, 'power.py'),
      'step_hook.url': `http://127.0.0.1:${(stepHook.address() as AddressInfo).port}/`,
      'step_hook.token': 'step-secret',
      'step_hook.steps': 'register,label',
      'step_hook.step_timeout': 2,
      'conductor.clean_step_priority_override': 'vendor.hook_register:5',
    },
  });
  api = lab.operate(service.url);
});
afterAll(async () => {
  await service.close();
  stepHook.close();
  rmSync(folder, { recursive: true });
});

const create = async (fields: object) => (await api.call<{ uuid: string }>('POST', '/v1/nodes', fields as any)).uuid;

describe('a driver', () => {
  const driver_info = { hook_address: 'pdu-3/7', hook_password: 'Hunter-2-secret' };

  function driverOf(script: string) {
    const path = join(folderForTest(), 'hook');
    writeFileSync(path, `#!/bin/sh\nrequest=$(cat); echo "$request" >>"$0.log"\n${script}\n`, { mode: 0o700 });
    const drivers = driversForTest({ 'driver_hook.command': path });
    const requests = () =>
      readFileSync(`${path}.log`, 'utf8')
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line));
    return { ...drivers.bind(drivers.node('hook', driver_info)), requests };
  }

  test("the manual's script switches a machine", async () => {
    const uuid = await create({ driver: 'hook', management_interface: 'noop', driver_info });
    expect(await api.drive(uuid, 'manage')).toMatchObject({ power_state: 'power off' });
    await api.call('PUT', `/v1/nodes/${uuid}/states/power`, { target: 'power on' });
    await expect.poll(async () => (await api.node(uuid)).power_state).toBe('power on');
    expect(readFileSync(join(folder, uuid), 'utf8')).toBe('on');
    await expect(api.set(uuid, 'driver_info/hook_address', 'pdu-4/7')).rejects.toThrow('hook_password again');
  });

  test('a project cannot name a machine', async () => {
    const uuid = await create({ driver: 'hook', owner: 'p1', driver_info: { hook_address: 'pdu-1/1' } });
    const owner = lab.operate(service.url, { headers: await signInAs(service, 'admin', 'p1') });
    await expect(owner.set(uuid, 'driver_info/hook_address', 'pdu-1/2')).rejects.toThrow('system scope');
    await owner.set(uuid, 'driver_info/hook_username', 'me');
  });

  test('a boot device counts only when it is read back', async () => {
    const { management, requests } = driverOf(`echo '{"device": "pxe", "persistent": false}'`);
    const pxe = { device: 'pxe', persistent: false };
    expect(await management.setBootDevice(pxe, noAbort)).toEqual(pxe);
    expect(requests()).toMatchObject([
      { action: 'set_boot_device', ...pxe, address: 'pdu-3/7', password: 'Hunter-2-secret' },
      { action: 'read_boot_device' },
    ]);
    for (const ignored of [{ device: 'disk' }, { persistent: true }])
      await expect(management.setBootDevice({ ...pxe, ...ignored }, noAbort)).rejects.toThrow('does not show it');
  });

  test('an answer that is no power state is not taken for one', async () => {
    await expect(driverOf('echo off').power.read(noAbort)).rejects.toThrow('must answer read_power with JSON');
  });

  test('the password is in no argument, variable or error', async () => {
    const { power } = driverOf('echo "$# $(env | grep -c Hunter) $request" >&2; exit 1');
    const { message } = await failureOf(power.read(noAbort));
    expect(message).toMatch(/^driver_hook.command ended with status 1. 0 0 .*pdu-3\/7/);
    expect(message).not.toContain('Hunter');
  });

  test('is offered only where it is set, and set rightly', () => {
    expect(driversForTest().types.map(({ name }) => name)).not.toContain('hook');
    expect(() => driversForTest({ 'driver_hook.command': 'power.py' })).toThrow('absolute path');
    expect(() => driversForTest({ 'step_hook.command': '/bin/true', 'step_hook.url': 'http://a/' })).toThrow(
      'not both',
    );
    expect(() => driversForTest({ 'step_hook.steps': ['label'] })).toThrow('needs step_hook.command');
  });
});

describe('a step', () => {
  const clean = (uuid: string, step: string, args = {}) =>
    api.drive(uuid, 'clean', { clean_steps: [{ interface: 'vendor', step, args }] });
  const actionsOf = (uuid: string) =>
    calls.filter(({ node }) => node.uuid === uuid).map(({ action, step }) => `${action} ${step}`);
  async function manageable() {
    const uuid = await create({ driver: 'fake-hardware', driver_info: { ipmi_password: 'bmc-secret' } });
    await api.drive(uuid, 'manage');
    return uuid;
  }

  test('runs once and is checked until it is done, on request and in automated cleaning', async () => {
    const uuid = await manageable();
    await clean(uuid, 'hook_label', { checks: 2 });
    await api.drive(uuid, 'provide');
    expect(actionsOf(uuid).join()).toBe(
      'check label,run label,check label,check label,check register,run register,check register',
    );
    expect(JSON.stringify(calls)).not.toContain('bmc-secret');
  });

  test('fails with the reason, or when it never shows as done', async () => {
    await expect(clean(await manageable(), 'hook_label', { fail: true, password: 'Arg-secret-1' })).rejects.toThrow(
      'step_hook.url answered with status 400. no rack for ****** or ******',
    );
    await expect(clean(await manageable(), 'hook_label', { checks: 1000 })).rejects.toThrow('step_hook.step_timeout');
    expect(service.log()).not.toMatch(/step-secret|Arg-secret/);
  });

  test('is listed, and a typo is refused at once', async () => {
    const uuid = await manageable();
    expect(JSON.stringify(await api.call('GET', `/wrought/v1/nodes/${uuid}/steps`))).toContain('hook_label');
    await expect(clean(uuid, 'hook_lable')).rejects.toThrow(/400 .*not in step_hook.steps.*vendor.hook_label/);
  });
});
