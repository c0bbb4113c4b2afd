// Answers ipmi_sim's chassis commands, such as `get power` and `set boot pxe`.
import { resets } from '../bmc/power.ts';
import type { BmcState, BootOverride } from '../bmc/state.ts';

const targets = new Map<string, BootOverride['BootSourceOverrideTarget']>([
  ['none', 'None'],
  ['pxe', 'Pxe'],
  ['default', 'Hdd'],
  ['cdrom', 'Cd'],
  ['bios', 'BiosSetup'],
]);

const resetTypes = new Map([
  ['power 1', 'On'],
  ['power 0', 'ForceOff'],
  ['reset 1', 'ForceRestart'],
  ['shutdown 1', 'GracefulShutdown'],
]);

const lan = new Map([
  ['ip_addr', '127.0.0.1'],
  ['ip_addr_src', 'static'],
  ['subnet_mask', '255.0.0.0'],
  ['default_gw_ip_addr', '0.0.0.0'],
  ['backup_gw_ip_addr', '0.0.0.0'],
]);

function valueOf({ machine, boot, hardware }: BmcState, name: string): string | undefined {
  if (name === 'power') return machine.isOn() ? '1' : '0';
  if (name === 'boot') return [...targets].find(([, target]) => target === boot.BootSourceOverrideTarget)?.[0];
  if (name === 'mac_addr') return hardware.macs[0]?.replace(/^../, '56');
  return name.endsWith('mac_addr') ? '00:00:00:00:00:00' : lan.get(name);
}

/** Yields `name:value` pairs, or `failed`. */
export async function answerChassis(state: BmcState, [verb, ...words]: string[]): Promise<string> {
  if (verb === 'get') return words.map((name) => `${name}:${valueOf(state, name)}`).join(' ');
  const target = words[0] === 'boot' ? targets.get(words[1] ?? '') : undefined;
  // ipmi_sim passes on neither the UEFI flag nor the persistent flag.
  if (target) state.boot = { ...state.boot, BootSourceOverrideTarget: target, BootSourceOverrideEnabled: 'Continuous' };
  const reset = resets[resetTypes.get(words.join(' ')) ?? ''];
  await reset?.(state);
  return target || reset ? '' : 'failed';
}
