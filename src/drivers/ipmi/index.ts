// The `ipmitool` power and management interfaces.

import type { Management, Power } from '../../interfaces/hardware.ts';
import { powerLimitMs } from '../../model/bmc-time.ts';
import { wantedBootMode } from '../../model/node.ts';
import { bootDevices, clearBoot, type IpmiBoot, readBoot, setBoot } from '../../protocols/ipmi/boot.ts';
import { type Controller, controlOnce, isOn, makerOf, switchPower } from '../../protocols/ipmi/commands.ts';
import { isRefusal } from '../../protocols/ipmi/errors.ts';
import { readFru, serialsIn } from '../../protocols/ipmi/facts.ts';
import { persistence } from '../kit/driver-info.ts';
import { type Binding, unknownDevice } from '../kit/implementation.ts';
import { ipmiAccess } from './access.ts';
import { parseIpmiInfo, stopsBootTimer } from './info.ts';

function chooseDevice({ node, settings }: Binding, bmc: Controller, wanted: IpmiBoot): Promise<IpmiBoot> {
  const stopsTimer = stopsBootTimer(node.driver_info) ?? settings['ipmi.disable_boot_timeout'];
  return setBoot(bmc, { ...wanted, uefi: wantedBootMode(node) !== 'bios', stopsTimer });
}

/** Sets a device again that was meant to last, and that the BMC kept for one start only. */
async function renewDevice(binding: Binding, bmc: Controller): Promise<void> {
  const { driver_info, driver_internal_info, management_interface } = binding.node;
  const device = bootDevices.find((each) => each === driver_internal_info.redfish_boot_device);
  if (!device || management_interface !== 'ipmitool' || !persistence(driver_info, true)) return;
  if (!(await readBoot(bmc.read))) await chooseDevice(binding, bmc, { device, persistent: false });
}

export function ipmiPower(binding: Binding): Power {
  const access = ipmiAccess(binding);
  return {
    read: (signal) =>
      access(signal, async ({ read }) => {
        const on = await isOn(read);
        return on === undefined ? 'unknown' : on ? 'power on' : 'power off';
      }),
    request: (target, how, signal, limitMs = powerLimitMs(binding.settings, how)) =>
      access(signal, async (bmc) => {
        if (target === 'power off') return switchPower(bmc, how === 'soft' ? 'shutdown' : 'off', limitMs);
        if (await isOn(bmc.read)) return;
        await renewDevice(binding, bmc);
        await switchPower(bmc, 'on', limitMs);
      }),
    reset: (signal) =>
      access(signal, async (bmc) => {
        await renewDevice(binding, bmc);
        await ((await isOn(bmc.read))
          ? controlOnce(bmc, 'restart')
          : switchPower(bmc, 'on', powerLimitMs(binding.settings, 'hard')));
      }),
  };
}

export function ipmiManagement(binding: Binding): Management {
  const { node } = binding;
  const access = ipmiAccess(binding);
  return {
    supportedBootDevices: async () => bootDevices,
    readBootDevice: (signal) => access(signal, ({ read }) => readBoot(read)),
    setBootDevice: (wanted, signal) =>
      access(signal, async (bmc) => {
        const device = bootDevices.find((each) => each === wanted.device);
        if (!device) throw unknownDevice(wanted.device, bootDevices);
        return chooseDevice(binding, bmc, { device, persistent: persistence(node.driver_info, wanted.persistent) });
      }),
    clearBootDevice: (signal) => access(signal, clearBoot),
    // No UUID: vendors disagree on the byte order of the system GUID, which would cause false mismatches.
    identify: (signal) =>
      access(signal, async ({ read }) => ({
        uuid: null,
        serials: [],
        vendor: (await makerOf(read)) ?? null,
        system:
          parseIpmiInfo(node.driver_info)
            .bridge.join(' ')
            .replace(/^-m \d+ /, '') || null,
      })),
    readSerials: (signal) =>
      access(signal, (_bmc, ask) =>
        readFru(ask).then(serialsIn, (error: unknown) => {
          if (isRefusal(error)) return [];
          throw error;
        }),
      ),
    readModel: (signal) => access(signal, async (_bmc, ask) => (await readFru(ask)).get('Product Name')),
    injectNmi: (signal) => access(signal, (bmc) => controlOnce(bmc, 'nmi')),
  };
}
