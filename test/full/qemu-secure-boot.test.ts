import { expect, test } from 'vitest';
import { makeManageable } from '../support/lab.ts';
import { guestForTest } from './qemu-guests.ts';

test("the CD boots with Secure Boot on, and with the node's words for the kernel", async () => {
  const { api, machine, linesUpTo } = await guestForTest({ bootMode: 'uefi' }, { 'agent.boot_stall_timeout': 0 });
  machine.bmc.state.secureBoot = true;
  const driver_info = { ...machine.node.driver_info, kernel_append_params: 'loglevel=6 note="two words"' };
  const uuid = await makeManageable(api, machine, { driver_info, inspect_interface: 'agent' });
  await api.start(uuid, 'inspect');
  const lines = (await linesUpTo('wrought-ramdisk: starting the agent')).join('\n');
  expect(lines).toContain('Kernel is locked down from EFI Secure Boot');
  expect(lines).toMatch(/Kernel command line: .* wrought\.ramdisk=1 .* "note=two words"/);
  expect(await api.settled(uuid)).toMatchObject({ provision_state: 'manageable', secure_boot: true });
});
