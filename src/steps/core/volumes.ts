// A tenant's volumes are attached while its system may run.
import type { StepContext } from '../../interfaces/step.ts';

export async function attachVolumes({ driver, records, signal, save }: StepContext): Promise<void> {
  const changed = (await driver.storage?.attach(await records.volumes(), signal)) ?? [];
  for (const { uuid, properties } of changed) await save({ kind: 'update-volume-target', uuid, properties });
}

export async function detachVolumes({ driver, records, signal }: StepContext): Promise<void> {
  await driver.storage?.detach(await records.volumes(), signal);
}
