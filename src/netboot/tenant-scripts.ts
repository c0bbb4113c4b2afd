// The iPXE scripts of deployed machines that boot from the network. A volume's script holds its CHAP password, so the
// caller must first verify which machine is asking.
import type { TenantBoot } from '../model/instance/tenant-boot.ts';
import type { IscsiVolume, VolumeBoot } from '../model/iscsi-volume.ts';
import { diskScript, kernelCommands, loopingScript, repeatingScript } from './scripts.ts';

/** iPXE has no quoting, but takes any value as bytes. */
const set = (name: string, value: string | null | undefined): string =>
  value ? `set ${name}:hexraw ${Buffer.from(value).toString('hex')}` : `clear ${name}`;

function attach({ paths, chap }: IscsiVolume, command: 'sanhook' | 'sanboot', drive: number): string[] {
  const addresses = paths.map(({ host, port, lun, iqn }) => `iscsi:${host}::${port}:${lun.toString(16)}:${iqn}`);
  return [
    set('username', chap?.user),
    set('password', chap?.password),
    `${command} --drive 0x${(0x80 + drive).toString(16)} ${addresses.join(' ')} || goto failed`,
  ];
}

/** iPXE describes each volume in the iBFT, from which the system takes over the connections. */
function volumeCommands({ initiator, volumes }: VolumeBoot): string[] {
  const drives = [...volumes.entries()];
  return [
    set('initiator-iqn', initiator),
    // An earlier try may have left them attached.
    ...drives.slice(1).map(([drive]) => `sanunhook --drive 0x${(0x80 + drive).toString(16)} ||`),
    ...drives.reverse().flatMap(([drive, volume]) => attach(volume, drive === 0 ? 'sanboot' : 'sanhook', drive)),
  ];
}

const noVolume = 'The iSCSI volume could not be booted.';

/** `files` is the address of the machine's folder. With `once`, a volume's script cannot be fetched again. */
export function tenantScript(boot: TenantBoot, files: string, once = false): string {
  switch (boot.kind) {
    case 'disk':
      return diskScript;
    case 'kernel':
      return loopingScript(
        files,
        kernelCommands(files, 'instance', boot.line),
        "The tenant's kernel could not be loaded.",
      );
    case 'iso':
      return loopingScript(
        files,
        [`sanboot --no-describe ${files}/instance.iso || goto failed`],
        "The tenant's CD could not be booted.",
      );
    case 'volume':
      return once
        ? repeatingScript(volumeCommands(boot), noVolume)
        : loopingScript(files, volumeCommands(boot), noVolume);
  }
}
