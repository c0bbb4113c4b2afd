import type { Json } from '../../base/json.ts';
import { imageFiles } from '../../interfaces/images.ts';
import type { StepContext, StepRecords } from '../../interfaces/step.ts';
import { lacksNetworkData } from '../../model/config-drive.ts';
import { chooseConfigDrive } from '../../model/instance/instance.ts';
import { agentFileUrl } from './boot-files.ts';
import { noteNetworkData } from './network.ts';

export async function configDriveOf({
  node,
  records,
}: Pick<StepContext, 'node'> & { records: Pick<StepRecords, 'configDrive'> }): Promise<Json | undefined> {
  return chooseConfigDrive(node, await records.configDrive());
}

/** The URL from which the machine fetches its config drive; null if it has none. */
export async function configDriveUrl(context: StepContext): Promise<string | null> {
  const drive = await configDriveOf(context);
  if (lacksNetworkData(drive)) await noteNetworkData(context, 'tenant');
  return drive === undefined ? null : agentFileUrl(context, imageFiles.configDrive);
}
