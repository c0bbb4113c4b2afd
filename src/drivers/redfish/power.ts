import type { Power } from '../../interfaces/hardware.ts';
import { powerOf, sendResetOnce, switchPower } from '../../protocols/redfish/power.ts';
import type { Binding } from '../kit/implementation.ts';
import { redfishAccess } from './access.ts';
import { renewDevice } from './boot.ts';

export function redfishPower(binding: Binding): Power {
  const access = redfishAccess(binding);
  const usualMs = (how: 'hard' | 'soft'): number =>
    binding.settings[how === 'soft' ? 'conductor.soft_power_off_timeout' : 'conductor.power_state_change_timeout'] *
    1000;
  return {
    read: (signal) =>
      access(signal, (machine) => {
        const state = powerOf(machine);
        return state ? (`power ${state}` as const) : 'unknown';
      }),
    request: (target, how, signal, limitMs = usualMs(how)) =>
      access(signal, async (machine) => {
        if (target === 'power off') return switchPower(machine, how === 'soft' ? 'shutdown' : 'off', limitMs);
        if (powerOf(machine) !== 'on') await renewDevice(binding.node, machine);
        return switchPower(machine, 'on', limitMs);
      }),
    reset: (signal) =>
      access(signal, async (machine) => {
        await renewDevice(binding.node, machine);
        return powerOf(machine) === 'off'
          ? switchPower(machine, 'on', usualMs('hard'))
          : sendResetOnce(machine, 'restart');
      }),
  };
}
