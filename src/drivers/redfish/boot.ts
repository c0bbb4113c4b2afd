// Boot devices in Ironic's names, and the boot interface `redfish-virtual-media`.

import { messageOf } from '../../base/text.ts';
import { type Boot, type BootDevice, MediumRefused } from '../../interfaces/hardware.ts';
import { bootsFromNetwork } from '../../model/network-boot.ts';
import { type BootMode, type Node, wantedBootMode } from '../../model/node.ts';
import {
  clearTarget,
  type Mode,
  type Override,
  readOverride,
  setTarget,
  standardTarget,
  targetFor,
} from '../../protocols/redfish/boot.ts';
import { cdManagerOf, chooseVirtualCd } from '../../protocols/redfish/dell.ts';
import { isRefusal, RedfishError } from '../../protocols/redfish/errors.ts';
import { ejectMedium, holdsMedium, insertMedium } from '../../protocols/redfish/media.ts';
import { type Machine, reread } from '../../protocols/redfish/system.ts';
import { persistence } from '../kit/driver-info.ts';
import { type Binding, unknownDevice } from '../kit/implementation.ts';
import { redfishAccess, withRedfishAdvice } from './access.ts';

const targets = new Map([
  ['pxe', 'Pxe'],
  ['disk', 'Hdd'],
  ['cdrom', 'Cd'],
  ['bios', 'BiosSetup'],
  ['uefihttp', 'UefiHttp'],
]);

export const redfishModes: Readonly<Record<BootMode, Mode>> = { uefi: 'UEFI', bios: 'Legacy' };

/** The boot mode that was explicitly requested. The node's stored `boot_mode` is ignored: it may be out of date. */
function askedMode(node: Node): Mode | undefined {
  const mode = wantedBootMode({ ...node, boot_mode: null });
  return mode ? redfishModes[mode] : undefined;
}

export function devicesOf(override: Override): string[] {
  return [...targets].filter(([, target]) => targetFor(override, target)).map(([device]) => device);
}

export function deviceOf({ target, enabled }: Override): BootDevice | null {
  const device = [...targets].find(([, each]) => each === standardTarget(target ?? ''))?.[0];
  return device && enabled !== 'Disabled' ? { device, persistent: enabled === 'Continuous' } : null;
}

export async function chooseDevice(
  node: Node,
  override: Override,
  { device, persistent }: BootDevice,
): Promise<BootDevice> {
  const standard = targets.get(device);
  const target = standard && targetFor(override, standard);
  if (!target) throw unknownDevice(device, devicesOf(override));
  const idrac = device === 'cdrom' ? await cdManagerOf(override.machine) : undefined;
  const lasting = persistence(node.driver_info, persistent) && !idrac;
  const lasts = await setTarget(override, target, lasting, askedMode(node));
  if (idrac) await chooseVirtualCd(override.machine, idrac);
  return { device, persistent: lasts };
}

/** For BMCs that refuse a persistent boot device: sets it again before each start, unless an override is pending. */
export async function renewDevice(node: Node, machine: Machine): Promise<void> {
  const runsFromCd =
    node.deploy_interface === 'ramdisk' && node.provision_state === 'active' && !bootsFromNetwork(node);
  const cd = node.boot_interface === 'redfish-https' ? 'uefihttp' : 'cdrom';
  const device = runsFromCd ? cd : node.driver_internal_info.redfish_boot_device;
  if (typeof device !== 'string' || !targets.has(device) || node.management_interface === 'noop') return;
  const override = await readOverride(machine);
  if (deviceOf(override) === null) await chooseDevice(node, override, { device, persistent: false });
}

async function insertCd(machine: Machine, url: string): Promise<void> {
  await insertMedium(machine, 'CD', url).catch((error: unknown) => {
    // Some BMCs answer 500 when they cannot mount an image.
    const refused = error instanceof RedfishError && (error.problem === 'medium' || isRefusal(error, 500));
    if (!refused) throw error;
    const cause = withRedfishAdvice(error);
    throw new MediumRefused(messageOf(cause), { cause });
  });
}

export function virtualMediaBoot(binding: Binding): Boot {
  const { node } = binding;
  const access = redfishAccess(binding);
  // With `noop` management the operator has put the CD first in the boot order.
  const setsDevice = node.management_interface !== 'noop';
  return {
    carriesToken: true,
    device: 'cdrom',
    holdsMedium: (signal) => access(signal, (machine) => holdsMedium(machine, 'CD')),
    isBlockedByJobs: (signal) =>
      access(signal, async (machine) => setsDevice && (await cdManagerOf(machine)) !== undefined),
    prepare: (isoUrl, persistent, signal) =>
      access(signal, async (machine) => {
        await insertCd(machine, isoUrl);
        if (setsDevice)
          await chooseDevice(node, await readOverride(await reread(machine)), { device: 'cdrom', persistent });
      }),
    cleanUp: (signal) =>
      access(signal, async (machine) => {
        await ejectMedium(machine, 'CD');
        if (!setsDevice) return;
        const override = await readOverride(await reread(machine));
        if (deviceOf(override)?.device === 'cdrom') await clearTarget(override, askedMode(node));
      }),
  };
}
