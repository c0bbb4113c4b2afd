// Limits how many machines get an image at once, over HTTP and over iSCSI.
import { createLimiter } from '../base/limiter.ts';
import type { ImageCache, ImageDelivery } from '../interfaces/images.ts';
import type { Settings } from '../model/settings/index.ts';
import { writeToLun } from '../protocols/iscsi/index.ts';

export function deliverImages(cache: ImageCache, settings: Settings): ImageDelivery {
  const streams = createLimiter(settings['images.max_streams']);
  const iscsiWrites = createLimiter(settings['iscsi.max_concurrent_writes']);
  const waitingForStream = new Set<string>();
  return {
    inStreamTurn({ uuid }, send, signal, changed) {
      if (streams.full) {
        waitingForStream.add(uuid);
        changed();
      }
      const begin = (): Promise<void> => {
        if (waitingForStream.delete(uuid)) changed();
        return send();
      };
      return streams.run(begin, signal).finally(() => waitingForStream.delete(uuid));
    },
    waitsForStream: ({ uuid }) => waitingForStream.has(uuid),
    writeOverIscsi: (node, image, connect, signal, tell) =>
      cache.withFile(node, image, signal, (path) => {
        const most = settings['iscsi.max_concurrent_writes'];
        if (iscsiWrites.full)
          tell(`The write waits its turn: a conductor makes ${most} at once (iscsi.max_concurrent_writes).`);
        return iscsiWrites.run(async () => {
          tell('The conductor is writing the image over iSCSI.');
          const local = { path, format: image.format, virtualSize: image.virtualSize ?? 0 };
          await writeToLun(local, await connect(), settings['iscsi.stall_timeout'] * 1000, signal);
        }, signal);
      }),
  };
}
