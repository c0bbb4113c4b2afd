import { Outage } from '../../../base/retry.ts';
import { codeOf } from '../../../base/text.ts';
import type { CallContext, OpenStackService } from '../../../interfaces/openstack.ts';
import type { Opened } from '../source.ts';

/** Opens a file in a service. If the transfer breaks off, that is an outage, and the step starts it again. */
export async function openIn(
  service: OpenStackService,
  path: string,
  name: string,
  context: CallContext,
): Promise<Opened> {
  const { status, headers, body } = await service.open(path, context, { headers: { accept: '*/*' } });
  // A failure before anyone reads is thrown to the reader later.
  body.on('error', () => {});
  async function* chunks(): AsyncIterable<Buffer> {
    // Glance answers 204 when its store has lost the file.
    if (status === 204) throw new Error(`${name} has no data (request ${context.requestId}).`);
    try {
      yield* body as AsyncIterable<Buffer>;
    } catch (error) {
      context.signal.throwIfAborted();
      throw new Outage(
        `The download of ${name} broke off: ${codeOf(error) ?? 'no reason given'} (request ${context.requestId}).`,
      );
    }
  }
  const length = headers['content-length'];
  return { size: length === undefined ? null : Number(length), chunks: chunks(), close: () => void body.destroy() };
}
