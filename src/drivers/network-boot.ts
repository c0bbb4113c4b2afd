// The boot interfaces `ipxe`, `http-ipxe`, `pxe` and `http`. They only choose the boot device: what the machine gets is
// worked out from the database when it asks, so there is nothing to write beforehand or to take away afterwards.
import type { Boot } from '../interfaces/hardware.ts';
import { invalid } from '../model/errors.ts';
import { kernelWordsOf, kernelWordsProblem } from '../model/network-boot.ts';
import { type Node, wantedBootMode } from '../model/node.ts';
import type { Settings } from '../model/settings/index.ts';
import type { Bindable } from './implementation.ts';

export const needsUefi =
  'HTTP boot needs UEFI. Set the capability boot_mode to uefi, or choose another boot_interface.';
export const needsCd =
  'The deploy interface ramdisk boots from a virtual CD, which network boot has not. Choose another deploy_interface, ' +
  'or the boot_interface redfish-virtual-media.';

function bootProblems(node: Node, settings: Settings, device: string): string[] {
  const words = kernelWordsProblem(kernelWordsOf(node, settings));
  const problems = words ? [`driver_info.kernel_append_params must be ${words}.`] : [];
  if (device === 'uefihttp' && wantedBootMode(node) === 'bios') problems.push(needsUefi);
  return problems;
}

/** A BMC that cannot name `device`, as IPMI cannot name HTTP boot, is asked for the network in general. */
export function networkBoot(device: 'pxe' | 'uefihttp'): Bindable<Boot> {
  return {
    problems: (node, settings) => [
      ...bootProblems(node, settings, device),
      ...(node.deploy_interface === 'ramdisk' ? [needsCd] : []),
    ],
    bind: ({ node, settings, management }) => ({
      carriesToken: false,
      async prepare(_isoUrl, persistent, signal) {
        const problems = persistent ? [needsCd] : bootProblems(node, settings, device);
        if (problems.length > 0) throw invalid(problems.join(' '));
        // With `noop` management the operator has put the network first in the boot order.
        if (node.management_interface === 'noop') return;
        const offered = device === 'pxe' || (await management().supportedBootDevices(signal)).includes(device);
        await management().setBootDevice({ device: offered ? device : 'pxe', persistent: false }, signal);
      },
      cleanUp: async () => {},
    }),
  };
}
