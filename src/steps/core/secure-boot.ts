// The capability `secure_boot`. Secure Boot is turned off again only if it was turned on for a tenant.

import type { StepContext } from '../../interfaces/step.ts';
import { cannotSetSecureBoot, wantsSecureBoot, withFix } from '../../model/instance/dropped-options.ts';
import { awaitShown } from './await-shown.ts';
import { setInternal, setOnNode, warning } from './changes.ts';

export async function restoreSecureBoot({ node, driver, signal, save }: StepContext): Promise<void> {
  if (!node.driver_internal_info.secure_boot_for_tenant) return;
  await driver.management.setSecureBoot?.(false, signal);
  await save(setOnNode({ secure_boot: false }), setInternal({ secure_boot_for_tenant: undefined }));
}

type BmcAccess = Pick<StepContext, 'driver' | 'signal'>;

/** Whether Secure Boot is on; null if the BMC can't set it. */
async function settableState({ driver: { management }, signal }: BmcAccess): Promise<boolean | null> {
  return (management.setSecureBoot && (await management.readSecureBoot?.(signal))) ?? null;
}

/** Throws if the BMC can't set Secure Boot. Only the BMC knows, so both a plan and a deploy's first step ask it. */
export async function requireSecureBoot(access: BmcAccess): Promise<void> {
  if ((await settableState(access)) === null) throw new Error(withFix([cannotSetSecureBoot]));
}

/**
 * Call it while the machine is off, as the last change before it starts: some BMCs refuse others while it is pending.
 */
export async function applySecureBoot(context: StepContext): Promise<void> {
  const { node, driver, signal } = context;
  if (!wantsSecureBoot(node)) return restoreSecureBoot(context);
  const isOn = await settableState(context);
  if (isOn === null) return context.record(warning(cannotSetSecureBoot));
  if (!isOn) {
    await context.save(setInternal({ secure_boot_for_tenant: true }));
    await driver.management.setSecureBoot?.(true, signal);
  }
  context.record(setOnNode({ secure_boot: true }));
}

/** Call it once the machine is on: only then do some BMCs show whether they have turned Secure Boot on. */
export async function confirmSecureBoot(context: StepContext): Promise<void> {
  if (!wantsSecureBoot(context.node)) return;
  // Null is a BMC that can't set it, of which applySecureBoot() has warned.
  await awaitShown(context, 'secure boot state', true, async () => (await settableState(context)) ?? true);
}
