// The boot interfaces `ipxe`, `http-ipxe`, `pxe` and `http`. They only choose the boot device: what the machine gets is
// worked out from the database when it asks, so there is nothing to write beforehand or to take away afterwards.
import type { Boot } from '../interfaces/hardware.ts';
import { bootInfoProblems } from './boot-info.ts';
import type { Bindable } from './implementation.ts';

/** A BMC that cannot name `device`, as IPMI cannot name HTTP boot, is asked for the network in general. */
export function networkBoot(device: 'pxe' | 'uefihttp'): Bindable<Boot> {
  return {
    problems: bootInfoProblems,
    bind({ management }) {
      const networkDevice = async (signal: AbortSignal): Promise<string> =>
        device === 'pxe' || (await management().supportedBootDevices(signal)).includes(device) ? device : 'pxe';
      return {
        carriesToken: false,
        networkDevice,
        async prepare(_isoUrl, persistent, signal) {
          await management().setBootDevice({ device: await networkDevice(signal), persistent }, signal);
        },
        cleanUp: async () => {},
      };
    },
  };
}
