// The builds of iPXE that firmware is given, by TFTP or HTTP.
import type { SettingName } from '../model/settings/index.ts';

export const loadersPath = '/netboot/loaders';

export interface Loader {
  /** Its name on the server. */
  file: string;
  /** Names the file on this host. */
  setting: SettingName & `pxe.${string}_loader`;
  /** The values of DHCP's option 93 with which firmware asks for it by PXE, and by HTTP. */
  pxe: readonly number[];
  http?: number;
}

export const loaders: readonly Loader[] = [
  { file: 'ipxe-bios.kpxe', setting: 'pxe.bios_loader', pxe: [0] },
  { file: 'ipxe-x86_64.efi', setting: 'pxe.x86_64_loader', pxe: [7, 9], http: 16 },
  { file: 'ipxe-aarch64.efi', setting: 'pxe.aarch64_loader', pxe: [11], http: 19 },
];
