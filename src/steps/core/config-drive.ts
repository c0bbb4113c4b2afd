import type { Json } from '../../base/json.ts';
import { imageFiles } from '../../interfaces/images.ts';
import type { StepContext, StepRecords } from '../../interfaces/step.ts';
import { chooseConfigDrive } from '../../model/instance/instance.ts';
import { agentFileUrl } from './boot-files.ts';

export async function configDriveOf({
  node,
  records,
}: Pick<StepContext, 'node'> & { records: Pick<StepRecords, 'configDrive'> }): Promise<Json | undefined> {
  return chooseConfigDrive(node, await records.configDrive());
}

/** The URL from which the machine fetches its config drive; null if it has none. */
export async function configDriveUrl(context: StepContext): Promise<string | null> {
  return (await configDriveOf(context)) === undefined ? null : agentFileUrl(context, imageFiles.configDrive);
}
