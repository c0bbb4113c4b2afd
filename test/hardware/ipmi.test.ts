import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import type { JsonObject } from '../../src/base/json.ts';
import { TransientError } from '../../src/base/retry.ts';
import type { Node } from '../../src/model/node.ts';
import { driversForTest, failureOf, noAbort } from '../support/drivers.ts';
import { ipmiSimForTest, lacksIpmiSim, udpForTest, wiretapForTest } from '../support/ipmi-sim.ts';

function bind(info: JsonObject, fields?: Partial<Node>, beforeWrite?: () => Promise<void>) {
  const drivers = driversForTest();
  return drivers.bind(drivers.node('ipmi', info, fields), beforeWrite);
}

/** The command lines of this process's children. */
function childCommands(): string[] {
  const read = (path: string) => {
    try {
      return readFileSync(path, 'utf8');
    } catch {
      return '';
    }
  };
  return readdirSync('/proc/self/task')
    .flatMap((task) => read(`/proc/self/task/${task}/children`).split(' ').filter(Boolean))
    .map((pid) => read(`/proc/${pid}/cmdline`).replaceAll('\0', ' '));
}

describe.skipIf(lacksIpmiSim())('ipmi', () => {
  test('power requests are absolute', async () => {
    const sim = await ipmiSimForTest();
    const { power } = bind(sim.info);
    expect(await power.read(noAbort)).toBe('power off');
    await power.request('power off', 'soft', noAbort);
    await power.request('power on', 'hard', noAbort);
    await power.request('power on', 'hard', noAbort);
    expect(await power.read(noAbort)).toBe('power on');
    await power.reset!(noAbort);
    await power.request('power off', 'soft', noAbort);
    await power.reset!(noAbort);
    await power.request('power off', 'hard', noAbort);
    expect(sim.orders()).toEqual(['power 1', 'reset 1', 'shutdown 1', 'power 1', 'power 0']);
  });

  test('works with no cipher suite named', async () => {
    const sim = await ipmiSimForTest();
    expect(await bind({ ...sim.info, ipmi_cipher_suite: null }).power.read(noAbort)).toBe('power off');
  });

  test('sets the boot device', async () => {
    const sim = await ipmiSimForTest();
    const { management } = bind(sim.info);
    await management.setBootDevice({ device: 'pxe', persistent: false }, noAbort);
    expect(sim.orders()).toEqual(['boot pxe']);
    // The simulator never shows the valid bit. So it has no override to report, and the next write is proven by a change.
    expect(await management.readBootDevice(noAbort)).toBeNull();
    await management.setBootDevice({ device: 'pxe', persistent: false }, noAbort);
    expect(sim.orders()).toEqual(['boot pxe', 'boot none', 'boot pxe']);
    expect(await failureOf(management.setBootDevice({ device: 'floppy', persistent: false }, noAbort))).toMatchObject({
      kind: 'invalid',
    });
  });

  // The simulator keeps neither the flags nor an NMI, so these read the request: command, data, checksum.
  test.each([
    ['uefi', 'pxe', false, 'a004', 0x1291],
    ['uefi', 'disk', true, 'e008', 0x1291],
    ['bios', 'disk', true, 'c008', 10_876],
    ['bios', 'cdrom', false, '8014', 0x1291],
    ['uefi', 'disk', true, 'e024', 10_876],
  ])('%s, %s, persistent %s is sent as %s (maker %d)', async (mode, device, persistent, bytes, maker) => {
    const sim = await ipmiSimForTest(maker);
    const tap = await wiretapForTest(sim.info.ipmi_port);
    const { management } = bind({ ...sim.info, ...tap.info }, { properties: { capabilities: `boot_mode:${mode}` } });
    await management.setBootDevice({ device, persistent }, noAbort).catch(() => {});
    expect(tap.packets).toContainEqual(expect.stringMatching(/080308..$/));
    expect(tap.packets).toContainEqual(expect.stringMatching(new RegExp(`0805${bytes}000000..$`)));
  });

  test('sends an NMI, and reports that the simulator refuses it', async () => {
    const sim = await ipmiSimForTest();
    const tap = await wiretapForTest(sim.info.ipmi_port);
    await expect(bind({ ...sim.info, ...tap.info }).management.injectNmi!(noAbort)).rejects.toThrow(
      'refused the request',
    );
    expect(tap.packets).toContainEqual(expect.stringMatching(/0204..$/));
  });

  test('names the maker', async () => {
    const sim = await ipmiSimForTest(674);
    expect(await bind(sim.info).management.identify!(noAbort)).toEqual({
      uuid: null,
      serials: [],
      vendor: 'Dell',
      system: null,
    });
  });

  test('a lost lease stops writes', async () => {
    const sim = await ipmiSimForTest();
    const lost = new Error('The lease is lost.');
    const { power, management } = bind(sim.info, {}, () => Promise.reject(lost));
    expect(await failureOf(power.request('power on', 'hard', noAbort))).toBe(lost);
    expect(await failureOf(management.setBootDevice({ device: 'pxe', persistent: true }, noAbort))).toBe(lost);
    expect(sim.orders()).toEqual([]);
  });

  test.each([
    [{ ipmi_password: 'wrong-one' }, 'ipmi_password'],
    [{ ipmi_username: 'nobody' }, 'ipmi_username'],
    [{ ipmi_cipher_suite: 17 }, 'ipmi_cipher_suite'],
  ])('%j is a final error that names %s', async (change, key) => {
    const sim = await ipmiSimForTest();
    const error = await failureOf(bind({ ...sim.info, ...change }).power.request('power on', 'hard', noAbort));
    expect(error.message).toContain(key);
    expect(error.message).not.toMatch(/wrong-one|s3cret/);
    expect(error).not.toBeInstanceOf(TransientError);
  });

  test('a silent BMC may come back', async () => {
    const silent = await udpForTest();
    const info = { ipmi_address: '127.0.0.1', ipmi_port: silent.address().port };
    const drivers = driversForTest({ 'ipmi.command_retry_timeout': 1 });
    const error = await failureOf(drivers.bind(drivers.node('ipmi', info)).power.read(noAbort));
    expect(error).toBeInstanceOf(TransientError);
    expect(error.message).toMatch(/did not answer.*ipmi_address/);
  });

  test('the password is not on the command line, and an abort ends ipmitool', async () => {
    const silent = await udpForTest();
    const info = { ipmi_address: '127.0.0.1', ipmi_port: silent.address().port, ipmi_password: 'planted-secret' };
    const abort = new AbortController();
    const call = failureOf(bind(info).power.read(abort.signal));
    await once(silent, 'message');
    const running = () => childCommands().filter((command) => command.includes(`-p ${info.ipmi_port} `));
    expect(running()).toEqual([expect.not.stringContaining('planted-secret')]);
    const reason = new Error('Aborted by request.');
    abort.abort(reason);
    expect(await call).toBe(reason);
    await expect.poll(running).toEqual([]);
  });
});
