// Metal³'s root device hints, as Ironic's.
import type { JsonObject } from '../base/json.ts';
import type { DeviceHints, HostSpec } from './host.ts';

export function hintsOf(hints: DeviceHints): JsonObject {
  const { deviceName, model, vendor, minSizeGigabytes, rotational } = hints;
  const exactly = (text: string | undefined): string | undefined => text && `s== ${text}`;
  const all = {
    [deviceName?.startsWith('/dev/disk/by-path/') ? 'by_path' : 'name']: exactly(deviceName),
    hctl: exactly(hints.hctl),
    model: model && `<in> ${model}`,
    vendor: vendor && `<in> ${vendor}`,
    serial: exactly(hints.serialNumber),
    size: minSizeGigabytes ? `>= ${minSizeGigabytes}` : undefined,
    wwn: exactly(hints.wwn),
    wwn_with_extension: exactly(hints.wwnWithExtension),
    wwn_vendor_extension: exactly(hints.wwnVendorExtension),
    rotational,
  };
  return Object.fromEntries(Object.entries(all).filter(([, value]) => value !== undefined));
}

export const deviceHintNames: readonly (keyof DeviceHints)[] = [
  'deviceName',
  'hctl',
  'model',
  'vendor',
  'serialNumber',
  'minSizeGigabytes',
  'wwn',
  'wwnWithExtension',
  'wwnVendorExtension',
  'rotational',
];

/** The root disk of each of Metal³'s hardware profiles. `default` is what OpenShift's installer calls `unknown`. */
export const hardwareProfiles: ReadonlyMap<string, DeviceHints | undefined> = new Map([
  ['empty', undefined],
  ['unknown', { deviceName: '/dev/sda' }],
  ['default', { deviceName: '/dev/sda' }],
  ['libvirt', { deviceName: '/dev/vda' }],
  ['openstack', { deviceName: '/dev/vdb' }],
  ['dell', { hctl: '0:0:0:0' }],
  ['dell-raid', { hctl: '0:2:0:0' }],
]);

/** A host's own hints come before its profile's. */
export const rootHintsOfHost = ({ rootDeviceHints, hardwareProfile = 'empty' }: HostSpec): DeviceHints | undefined =>
  rootDeviceHints ?? hardwareProfiles.get(hardwareProfile);
