// The emulated BMC, judged by someone else's client: real Ironic, through sushy.
import { describe, expect, onTestFinished, test } from 'vitest';
import * as lab from '../support/lab.ts';
import { lacksPeer, openPeer } from '../support/peer.ts';

describe.skipIf(lacksPeer())('real Ironic', () => {
  test('manages a lab machine, inspects it, powers it and inserts a medium', async () => {
    const { url } = await lab.imageForTest(Buffer.alloc(2048), 'medium.iso');
    // Ironic copies a medium to a web folder of its own, by a hard link, and gives the BMC that copy's address.
    const published = new URL('/published', url).href;
    const peer = await openPeer(
      `[DEFAULT]\ntempdir = /mnt\n[deploy]\nhttp_url = ${published}\n[redfish]\nuse_swift = false\n`,
    );
    onTestFinished(() => peer.close());
    const api = lab.operate(peer.url);
    const machine = await lab.machineForTest();
    const { bmc, hardware } = machine;
    const uuid = await lab.makeManageable(api, machine, { inspect_interface: 'redfish' });
    const idle = () => expect.poll(() => api.node(uuid)).toMatchObject({ reservation: null, target_power_state: null });
    async function ask(method: string, path: string, body?: Record<string, string | boolean>) {
      await idle();
      await api.call(method, `/v1/nodes/${uuid}/${path}`, body);
    }
    expect(await api.node(uuid)).toMatchObject({ power_state: 'power off', last_error: null });
    expect(bmc.sessions.opened).toBeGreaterThan(0);

    await idle();
    const { properties } = await api.drive(uuid, 'inspect');
    expect(properties).toMatchObject({ memory_mb: hardware.memoryMib, vendor: hardware.manufacturer });

    await ask('POST', 'vmedia', { device_type: 'cdrom', image_url: url });
    await idle();
    expect(bmc.state.medium, await lab.historyOf(api, uuid)).toMatch(new RegExp(`^${published}/.*${uuid}`));
    await ask('PUT', 'management/boot_device', { boot_device: 'cdrom', persistent: true });
    expect(bmc.state.boot).toMatchObject({ BootSourceOverrideTarget: 'Cd', BootSourceOverrideEnabled: 'Continuous' });

    for (const target of ['power on', 'power off']) {
      await ask('PUT', 'states/power', { target });
      await expect.poll(() => api.node(uuid)).toMatchObject({ power_state: target, last_error: null });
      expect(machine.machine.isOn()).toBe(target === 'power on');
    }
    await ask('DELETE', 'vmedia');
    await expect.poll(() => bmc.state.medium).toBeNull();
  });
});
