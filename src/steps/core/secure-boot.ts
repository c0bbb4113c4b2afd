// The capability `secure_boot`. What was turned on for a tenant is turned off again; the operator's own choice stays.
import type { StepContext } from '../../interfaces/step.ts';
import { capability } from '../../model/node.ts';
import { setInternal, setOnNode, warning } from './changes.ts';

export async function restoreSecureBoot({ node, driver, signal, save }: StepContext): Promise<void> {
  if (!node.driver_internal_info.secure_boot_for_tenant) return;
  await driver.management.setSecureBoot?.(false, signal);
  await save(setOnNode({ secure_boot: false }), setInternal({ secure_boot_for_tenant: undefined }));
}

/** Call it while the machine is off, as the last change before it starts: some BMCs take no other while one waits. */
export async function applySecureBoot(context: StepContext): Promise<void> {
  const { node, driver, signal } = context;
  const { management } = driver;
  if (capability(node, 'secure_boot')?.toLowerCase() !== 'true') return restoreSecureBoot(context);
  const isOn = (await management.readSecureBoot?.(signal)) ?? null;
  if (isOn === null || !management.setSecureBoot)
    return context.record(warning("The capability secure_boot is true, but this node's BMC cannot set Secure Boot."));
  if (!isOn) {
    await context.save(setInternal({ secure_boot_for_tenant: true }));
    await management.setSecureBoot(true, signal);
  }
  context.record(setOnNode({ secure_boot: true }));
}
