// The `ipmitool` power and management interfaces.

import type { Management, Power } from '../../interfaces/hardware.ts';
import { wantedBootMode } from '../../model/node.ts';
import {
  bootSelectors,
  control,
  type IpmiBootDevice,
  isOn,
  keepBootFlags,
  makerOf,
  readBoot,
  setBoot,
} from '../../protocols/ipmi/commands.ts';
import { readFru, serialsIn } from '../../protocols/ipmi/facts.ts';
import { IpmiError } from '../../protocols/ipmi/ipmitool.ts';
import { persistence } from '../kit/driver-info.ts';
import { type Binding, unknownDevice } from '../kit/implementation.ts';
import { ipmiAccess } from './access.ts';
import { parseIpmiInfo } from './info.ts';

export function ipmiPower(binding: Binding): Power {
  const access = ipmiAccess(binding);
  return {
    read: (signal) =>
      access(signal, async (read) => {
        const on = await isOn(read);
        return on === undefined ? 'unknown' : on ? 'power on' : 'power off';
      }),
    request: (target, how, signal) =>
      access(signal, async (read, write) => {
        // Skip if already in that state: many BMCs would refuse, and a soft power-off would press the power button.
        if ((await isOn(read)) === (target === 'power on')) return;
        await control(write, target === 'power on' ? 'on' : how === 'soft' ? 'shutdown' : 'off');
      }),
    reset: (signal) => access(signal, async (read, write) => control(write, (await isOn(read)) ? 'restart' : 'on')),
  };
}

const devices = Object.keys(bootSelectors) as IpmiBootDevice[];

export function ipmiManagement(binding: Binding): Management {
  const { node, settings } = binding;
  const access = ipmiAccess(binding);
  return {
    supportedBootDevices: async () => devices,
    readBootDevice: (signal) =>
      access(signal, async (read) => {
        const boot = await readBoot(read);
        return boot ? { device: boot.target, persistent: boot.persistent } : null;
      }),
    setBootDevice: (wanted, signal) =>
      access(signal, async (read, write) => {
        const device = devices.find((each) => each === wanted.device);
        if (!device) throw unknownDevice(wanted.device, devices);
        const persistent = persistence(node.driver_info, wanted.persistent);
        // In IPMI the boot mode is only a flag that is sent with the boot device.
        const uefi = wantedBootMode(node) !== 'bios';
        const maker = uefi && device === 'disk' ? await makerOf(read) : undefined;
        if (settings['ipmi.disable_boot_timeout']) await keepBootFlags(write);
        await setBoot(write, device, { persistent, uefi, maker });
        return { device, persistent };
      }),
    // No UUID: vendors disagree on the byte order of the system GUID, which would cause false mismatches.
    identify: (signal) =>
      access(signal, async (read) => ({
        uuid: null,
        serials: [],
        vendor: (await makerOf(read)) ?? null,
        system:
          parseIpmiInfo(node.driver_info)
            .bridge.join(' ')
            .replace(/^-m \d+ /, '') || null,
      })),
    readSerials: (signal) =>
      access(signal, (_read, _write, ask) =>
        readFru(ask).then(serialsIn, (error: unknown) => {
          if (error instanceof IpmiError && ['refused', 'unsupported'].includes(error.problem)) return [];
          throw error;
        }),
      ),
    injectNmi: (signal) => access(signal, (_read, write) => control(write, 'nmi')),
  };
}
