// A lab machine behind ipmi_sim, through the service.
import { expect, test } from 'vitest';
import { driversForTest, noAbort } from '../support/drivers.ts';
import { lacksIpmiSim, wiretapForTest } from '../support/ipmi-sim.ts';
import { machineForTest, makeManageable, operate } from '../support/lab.ts';
import { serviceForTest } from '../support/service.ts';

test.skipIf(lacksIpmiSim())(
  'it is inspected, given a boot device and raw commands, and shows its sensors',
  async () => {
    const [{ url }, machine] = await Promise.all([serviceForTest(), machineForTest({ bmc: 'ipmi' })]);
    const api = operate(url);
    const uuid = await makeManageable(api, machine, { inspect_interface: 'ipmitool' });
    const node = `/v1/nodes/${uuid}`;

    await api.drive(uuid, 'inspect');
    expect((await api.call('GET', `${node}/inventory`)).inventory).toMatchObject({
      system_vendor: { manufacturer: 'Wrought', product_name: 'Lab machine', serial_number: machine.hardware.serial },
      bmc_address: '127.0.0.1',
      bmc_mac: expect.stringMatching(/^56:/),
    });
    expect((await api.call('GET', `${node}/ports`)).ports).toHaveLength(1);

    await api.call('PUT', `${node}/management/boot_device`, { boot_device: 'pxe' });
    expect(machine.bmc.state.boot.BootSourceOverrideTarget).toBe('Pxe');

    const vendor = `${node}/vendor_passthru?method=`;
    expect(await api.call('GET', `${vendor}get_sensors`)).toEqual({
      sensors: [{ name: 'Inlet Temp', type: 'Temperature', reading: '22 degrees C', status: 'ok' }],
    });
    for (const raw_bytes of ['0x00', '0x00 -H', '0 256', '0 010'])
      await expect(api.call('POST', `${vendor}send_raw`, { raw_bytes })).rejects.toMatchObject({ status: 400 });
    await api.call('POST', `${vendor}send_raw`, { raw_bytes: '0x00 0x02 1' });
    await expect.poll(() => machine.machine.isOn()).toBe(true);

    // The simulator has no reset, so only the command's bytes and its refusal can be seen.
    const tap = await wiretapForTest(machine.node.driver_info.ipmi_port as number);
    const drivers = driversForTest();
    const { bmc_reset } = drivers.bind(drivers.node('ipmi', { ...machine.node.driver_info, ...tap.info })).vendor;
    for (const [warm, command] of [
      [true, '03'],
      ['false', '02'],
    ] as const) {
      tap.packets.length = 0;
      await expect(bmc_reset!.call('POST', { warm }, noAbort)).rejects.toThrow('does not know this command');
      expect(tap.packets).toContainEqual(expect.stringMatching(`2018c881..${command}..$`));
    }
  },
);
