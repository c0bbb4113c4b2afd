// Serves a deploy's files, from any conductor. The route has already checked the operation's secret.

import { open } from 'node:fs/promises';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { beginRangedAnswer, bytesIn, mapToSpans, type Span } from '../base/byte-range.ts';
import { TransientError } from '../base/retry.ts';
import { messageOf } from '../base/text.ts';
import { imageFiles } from '../interfaces/images.ts';
import { withNetworkData } from '../model/config-drive.ts';
import type { BootSource } from '../model/instance/boot-source.ts';
import { chooseConfigDrive } from '../model/instance/instance.ts';
import type { Node } from '../model/node.ts';
import type { Operation } from '../model/operation.ts';
import type { PreparedImage } from '../model/prepared-image.ts';
import type { App } from '../services/app.ts';
import { addHistory, publicText } from '../store/history.ts';
import { beginAnswer } from './send.ts';

export interface ImageFileRequest {
  app: App;
  operation: Operation;
  node: Node;
  name: string;
  request: IncomingMessage;
  response: ServerResponse;
}

const blockBytes = 2 ** 20;
/** A machine that loses power doesn't close its connection, and would hold its download slot for ever. */
const stalledMs = 300_000;

/** One buffer serves the whole stream, so memory does not depend on the image or on the reader's speed. */
async function sendSpans(path: string, spans: Span[], response: ServerResponse, signal: AbortSignal): Promise<void> {
  const file = await open(path);
  const block = Buffer.allocUnsafe(Math.min(blockBytes, bytesIn(spans)));
  let wake = (): void => {};
  signal.addEventListener('abort', () => wake(), { once: true });
  response.setTimeout(stalledMs, () => response.destroy());
  try {
    for (const span of spans)
      for (let at = span.start; at < span.end; ) {
        const { bytesRead } = await file.read(block, 0, Math.min(block.length, span.end - at), at);
        if (bytesRead === 0) throw new Error('The cached image is shorter than it was.');
        signal.throwIfAborted();
        await new Promise<void>((resolve) => {
          wake = resolve;
          response.write(block.subarray(0, bytesRead), () => resolve());
        });
        at += bytesRead;
      }
    response.end();
  } finally {
    await file.close();
  }
}

async function serveImage(
  { app: { images, store }, node, name, request, response }: ImageFileRequest,
  image: PreparedImage,
  signal: AbortSignal,
): Promise<void> {
  // Wakes the step, so that it shows the wait now. It polls every few seconds anyway, so a failure is harmless.
  const wake = (): void => void store.transaction((tx) => tx.leases.wake(node.uuid)).catch(() => {});
  await images.withFile(node, image, signal, async (path, { size, version }) => {
    const send = async (): Promise<void> => {
      const map = name === imageFiles.diskData ? image.data : undefined;
      const extents = map?.extents ?? [{ start: 0, end: size }];
      const span = beginRangedAnswer(request, response, bytesIn(extents), `"${map?.sha256 ?? version}"`);
      if (span) await sendSpans(path, mapToSpans(extents, span), response, signal);
    };
    // CD reads skip the queue: a BMC reads in small ranges, and gives up when one is late.
    await (name !== imageFiles.cd && request.method === 'GET' ? images.inStreamTurn(node, send, signal, wake) : send());
  });
}

async function serveConfigDrive(
  { app, node, operation, request, response }: ImageFileRequest,
  signal: AbortSignal,
): Promise<boolean> {
  const drive = chooseConfigDrive(node, (await app.store.configDrives.find({ node_uuid: node.uuid }))?.content);
  if (drive === undefined) return false;
  const sectorSize = /[?&]sector_size=4096(&|$)/.test(request.url ?? '') ? 4096 : 512;
  const complete = withNetworkData(drive, operation.facts.tenant_network_data);
  const body = await app.images.encodeConfigDrive(node, complete, sectorSize, signal);
  beginAnswer(response, 'text/plain', body.length).end(body);
  return true;
}

function untilClosed(response: ServerResponse): AbortSignal {
  const gone = new AbortController();
  if (response.destroyed) gone.abort();
  response.once('close', () => gone.abort());
  return gone.signal;
}

/**
 * Serves a boot file that the node names. `serve` may answer instead, and returns whether it did. Returns whether any
 * bytes were sent.
 */
export async function serveBootFile(
  { app, node, name, request, response }: Omit<ImageFileRequest, 'operation'>,
  source: BootSource,
  serve?: (path: string) => Promise<boolean>,
): Promise<boolean> {
  const signal = untilClosed(response);
  try {
    return await app.images.withBootFile(node, name, source, signal, async (path, { size, version }) => {
      if (await serve?.(path)) return true;
      const span = beginRangedAnswer(request, response, size, `"${version}"`);
      if (span) await sendSpans(path, [span], response, signal);
      return span !== null;
    });
  } catch (error) {
    if (signal.aborted || response.headersSent) response.destroy();
    else {
      // Anyone can ask, so this goes to the log and not to the node's history.
      const reason = publicText(node, messageOf(error));
      app.log.warn({ node: node.uuid, file: name, error: reason }, 'A machine cannot be given a file that it boots');
      response.writeHead(503, { 'content-length': 0 }).end();
    }
    return false;
  }
}

/** False for a name that this operation has no file for. */
export async function serveImageFile(call: ImageFileRequest): Promise<boolean> {
  const { operation, node, name, response } = call;
  const { image } = operation.facts;
  const signal = untilClosed(response);
  try {
    if (name === imageFiles.configDrive && ['deploy', 'rebuild'].includes(operation.verb))
      return await serveConfigDrive(call, signal);
    const ofDisk = name === imageFiles.disk || (name === imageFiles.diskData && image?.data !== undefined);
    if (!image?.key || !(node.deploy_interface === 'ramdisk' ? name === imageFiles.cd : ofDisk)) return false;
    await serveImage(call, image, signal);
  } catch (error) {
    if (signal.aborted || response.headersSent) response.destroy();
    else await refuse(call, error);
  }
  return true;
}

/** The agent never quotes a server's answer, so the reason goes to the node's history. */
async function refuse({ app, node, name, response }: ImageFileRequest, error: unknown): Promise<void> {
  if (error instanceof TransientError) return void response.writeHead(503, { 'content-length': 0 }).end();
  const event = `The machine could not be given its ${name}: ${messageOf(error)}`;
  await app.store.transaction((tx) => addHistory(tx, node, { severity: 'ERROR', event_type: 'deploying', event }));
  response.writeHead(410, { 'content-length': 0 }).end();
}
