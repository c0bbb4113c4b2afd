import type { MachineIdentity, Management, MediaKind } from '../../interfaces/hardware.ts';
import { invalid, unsupported } from '../../model/errors.ts';
import type { BootMode } from '../../model/node.ts';
import { assetTagOf, setAssetTag } from '../../protocols/redfish/asset-tag.ts';
import { clearTarget, currentMode, offersLasting, readOverride, setMode } from '../../protocols/redfish/boot.ts';
import { unlessMissing } from '../../protocols/redfish/collection.ts';
import { clearJobs, restartBmc } from '../../protocols/redfish/job-queue.ts';
import {
  ejectEveryMedium,
  ejectMedium,
  imageInSlot,
  insertMedium,
  isInserted,
  type MediaType,
  mediaTypesOf,
  slotsOf,
} from '../../protocols/redfish/media.ts';
import { sendResetOnce } from '../../protocols/redfish/power.ts';
import { setProperty } from '../../protocols/redfish/property.ts';
import { linkAt, pathKey, type Resource, textAt } from '../../protocols/redfish/resource.ts';
import { bootProgressOf, selfTestOf } from '../../protocols/redfish/self-test.ts';
import { type Machine, serialsOf } from '../../protocols/redfish/system.ts';
import { persistence } from '../kit/driver-info.ts';
import type { Binding } from '../kit/implementation.ts';
import { redfishAccess } from './access.ts';
import { chooseDevice, deviceOf, devicesOf, redfishModes } from './boot.ts';
import { redfishIndicators } from './indicators.ts';
import { readStorage } from './inventory/disks.ts';
import { readMacs } from './inventory/network.ts';

const mediaTypes: Readonly<Record<MediaKind, MediaType>> = { cdrom: 'CD', disk: 'USBStick', floppy: 'Floppy' };

function identityOf(machine: Machine): MachineIdentity {
  const { body, path } = machine.system;
  return {
    uuid: textAt(body, 'UUID')?.toLowerCase() ?? null,
    serials: serialsOf(machine),
    vendor: textAt(body, 'Manufacturer') ?? null,
    system: pathKey(linkAt(body) ?? path),
  };
}

export function bootModeOf(machine: Machine): BootMode | null {
  const mode = currentMode(machine)?.toLowerCase();
  return mode === 'uefi' ? 'uefi' : mode === 'legacy' ? 'bios' : null;
}

async function secureBootOf({ client, system }: Machine): Promise<Resource | undefined> {
  const path = linkAt(system.body, 'SecureBoot');
  return path === undefined ? undefined : unlessMissing(client.get(path));
}

async function setSecureBoot(machine: Machine, enabled: boolean): Promise<void> {
  const resource = await secureBootOf(machine);
  if (!resource) throw unsupported(`The BMC at ${machine.client.origin} does not offer secure boot.`);
  if (resource.body.SecureBootEnable === enabled) return;
  if (enabled && (await readOverride(machine)).mode === redfishModes.bios) {
    throw invalid('Secure boot needs UEFI. Set the boot mode to uefi first.');
  }
  const what = `turn Secure Boot ${enabled ? 'on' : 'off'}`;
  await setProperty(machine, resource, ['SecureBootEnable', enabled], { what, mayShowLater: true });
}

export function redfishManagement(binding: Binding): Management {
  const access = redfishAccess(binding);
  return {
    supportedBootDevices: (signal) => access(signal, async (machine) => devicesOf(await readOverride(machine))),
    readBootDevice: (signal) => access(signal, async (machine) => deviceOf(await readOverride(machine))),
    setBootDevice: (wanted, signal) =>
      access(signal, async (machine) => chooseDevice(binding.node, await readOverride(machine), wanted)),
    clearBootDevice: (signal) =>
      access(signal, async (machine) => {
        const override = await readOverride(machine);
        if (deviceOf(override)) await clearTarget(override, undefined);
      }),
    readBootMemory: (signal) =>
      access(signal, async (machine) => ({
        keepsDevice:
          binding.node.driver_internal_info.redfish_boot_device === undefined &&
          persistence(binding.node.driver_info, true) &&
          offersLasting(await readOverride(machine)),
        lastStart: Date.parse(textAt(machine.system.body, 'LastResetTime') ?? '') || null,
      })),
    identify: (signal) => access(signal, identityOf),
    readStorage: (signal) => access(signal, readStorage),
    readSerials: (signal) => access(signal, async (machine) => serialsOf(machine)),
    readMacs: (signal) => access(signal, readMacs),
    readSelfTest: (signal) => access(signal, selfTestOf),
    readBootProgress: (signal) => access(signal, bootProgressOf),
    readModel: (signal) => access(signal, ({ system }) => textAt(system.body, 'Model')),
    clearJobs: (signal) => access(signal, clearJobs),
    restartBmc: (signal) => access(signal, restartBmc),
    readBootMode: (signal) => access(signal, bootModeOf),
    setBootMode: (mode, signal) =>
      access(signal, async (machine) => setMode(await readOverride(machine), redfishModes[mode])),
    readSecureBoot: (signal) =>
      access(signal, async (machine) => {
        const enabled = (await secureBootOf(machine))?.body.SecureBootEnable;
        return typeof enabled === 'boolean' ? enabled : null;
      }),
    setSecureBoot: (enabled, signal) => access(signal, (machine) => setSecureBoot(machine, enabled)),
    readHealth: (signal) => access(signal, ({ system }) => textAt(system.body, 'Status', 'Health') ?? null),
    injectNmi: (signal) => access(signal, (machine) => sendResetOnce(machine, 'nmi')),
    assetTag: {
      read: (signal) => access(signal, assetTagOf),
      write: (tag, signal) => access(signal, (machine) => setAssetTag(machine, tag)),
    },
    media: {
      list: (signal) =>
        access(signal, async (machine) =>
          (await slotsOf(machine)).map((slot) => ({
            image: imageInSlot(slot) ?? null,
            inserted: isInserted(slot),
            media_types: mediaTypesOf(slot),
          })),
        ),
      insert: (kind, url, signal) => access(signal, (machine) => insertMedium(machine, mediaTypes[kind], url)),
      eject: (kind, signal) => access(signal, (machine) => ejectMedium(machine, mediaTypes[kind])),
      ejectAll: (signal) => access(signal, ejectEveryMedium),
    },
    indicators: redfishIndicators(access),
  };
}
