import * as v from 'valibot';
import { converted, refine } from '../../base/schema.ts';
import { baseUrlForm, isBaseUrl, isSourceUrl, kernelWordsProblem } from '../boot-values.ts';
import { choice, integer, list, pairTable, type Setting, seconds, setting, text } from './kinds.ts';

function kernelWords(help: string): Setting<string> {
  const parse = (value: unknown): string => {
    const problem = kernelWordsProblem(value);
    if (problem) throw new Error(`must be ${problem}`);
    return String(value);
  };
  return { default: '', help, parse };
}

function baseUrl(help: string): Setting<string | null> {
  const url = v.custom<string>((value) => value === '' || isBaseUrl(value), baseUrlForm);
  return setting(
    refine(url, (value) => value || null),
    null,
    help,
  );
}

function urlsByArchitecture(help: string): Setting<Readonly<Record<string, string>>> {
  const what = 'a list of architecture:URL, such as aarch64:http://192.0.2.10/agent.kernel';
  const urls = converted(pairTable(/^([^:]+):(.+)$/), what, (all) =>
    Object.values(all).every((each) => isSourceUrl(each) || /^((glance|swift):\/\/.+|[\da-f-]{36})$/i.test(each))
      ? all
      : null,
  );
  return setting(urls, {}, help);
}

export const netbootSettings = {
  'agent.boot_stall_timeout': seconds(
    null,
    'How long a boot may make no progress before it is tried once more; 0 is never. By default 600 after its self-test.',
  ),
  'conductor.deploy_kernel_by_arch': urlsByArchitecture(
    "Entries of cpu_arch:URL: the kernel that such nodes boot in place of Wrought's ramdisk.",
  ),
  'conductor.deploy_ramdisk_by_arch': urlsByArchitecture('The initramfs for each of those kernels.'),
  'pxe.kernel_append_params': kernelWords("More words for the ramdisk's kernel when it boots from the network."),
  'redfish.kernel_append_params': kernelWords("More words for the ramdisk's kernel when it boots from a CD."),
  'deploy.external_http_url': baseUrl('Where BMCs reach the listener for machines, if not at machines.url.'),
  'pxe.bios_loader': text('/usr/lib/ipxe/undionly.kpxe', 'The build of iPXE for x86 machines in BIOS mode.'),
  'pxe.x86_64_loader': text('/usr/lib/ipxe/snponly.efi', 'The build of iPXE for x86-64 machines in UEFI mode.'),
  'pxe.aarch64_loader': text('/usr/lib/ipxe/ipxe-arm64.efi', 'The build of iPXE for arm64 machines.'),
  'pxe.grub_modules': text(
    '/usr/lib/grub',
    "GRUB's modules, in a folder for each platform, for the boot interfaces pxe and http.",
  ),
  'dhcp.interface': text(null, 'The network interface on which to run dnsmasq. Without it there is no DHCP or TFTP.'),
  'dhcp.mode': choice(
    ['server', 'proxy', 'tftp'],
    'server',
    "Give out addresses, add only boot options beside the site's DHCP server, or serve only TFTP.",
  ),
  'dhcp.range': list([], 'The first and the last address to give out, such as 192.0.2.100,192.0.2.200.'),
  'dhcp.router': text(null, 'The default route that machines are given. By default none.'),
  'dhcp.dns_servers': list([], 'The name servers that machines are given.'),
  'dhcp.lease_time': integer(3600, 'Seconds for which an address is given.', 120),
};
