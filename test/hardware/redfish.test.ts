import { describe, expect, test } from 'vitest';
import { TransientError } from '../../src/base/retry.ts';
import { problem } from '../../src/lab/bmc/exchange.ts';
import { driversForTest, failureOf, noAbort } from '../support/drivers.ts';
import { labForTest, machineForTest, story } from '../support/lab.ts';

async function setUp(settings = {}) {
  const machine = await machineForTest();
  const drivers = driversForTest(settings);
  const info = machine.node.driver_info;
  return { machine, bmc: machine.bmc, drivers, info, ...drivers.redfish(info) };
}

describe('operations', () => {
  test('power requests are absolute', async () => {
    const { machine, bmc, power } = await setUp();
    expect(await power.read(noAbort)).toBe('power off');
    await power.request('power on', 'hard', noAbort);
    await power.request('power on', 'hard', noAbort);
    expect(await power.read(noAbort)).toBe('power on');
    await power.reset!(noAbort);
    await power.request('power off', 'hard', noAbort);
    await power.request('power off', 'soft', noAbort);
    expect(story(machine).filter((event) => event.startsWith('power'))).toEqual([
      'power-on',
      'power-off',
      'power-on',
      'power-off',
    ]);
    expect(bmc.requests.filter((request) => request.endsWith('.Reset'))).toHaveLength(3);
  });

  test('a machine that is going down is neither on nor off, and can be forced off', async () => {
    const { bmc, power } = await setUp();
    await power.request('power on', 'hard', noAbort);
    bmc.faults.intercept = async (request, pass) => {
      const reply = await pass(request);
      return reply.body?.PowerState === 'On' ? { ...reply, body: { ...reply.body, PowerState: 'PoweringOff' } } : reply;
    };
    expect(await power.read(noAbort)).toBe('unknown');
    await power.request('power off', 'hard', noAbort);
    expect(await power.read(noAbort)).toBe('power off');
  });

  test('boot device and mode', async () => {
    const { bmc, management } = await setUp();
    expect(await management.supportedBootDevices(noAbort)).toEqual(['pxe', 'disk', 'cdrom', 'bios', 'uefihttp']);
    expect(await management.readBootDevice(noAbort)).toBeNull();
    for (const wanted of [
      { device: 'disk', persistent: true },
      { device: 'pxe', persistent: false },
    ]) {
      expect(await management.setBootDevice(wanted, noAbort)).toEqual(wanted);
      expect(await management.readBootDevice(noAbort)).toEqual(wanted);
    }
    await management.setBootMode!('bios', noAbort);
    expect(await management.readBootMode!(noAbort)).toBe('bios');
    expect(bmc.state.boot).toEqual({
      BootSourceOverrideTarget: 'Pxe',
      BootSourceOverrideEnabled: 'Once',
      BootSourceOverrideMode: 'Legacy',
    });
    expect(await failureOf(management.setBootDevice({ device: 'toString', persistent: false }, noAbort))).toMatchObject(
      {
        kind: 'invalid',
        message: 'Invalid boot device toString specified. This node boots from: pxe, disk, cdrom, bios, uefihttp.',
      },
    );
  });

  test.each([
    ['Always', false, 'Continuous'],
    ['Never', true, 'Once'],
    ['Default', true, 'Continuous'],
  ])('force_persistent_boot_device %s', async (policy, persistent, expected) => {
    const { bmc, drivers, info } = await setUp();
    const { management } = drivers.redfish({ ...info, force_persistent_boot_device: policy });
    await management.setBootDevice({ device: 'disk', persistent }, noAbort);
    expect(bmc.state.boot.BootSourceOverrideEnabled).toBe(expected);
  });

  test('the boot CD replaces the last one, and leaves nothing behind', async () => {
    const { bmc, boot, management } = await setUp();
    await boot.prepare('http://127.0.0.1:1/old.iso', false, noAbort);
    await boot.prepare('http://127.0.0.1:1/new.iso', true, noAbort);
    expect(await management.media!.list(noAbort)).toEqual([
      { image: 'http://127.0.0.1:1/new.iso', inserted: true, media_types: ['CD', 'DVD'] },
    ]);
    expect(await management.readBootDevice(noAbort)).toEqual({ device: 'cdrom', persistent: true });
    await boot.cleanUp(noAbort);
    await boot.cleanUp(noAbort);
    expect(bmc.state.medium).toBeNull();
    expect(await management.readBootDevice(noAbort)).toBeNull();
    expect(await failureOf(management.media!.insert('floppy', 'http://127.0.0.1:1/a.img', noAbort))).toMatchObject({
      kind: 'unsupported',
    });
  });

  test('cleaning up the CD keeps a choice of the disk', async () => {
    const { boot, management } = await setUp();
    await boot.prepare('http://127.0.0.1:1/a.iso', false, noAbort);
    await management.setBootDevice({ device: 'disk', persistent: true }, noAbort);
    await boot.cleanUp(noAbort);
    expect(await management.readBootDevice(noAbort)).toEqual({ device: 'disk', persistent: true });
  });

  test('identity, health and the indicator', async () => {
    const { machine, bmc, management } = await setUp();
    const { uuid, serial } = machine.hardware;
    expect(await management.identify!(noAbort)).toEqual({
      uuid,
      serials: [serial],
      vendor: 'Wrought',
      system: '/redfish/v1/systems/1',
    });
    expect(await management.readHealth!(noAbort)).toBe('OK');
    expect(await management.indicators!.list(noAbort)).toEqual([
      { component: 'system', name: uuid, readonly: false, states: ['blinking', 'off', 'on'] },
    ]);
    await management.indicators!.set('system', uuid, 'blinking', noAbort);
    expect(bmc.state.indicator).toBe('Blinking');
    expect(await management.indicators!.read('system', uuid, noAbort)).toBe('blinking');
    await expect(management.indicators!.read('disk', uuid, noAbort)).rejects.toThrow(`This node has ${uuid}@system`);
  });

  test('a lost lease stops every write, and no read', async () => {
    const { bmc, drivers, info } = await setUp();
    const lost = new Error('The lease is lost.');
    const { power, management, boot } = drivers.bind(drivers.node('redfish', info), () => Promise.reject(lost));
    bmc.state.medium = 'http://127.0.0.1:1/a.iso';
    for (const write of [
      () => power.request('power on', 'hard', noAbort),
      () => management.setBootDevice({ device: 'disk', persistent: true }, noAbort),
      () => management.setBootMode!('bios', noAbort),
      () => boot.prepare('http://127.0.0.1:1/b.iso', false, noAbort),
      () => boot.cleanUp(noAbort),
    ]) {
      expect(await failureOf(write())).toBe(lost);
    }
    expect(await power.read(noAbort)).toBe('power off');
    expect(bmc.requests.filter((request) => !/^GET|Sessions/.test(request))).toEqual([]);
  });

  test('each request is observed', async () => {
    const { bmc, info } = await setUp();
    const seen: [string, boolean][] = [];
    const { power } = driversForTest({}, (protocol, _seconds, ok) => seen.push([protocol, ok])).redfish({
      ...info,
      redfish_password: 'wrong',
      redfish_auth_type: 'session',
    });
    await failureOf(power.read(noAbort));
    expect(bmc.requests).toHaveLength(2);
    expect(seen).toEqual([
      ['redfish', true],
      ['redfish', false],
    ]);
  });
});

describe('sessions', () => {
  test('20 calls of two nodes share one session, which ends with the last node', async () => {
    const { bmc, node } = await machineForTest({ sessionSlots: 4 });
    const drivers = driversForTest();
    const nodes = [
      drivers.node('redfish', node.driver_info),
      drivers.node('redfish', { ...node.driver_info, redfish_system_id: '' }),
    ];
    await Promise.all(Array.from({ length: 20 }, (_, index) => drivers.bind(nodes[index % 2]!).power.read(noAbort)));
    expect(bmc.sessions.opened).toBe(1);
    await drivers.forget(nodes[0]!.uuid);
    expect(bmc.sessions.open).toBe(1);
    await drivers.forget(nodes[1]!.uuid);
    expect(bmc.sessions.open).toBe(0);
  });

  test('once signed in, reading the power costs one request', async () => {
    const { bmc, drivers, info } = await setUp();
    const { power } = drivers.redfish({ ...info, redfish_system_id: null });
    await power.read(noAbort);
    bmc.requests.length = 0;
    await power.read(noAbort);
    expect(bmc.requests).toEqual([`GET ${bmc.systemPath}`]);
  });

  test('closing logs out', async () => {
    const { bmc, drivers, power } = await setUp();
    await power.read(noAbort);
    await drivers.close();
    expect(bmc.sessions).toMatchObject({ opened: 1, open: 0 });
  });

  test('a changed password signs in anew, after the old session has freed its slot', async () => {
    const { bmc, node: body } = await machineForTest({ sessionSlots: 1 });
    const drivers = driversForTest();
    const node = drivers.node('redfish', body.driver_info);
    await drivers.bind(node).power.read(noAbort);
    bmc.account.password = 'another';
    await drivers
      .bind({ ...node, driver_info: { ...node.driver_info, redfish_password: 'another' } })
      .power.read(noAbort);
    expect(bmc.sessions).toMatchObject({ opened: 2, open: 1 });
  });

  test('an expired token is renewed once for all callers', async () => {
    const { bmc, power } = await setUp();
    await power.read(noAbort);
    bmc.sessions.expire();
    await Promise.all(Array.from({ length: 10 }, () => power.read(noAbort)));
    expect(bmc.sessions).toMatchObject({ opened: 2, open: 1 });
  });

  test('a new session that is forgotten at once is a passing fault, not a wrong password', async () => {
    const { bmc, power } = await setUp();
    bmc.faults.intercept = (request, pass) => {
      bmc.sessions.expire();
      return pass(request);
    };
    await expect(power.read(noAbort)).rejects.toBeInstanceOf(TransientError);
    bmc.faults.intercept = undefined;
    expect(await power.read(noAbort)).toBe('power off');
  });

  test('with every slot taken, auto gets by with basic authentication and session says why not', async () => {
    const { node } = await machineForTest({ sessionSlots: 0 });
    const drivers = driversForTest();
    expect(await drivers.redfish(node.driver_info).power.read(noAbort)).toBe('power off');
    await expect(
      drivers.redfish({ ...node.driver_info, redfish_auth_type: 'session' }).power.read(noAbort),
    ).rejects.toThrow('no free session');
  });

  test('a BMC without sessions is asked for one only once', async () => {
    const { bmc, power } = await setUp();
    bmc.faults.intercept = (request, pass) =>
      request.path.includes('Sessions') ? problem(404, 'ResourceMissingAtURI', 'No.') : pass(request);
    await power.read(noAbort);
    await power.read(noAbort);
    expect(bmc.requests.filter((request) => request.includes('Sessions'))).toHaveLength(1);
  });
});

describe('bounded work', () => {
  test('a BMC gets no more requests at once than the setting allows', async () => {
    const { bmc, power } = await setUp({ 'bmc.max_requests': 3 });
    await power.read(noAbort);
    const waiting: (() => void)[] = [];
    let most = 0;
    bmc.faults.intercept = async (request, pass) => {
      await new Promise<void>((resolve) => (most = Math.max(most, waiting.push(resolve))));
      return pass(request);
    };
    const calls = Promise.all(Array.from({ length: 9 }, () => power.read(noAbort)));
    for (let round = 0; round < 3; round++) {
      await expect.poll(() => waiting.length).toBeGreaterThanOrEqual(3);
      for (const go of waiting.splice(0)) go();
    }
    await calls;
    bmc.faults.intercept = undefined;
    expect(most).toBe(3);
  });

  test.each(['signing in', 'signed in'])('an abort ends calls that hang or queue while %s', async (stage) => {
    const { bmc, power } = await setUp({ 'redfish.read_timeout': 3600 });
    if (stage === 'signed in') await power.read(noAbort);
    bmc.faults.condition = 'hung';
    const before = bmc.requests.length;
    const abort = new AbortController();
    const calls = Array.from({ length: 8 }, () => failureOf(power.read(abort.signal)));
    await expect.poll(() => bmc.requests.length).toBeGreaterThan(before);
    const reason = new Error('Aborted by request.');
    abort.abort(reason);
    for (const error of await Promise.all(calls)) expect(error).toBe(reason);
    bmc.faults.condition = undefined;
  });

  test('a hundred hung BMCs do not hold up a healthy one', async () => {
    const [healthy, ...hung] = (await labForTest({ machines: 101 })).machines;
    const drivers = driversForTest({ 'redfish.read_timeout': 3600, 'redfish.connect_timeout': 3600 });
    const abort = new AbortController();
    let ended = 0;
    const calls = hung.map(({ bmc, node }) => {
      bmc.faults.condition = 'hung';
      return failureOf(drivers.redfish(node.driver_info).power.read(abort.signal)).then(() => ended++);
    });
    await expect.poll(() => hung.every(({ bmc }) => bmc.requests.length > 0)).toBe(true);
    expect(await drivers.redfish(healthy!.node.driver_info).power.read(noAbort)).toBe('power off');
    expect(ended).toBe(0);
    abort.abort();
    await Promise.all(calls);
  });
});
