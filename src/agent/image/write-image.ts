import { describeDisk } from '../../wire/disk-identity.ts';
import { objectParam, textParam } from '../../wire/params.ts';
import { withDisk } from '../disk/access.ts';
import type { AgentStepContext } from '../kit/context.ts';
import { bootFromArray } from './boot-loader.ts';
import { abandonDeployment, finishDeployment, planDeployment } from './deployment.ts';
import { imageSourceOf } from './image-source.ts';
import { createImageSink } from './sink.ts';
import { streamImage } from './stream-image.ts';

/**
 * Writes the image to the root disk.
 *
 * Guarantee: the disk is untouched until the image's header has been checked. Any later failure leaves it unbootable.
 */
export async function writeImage(context: AgentStepContext): Promise<void> {
  const { args, node, host, boot, signal, outcome } = context;
  outcome.disk_untouched = true;
  const info = objectParam(args, 'image_info');
  const source = imageSourceOf(info, context);
  const deployment = await planDeployment(context, node, info, textParam(args, 'configdrive', ''));
  const { disk, region, place } = deployment;
  try {
    await withDisk(context, disk, async (open) => {
      const sink = createImageSink(open, region, place);
      try {
        await streamImage(source, sink, context, async () => {
          delete outcome.disk_untouched;
          await host.release(disk, signal);
          await deployment.prepare(open);
        });
        await sink.commit();
      } finally {
        await sink.idle();
      }
    });
    await finishDeployment(context, deployment);
    await bootFromArray(context);
  } catch (error) {
    if (!outcome.disk_untouched) await abandonDeployment(boot, deployment);
    throw error;
  }
  outcome.history.push(`The image was written to ${describeDisk(disk)}.`);
}
