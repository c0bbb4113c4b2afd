// The scripts that iPXE runs. Anyone who knows a MAC address can fetch them, so they hold no token and no secret.
import { invalid } from '../model/errors.ts';
import { kernelWordsProblem } from '../model/network-boot.ts';
import { ramdiskKernelArgs } from '../ramdisk/build.ts';

export type Architecture = 'x86_64' | 'aarch64';

export const entryPath = '/netboot/boot.ipxe';
export const machinesPath = '/netboot/machines';

const script = (...lines: string[]): string => ['#!ipxe', ...lines, ''].join('\n');

/** The same for every machine, so DHCP needs one answer only. `netX` is the interface that was opened last. */
export const entryScript = (url: string): string =>
  script(`chain ${url}${machinesPath}/\${netX/mac:hexhyp}/\${buildarch}/boot.ipxe || exit 1`);

/** UEFI goes on to its next boot entry only after a failure. */
export const diskScript = script(
  'echo Wrought has nothing for this machine to do, so it boots its disk.',
  'iseq ${platform} pcbios && sanboot --no-describe --drive 0x80 ||',
  'exit 1',
);

export interface AgentScript {
  url: string;
  mac: string;
  architecture: Architecture;
  inspect: boolean;
  /** The operator's. */
  kernelWords: unknown;
}

export const agentFiles = ({ url, mac, architecture }: AgentScript): string =>
  `${url}${machinesPath}/${mac.replaceAll(':', '-')}/${architecture}`;

/** The last of two words with one name counts, so the service's address comes after the operator's words. */
export function kernelLine({ url, mac, inspect, kernelWords }: AgentScript): string {
  const problem = kernelWordsProblem(kernelWords);
  if (problem) throw invalid(`driver_info.kernel_append_params must be ${problem}.`);
  const words = [
    ramdiskKernelArgs,
    String(kernelWords),
    `BOOTIF=01-${mac.replaceAll(':', '-')} ipa-api-url=${url}`,
    inspect ? `ipa-inspection-callback-url=${url}/v1/continue_inspection` : '',
  ];
  return words.filter(Boolean).join(' ');
}

export function agentScript(agent: AgentScript): string {
  const files = agentFiles(agent);
  // It never falls through to the disk, which may hold the last tenant's system.
  return script(
    ':again',
    'imgfree',
    `kernel ${files}/agent.kernel initrd=agent.initramfs ${kernelLine(agent)} || goto failed`,
    `initrd ${files}/agent.initramfs || goto failed`,
    'boot ||',
    ':failed',
    'echo Wrought could not load its agent, and tries again.',
    'sleep 5',
    'goto again',
  );
}
