// IPMI against a server that we did not write, as it is and with the habits of real BMCs.
import { describe, expect, test } from 'vitest';
import type { JsonObject } from '../../src/base/json.ts';
import { TransientError } from '../../src/base/retry.ts';
import type { Node } from '../../src/model/node.ts';
import type { Settings } from '../../src/model/settings/index.ts';
import { clockForTest } from '../support/clock.ts';
import { driversForTest, failureOf, noAbort } from '../support/drivers.ts';
import * as lab from '../support/lab.ts';
import { type Habits, lacksPyghmi, listOfBothSuites, pyghmiForTest, refusalOfSession } from '../support/pyghmi.ts';
import { serviceForTest } from '../support/service.ts';

type Changes = { info?: JsonObject; fields?: Partial<Node>; settings?: Partial<Settings> };

async function rig(habits: Habits = {}, { info, fields, settings }: Changes = {}) {
  clockForTest(20);
  const machine = await lab.machineForTest();
  const bmc = await pyghmiForTest(machine, habits);
  const drivers = driversForTest(settings);
  return { ...bmc, ...drivers.bind(drivers.node('ipmi', { ...bmc.info, ...info }, fields)), machine };
}

/** True for the first `count` calls. */
const first = (count: number) => () => count-- > 0;
const pxe = { device: 'pxe', persistent: false };
const [readFlags, setFlags, powerOn] = ['09050000', '0805', '0201'];

describe.skipIf(lacksPyghmi())('pyghmi', () => {
  test('power and the boot device', async () => {
    const { power, management, machine } = await rig();
    expect(await management.readBootDevice(noAbort)).toBeNull();
    expect(await management.setBootDevice(pxe, noAbort)).toEqual(pxe);
    expect(await management.readBootDevice(noAbort)).toEqual(pxe);
    await management.clearBootDevice!(noAbort);
    expect(await management.readBootDevice(noAbort)).toBeNull();
    await power.request('power on', 'hard', noAbort);
    expect(await power.read(noAbort)).toBe('power on');
    await power.reset!(noAbort);
    await power.request('power off', 'soft', noAbort);
    expect(
      lab
        .story(machine)
        .filter((event) => event.startsWith('power'))
        .join(),
    ).toBe('power-on,power-off,power-on,power-off');
  });

  test('a whole deploy; then a BMC that ignores its boot flags is not powered on', async () => {
    const service = await serviceForTest({ set: lab.labSettings });
    const [api, image] = [lab.operate(service.url), await lab.imageForTest()];
    const machine = await lab.machineForTest({ netboot: service.machinesUrl });
    const { info, habits } = await pyghmiForTest(machine);
    const uuid = await lab.makeAvailable(api, machine, { driver: 'ipmi', boot_interface: 'ipxe', driver_info: info });
    await lab.deploy(api, uuid, image);
    await lab.expectRunning(machine, image);

    habits.request = (hex) => hex.startsWith(setFlags) && '00';
    await expect(api.drive(uuid, 'deleted')).rejects.toThrow(/could not set the boot device to pxe.*it shows disk/);
    expect(lab.story(machine).slice(-2)).toEqual(['disk', 'power-off']);
  });

  describe('boot flags', () => {
    test('with the valid bit clear, they are no override, and setting them fails if it stays clear', async () => {
      const { management } = await rig({ request: (hex) => hex === readFlags && '0001052004000000' });
      expect(await management.readBootDevice(noAbort)).toBeNull();
      await expect(management.setBootDevice(pxe, noAbort)).rejects.toThrow('not marked as valid');
    });

    test('a device that is left from the last boot does not pass for a write that was ignored', async () => {
      const { management } = await rig({ request: (hex) => hex === readFlags && '0001050004000000' });
      await expect(management.setBootDevice(pxe, noAbort)).rejects.toThrow('have not changed');
    });

    test('that expire before the start are set again', async () => {
      const service = await serviceForTest({ set: lab.labSettings });
      const machine = await lab.machineForTest({ netboot: service.machinesUrl });
      const { info, habits, requests } = await pyghmiForTest(machine);
      const sets = () => requests.filter((hex) => hex.startsWith(setFlags)).length;
      // The timer can't be stopped, and runs out just after the first read-back.
      const isFresh = first(1);
      habits.request = (hex) =>
        hex === '080308' ? '80' : hex === readFlags && sets() === 1 && !isFresh() && '0001052004000000';
      await lab.makeAvailable(lab.operate(service.url), machine, {
        driver: 'ipmi',
        boot_interface: 'ipxe',
        driver_info: info,
      });
      expect(requests.slice(0, requests.indexOf(powerOn)).filter((hex) => hex.startsWith(setFlags))).toHaveLength(2);
    });

    test('are sent with a commit where the plain request does nothing', async () => {
      const { management, habits, requests } = await rig();
      habits.request = (hex) => hex.startsWith(setFlags) && !requests.includes('080001') && '00';
      expect(await management.setBootDevice(pxe, noAbort)).toEqual(pxe);
      expect(requests.filter((hex) => hex.startsWith('0800'))).toEqual(['080001', '080002', '080000']);
    });

    test('are only sent where the BMC cannot report them', async () => {
      const { management, machine } = await rig({ request: (hex) => hex === readFlags && 'c1' });
      await management.setBootDevice(pxe, noAbort);
      expect(machine.bmc.state.boot.BootSourceOverrideTarget).toBe('Pxe');
      expect(await management.readBootDevice(noAbort)).toBeNull();
    });

    test('a boot mode that stays UEFI fails', async () => {
      const fields = { properties: { capabilities: 'boot_mode:bios' } };
      const { management } = await rig({ request: (hex) => hex === readFlags && '000105a004000000' }, { fields });
      await expect(management.setBootDevice(pxe, noAbort)).rejects.toThrow('shows the boot mode UEFI');
    });

    test('a device that did not last is set again before each start', async () => {
      const fields = { driver_internal_info: { redfish_boot_device: 'disk' } };
      const { management, power, machine } = await rig({}, { fields });
      expect(await management.setBootDevice({ device: 'disk', persistent: true }, noAbort)).toMatchObject({
        persistent: false,
      });
      machine.bmc.state.boot.BootSourceOverrideTarget = 'None';
      await power.request('power on', 'hard', noAbort);
      expect(machine.bmc.state.boot.BootSourceOverrideTarget).toBe('Hdd');
    });
  });

  describe('power', () => {
    test.each([
      ['is ignored once', '00', 1],
      ['is refused in the present state', 'd5', 1],
      ['meets a busy BMC', 'c0', 3],
      ['meets a BMC that is starting', 'd2', 3],
    ])('a request that %s is sent again', async (_habit, code, times) => {
      const holds = first(times);
      const { power, machine } = await rig({ request: (hex) => hex === powerOn && holds() && code });
      await power.request('power on', 'hard', noAbort, 12_000);
      expect(machine.machine.isOn()).toBe(true);
    });

    test('one that never takes effect fails', async () => {
      const { power } = await rig({ request: (hex) => hex === powerOn && '00' });
      await expect(power.request('power on', 'hard', noAbort, 6000)).rejects.toThrow('did not reach "power on"');
    });

    test('a restart that may have arrived is not repeated', async () => {
      const { power, requests } = await rig({ request: (hex) => hex === '0203' && 'c3' });
      await power.request('power on', 'hard', noAbort);
      const error = await failureOf(power.reset!(noAbort));
      expect(error.message).toContain('unknown whether the request arrived');
      expect(error).not.toBeInstanceOf(TransientError);
      expect(requests.filter((hex) => hex === '0203')).toHaveLength(1);
    });
  });

  describe('sessions', () => {
    test('a BMC that stays busy is named as busy', async () => {
      const settings = { 'ipmi.command_retry_timeout': 2 };
      const { power } = await rig(
        { packet: (kind, packet) => kind === 'offer 3' && refusalOfSession(packet, 0x01) },
        { settings },
      );
      const error = await failureOf(power.read(noAbort));
      expect(error).toBeInstanceOf(TransientError);
      expect(error.message).toMatch(/is busy: it has no free session\.$/);
    });

    test('one that falls silent in the middle of a sign-in is tried again', async () => {
      const { power, habits, packets } = await rig();
      const once = first(1);
      // Set Session Privilege Level is the first encrypted packet.
      habits.packet = (_kind, packet) => packet[5] === 0xc0 && once() && 'drop';
      expect(await power.read(noAbort)).toBe('power off');
      expect(packets.filter((kind) => kind === 'user name')).toHaveLength(2);
    });

    test.each([
      ['no matching cipher suite', 0x11],
      ['invalid role', 0x09],
      ['invalid authentication algorithm', 0x04],
      ['other algorithms than were asked for', undefined],
    ])('suite 17 is listed, but answered with %s: 3 is used, and remembered', async (_answer, status) => {
      const { power, packets } = await rig({
        packet: (kind, packet) =>
          kind === 'suite list'
            ? listOfBothSuites(packet)
            : kind === 'offer 17' && status !== undefined && refusalOfSession(packet, status),
      });
      expect([await power.read(noAbort), await power.read(noAbort)]).toEqual(['power off', 'power off']);
      expect(packets.filter((kind) => kind.startsWith('offer'))).toEqual(['offer 17', 'offer 3', 'offer 3']);
    });

    test('a BMC that takes neither suite names the key', async () => {
      const { power, packets } = await rig({
        packet: (kind, packet) => kind.startsWith('offer') && refusalOfSession(packet, 0x11),
      });
      await expect(power.read(noAbort)).rejects.toThrow('ipmi_cipher_suite');
      expect(packets.filter((kind) => kind.startsWith('offer'))).toEqual(['offer 3', 'offer 17']);
    });

    test('a wrong password is tried once', async () => {
      const { power, packets } = await rig(
        { packet: (kind, packet) => kind === 'suite list' && listOfBothSuites(packet) },
        { info: { ipmi_password: 'wrong' } },
      );
      await expect(power.read(noAbort)).rejects.toThrow('ipmi_password');
      expect(packets.filter((kind) => kind === 'user name')).toHaveLength(1);
    });
  });
});
