import { mkdtempSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { type LabOptions, startLab } from '../index.ts';
import { readJournal } from '../kit/journal.ts';
import { paths } from './state.ts';

async function setUp(options: Partial<LabOptions> = {}) {
  const dir = mkdtempSync(join(tmpdir(), 'wrought-bmc-'));
  const lab = await startLab({ dir, machines: 1, ...options });
  onTestFinished(() => lab.close().then(() => rmSync(dir, { recursive: true })));
  const one = lab.machines[0]!;
  const { username, password } = one.bmc.account;
  const basic = { authorization: `Basic ${btoa(`${username}:${password}`)}` };
  async function call(method: string, path: string, body?: unknown, headers: Record<string, string> = basic) {
    const text = typeof body === 'string' ? body : JSON.stringify(body);
    const response = await fetch(one.bmc.url + path, { method, headers, body: text });
    return { status: response.status, headers: response.headers, body: JSON.parse((await response.text()) || 'null') };
  }
  const get = async (path: string) => (await call('GET', path)).body;
  const signIn = (Password = password) => call('POST', paths.sessions, { UserName: username, Password }, {});
  return { ...one, basic, call, get, signIn };
}

describe('sign-in', () => {
  test('only the root is open to strangers', async () => {
    const { call, signIn } = await setUp();
    expect((await call('GET', '/redfish/v1/', undefined, {})).status).toBe(200);
    expect((await call('GET', paths.system, undefined, {})).status).toBe(401);
    expect((await call('POST', paths.reset, { ResetType: 'On' }, { 'x-auth-token': 'guess' })).status).toBe(401);
    expect((await signIn('wrong')).status).toBe(401);
  });

  test('slots run out, and signing out frees one', async () => {
    const { call, signIn, bmc } = await setUp({ sessionSlots: 1 });
    const { headers } = await signIn();
    const session = { 'x-auth-token': headers.get('x-auth-token')! };
    expect((await signIn()).body.error.code).toMatch(/SessionLimitExceeded/);
    expect((await call('DELETE', headers.get('location')!, undefined, session)).status).toBe(204);
    expect((await call('GET', paths.system, undefined, session)).status).toBe(401);
    expect((await signIn()).status).toBe(201);
    expect(bmc.sessions).toMatchObject({ open: 1, opened: 2 });
  });
});

test('every link leads to the resource that it names', async () => {
  const { get } = await setUp();
  const seen = new Set<string>([paths.root]);
  for (const path of seen) {
    const body = await get(path);
    expect(body['@odata.id']).toBe(path);
    for (const [, link] of JSON.stringify(body).matchAll(/"@odata\.id":"([^"]+)"/g)) seen.add(link!);
  }
  expect([...seen]).toEqual(expect.arrayContaining([paths.cd, `${paths.system}/Storage/1/Drives/1`]));
});

test('a stale ETag or a bad value changes nothing', async () => {
  const { call, get, basic } = await setUp();
  const headers = { ...basic, 'if-match': (await call('GET', paths.system)).headers.get('etag')! };
  const target = (BootSourceOverrideTarget: string) => ({ Boot: { BootSourceOverrideTarget } });
  expect((await call('PATCH', paths.system, target('Cd'), headers)).status).toBe(204);
  expect((await call('PATCH', paths.system, target('Pxe'), headers)).status).toBe(412);
  for (const bad of [target('Tape'), { ...target('Pxe'), UUID: 'x' }, { Boot: 'Pxe' }, '{"Boot":', '[]'])
    expect((await call('PATCH', paths.system, bad)).status).toBe(400);
  expect((await get(paths.system)).Boot.BootSourceOverrideTarget).toBe('Cd');
});

test('power follows resets, and a start spends a one-time override', async () => {
  const { call, get, journal } = await setUp();
  await call('PATCH', paths.system, { Boot: { BootSourceOverrideTarget: 'Hdd', BootSourceOverrideEnabled: 'Once' } });
  for (const ResetType of ['On', 'On', 'ForceRestart']) await call('POST', paths.reset, { ResetType });
  expect(await get(paths.system)).toMatchObject({ PowerState: 'On', Boot: { BootSourceOverrideEnabled: 'Disabled' } });
  await call('POST', paths.reset, { ResetType: 'ForceOff' });
  expect((await call('POST', paths.reset, { ResetType: 'toString' })).status).toBe(400);
  const events = readJournal(journal).flatMap(({ event }) => (event.startsWith('power') ? [event] : []));
  expect(events).toEqual(['power-on', 'power-off', 'power-on', 'power-off']);
});

test('the CD drive holds one http medium at a time', async () => {
  const { call, get } = await setUp();
  const Image = 'http://127.0.0.1:1/a.iso';
  expect((await call('POST', paths.insertMedia, { Image: 'file:///a.iso' })).status).toBe(400);
  expect((await call('POST', paths.insertMedia, { Image })).status).toBe(204);
  expect((await call('POST', paths.insertMedia, { Image })).status).toBe(409);
  expect(await get(paths.cd)).toMatchObject({ Image, Inserted: true });
  await call('POST', paths.ejectMedia, {});
  expect(await get(paths.cd)).toMatchObject({ Image: null, Inserted: false });
});

test('a disk can be added', async () => {
  const { call, get, hardware } = await setUp();
  expect((await call('POST', paths.addDisk, { CapacityBytes: 5 })).status).toBe(400);
  expect((await call('POST', paths.addDisk, { CapacityBytes: 2 ** 34 })).status).toBe(204);
  expect((await get(`${paths.system}/Storage?$expand=.`)).Members[0].Drives).toHaveLength(2);
  expect(statSync(hardware.disks[1]!.path)).toMatchObject({ size: 2 ** 34, blocks: 0 });
});

test('faults can be switched on and off', async () => {
  const { call, get, bmc } = await setUp();
  bmc.faults.condition = 'failing';
  expect((await call('GET', paths.system)).status).toBe(503);
  bmc.faults.condition = 'dead';
  await expect(call('GET', paths.system)).rejects.toThrow('fetch failed');
  bmc.faults.condition = 'hung';
  await expect(fetch(bmc.url + paths.root, { signal: AbortSignal.timeout(200) })).rejects.toThrow(/timeout/);
  Object.assign(bmc.faults, { condition: undefined, identity: { serial: 'OTHER' } });
  expect((await get(paths.system)).SerialNumber).toBe('OTHER');
});
