// The boot interface `redfish-https`: the BMC tells the firmware from which address to download the CD.
import type { Boot } from '../../interfaces/hardware.ts';
import { invalid } from '../../model/errors.ts';
import { clearTarget, readOverride, setHttpBootUri } from '../../protocols/redfish/boot.ts';
import { reread } from '../../protocols/redfish/system.ts';
import type { Binding } from '../kit/implementation.ts';
import { redfishAccess } from './access.ts';
import { chooseDevice, deviceOf, devicesOf } from './boot.ts';

export function redfishHttpBoot(binding: Binding): Boot {
  const { node } = binding;
  const access = redfishAccess(binding);
  return {
    // The URL reaches the machine through its BMC, so no other machine learns it.
    carriesToken: true,
    device: 'uefihttp',
    prepare: (isoUrl, persistent, signal) =>
      access(signal, async (machine) => {
        const override = await readOverride(machine);
        if (!devicesOf(override).includes('uefihttp'))
          throw invalid('This BMC does not offer HTTP boot. Set boot_interface to redfish-virtual-media or ipxe.');
        await setHttpBootUri(override, isoUrl);
        await chooseDevice(node, await readOverride(await reread(machine)), { device: 'uefihttp', persistent });
      }),
    cleanUp: (signal) =>
      access(signal, async (machine) => {
        await setHttpBootUri(await readOverride(machine), null);
        const override = await readOverride(await reread(machine));
        if (deviceOf(override)?.device === 'uefihttp') await clearTarget(override, 'UEFI');
      }),
  };
}
