import type { Power } from '../../interfaces/hardware.ts';
import { powerLimitMs } from '../../model/bmc-time.ts';
import { powerOf, sendResetOnce, switchPower } from '../../protocols/redfish/power.ts';
import type { Binding } from '../kit/implementation.ts';
import { redfishAccess } from './access.ts';
import { renewDevice } from './boot.ts';

export function redfishPower(binding: Binding): Power {
  const access = redfishAccess(binding);
  return {
    read: (signal) =>
      access(signal, (machine) => {
        const state = powerOf(machine);
        return state ? (`power ${state}` as const) : 'unknown';
      }),
    request: (target, how, signal, limitMs = powerLimitMs(binding.settings, how)) =>
      access(signal, async (machine) => {
        if (target === 'power off') return switchPower(machine, how === 'soft' ? 'shutdown' : 'off', limitMs);
        if (powerOf(machine) !== 'on') await renewDevice(binding.node, machine);
        return switchPower(machine, 'on', limitMs);
      }),
    reset: (signal) =>
      access(signal, async (machine) => {
        await renewDevice(binding.node, machine);
        return powerOf(machine) === 'off'
          ? switchPower(machine, 'on', powerLimitMs(binding.settings, 'hard'))
          : sendResetOnce(machine, 'restart');
      }),
  };
}
