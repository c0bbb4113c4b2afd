// A tenant's volumes are attached while its system may run.
import { TransientError } from '../../base/retry.ts';
import { messageOf } from '../../base/text.ts';
import type { StepContext } from '../../interfaces/step.ts';
import { warning } from './changes.ts';

export async function attachVolumes(context: StepContext): Promise<void> {
  const { driver, records, save } = context;
  await driver.storage?.attach(await records.volumes(), context, (target) =>
    save({ kind: 'update-volume-target', ...target }),
  );
}

export async function detachVolumes(context: StepContext): Promise<void> {
  await context.driver.storage?.detach(await context.records.volumes(), context);
}

/** The power-off has already worked, so it is stored first, and a refused detach is only a warning. */
export async function detachAfterPowerOff(context: StepContext): Promise<void> {
  if (!context.driver.storage) return;
  await context.save();
  await detachVolumes(context).catch((error: unknown) => {
    if (error instanceof TransientError || context.signal.aborted) throw error;
    context.record(warning(`The volumes stay attached: ${messageOf(error)}`));
  });
}
