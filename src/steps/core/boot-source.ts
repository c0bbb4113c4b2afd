// Checks the boot source once more, just before the power comes on.
//
// Guarantee: where a BMC can report its boot source, no workflow powers a machine on until that source is the one meant.
// Otherwise the machine would boot its disk, which may hold the last tenant's system.
import { TransientError } from '../../base/retry.ts';
import type { BootDevice } from '../../interfaces/hardware.ts';
import type { StepContext } from '../../interfaces/step.ts';

/** What the boot interface has prepared; undefined if it sets no device. */
export async function preparedSource(context: StepContext, persistent: boolean): Promise<BootDevice | undefined> {
  const { boot } = context.driver;
  const device = boot.device ?? (await boot.networkDevice?.(context.signal));
  return device === undefined ? undefined : { device, persistent };
}

/** A BMC may lose its override to a later write, a timer or its own restart. Setting it again reads it back, or throws. */
export async function confirmSource({ node, driver, signal }: StepContext, meant: BootDevice): Promise<void> {
  const { boot, management } = driver;
  if (meant.device === 'cdrom' && (await boot.holdsMedium?.(signal)) === false)
    throw new TransientError('The BMC has lost the virtual CD that it had mounted, so the machine was not powered on.');
  // These two interfaces have no boot device to read back.
  if (['noop', 'fake'].includes(node.management_interface)) return;
  if ((await management.readBootDevice(signal))?.device !== meant.device) await management.setBootDevice(meant, signal);
}
