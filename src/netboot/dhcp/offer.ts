// The boot options of one machine, for a DHCP server that keeps them for each port and can't choose by its firmware.
import { isIP } from 'node:net';
import { hostOf } from '../../base/http-request.ts';
import type { BootOffer } from '../../interfaces/network.ts';
import { grubBootInterfaces } from '../../model/network-boot.ts';
import { type Node, wantedBootMode } from '../../model/node.ts';
import type { Settings } from '../../model/settings/index.ts';
import { loadersPath } from '../loaders.ts';
import { entryPath } from '../scripts.ts';

/** `url` is where machines reach the service. */
export function bootOffer(node: Node, settings: Settings, url: string): BootOffer {
  const host = hostOf(new URL(url));
  const architecture = node.properties.cpu_arch === 'aarch64' ? 'aarch64' : 'x86_64';
  const isBios = architecture === 'x86_64' && wantedBootMode(node) === 'bios';
  const isGrub = grubBootInterfaces.includes(node.boot_interface);
  const ours = `${isGrub ? 'grub' : 'ipxe'}-${isBios ? 'bios.kpxe' : `${architecture}.efi`}`;
  const common = {
    script: isGrub ? undefined : url + entryPath,
    versions: ([4, 6] as const).filter((version) => [0, version].includes(isIP(host))),
  };
  if (node.boot_interface.startsWith('http') && !isBios) return { ...common, loader: `${url}${loadersPath}/${ours}` };
  // Any build of iPXE will do, so a site can keep its own TFTP server. GRUB is built with the service's URL in it.
  const theirs =
    settings['pxe.ipxe_bootfile_name_by_arch'][architecture] ??
    settings[isBios ? 'pxe.ipxe_bootfile_name' : 'pxe.uefi_ipxe_bootfile_name'];
  const loader = isGrub || settings['dhcp.interface'] !== null ? ours : theirs;
  return { ...common, loader, tftpServer: settings['pxe.tftp_server'] ?? host };
}
