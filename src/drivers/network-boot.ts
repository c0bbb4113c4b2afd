// The boot interfaces `ipxe`, `http-ipxe`, `pxe` and `http`. They only set the boot device. The machine's boot script
// is built from the database on request, so there are no files to write or clean up.
import type { Boot } from '../interfaces/hardware.ts';
import { bootInfoProblems } from './boot-info.ts';
import type { Bindable } from './kit/implementation.ts';

/** If the BMC doesn't offer `device` (IPMI has no HTTP boot), `pxe` is set instead. */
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
