// Clients expect an `ipmi` node to have a boot interface, so these names exist. Nothing can boot through them.
import type { Boot } from '../interfaces/hardware.ts';
import { unsupported } from '../model/errors.ts';
import type { Bindable } from './implementation.ts';

const reason =
  'Network boot (the boot interfaces ipxe and pxe) is not built, so this node cannot boot the agent or an image. ' +
  'If its BMC speaks Redfish, use the redfish driver.';

export const missingNetworkBoot: Bindable<Boot> = {
  problems: () => [reason],
  bind: () => ({ carriesToken: false, prepare: () => Promise.reject(unsupported(reason)), cleanUp: async () => {} }),
};
