// Downloads an image into a sink: hashed as it arrives, unpacked, and decoded if it is a qcow2.
import { availableParallelism } from 'node:os';
import { rootCertificates } from 'node:tls';
import { type DownloadOptions, openDownload } from '../../base/download.ts';
import type { HostRules } from '../../base/host-rules.ts';
import type { JsonObject } from '../../base/json.ts';
import { formatBytes } from '../../base/text.ts';
import { type Chunks, peek, sniffPacking, unpack } from '../../base/unpack.ts';
import { imageHeadBytes, inspectImage, parseQcow2Header } from '../../wire/image-format.ts';
import { choiceParam, objectParam, textParam, textsParam } from '../../wire/params.ts';
import { invalidParams } from '../../wire/refusal.ts';
import type { CommandContext } from '../context.ts';
import { mib } from '../disk/access.ts';
import { hashHere, hashInThread } from './hasher.ts';
import { createQcow2Decoder, type Qcow2Decoder } from './qcow2.ts';
import type { ImageSink } from './sink.ts';

export interface ImageSource {
  url: string;
  declaredFormat: string | null;
  algorithm: string;
  checksum: string;
  download: DownloadOptions;
}

export function trustOf({ boot, signal }: CommandContext): DownloadOptions {
  return { signal, ca: boot.ca && [...rootCertificates, boot.ca].join('\n') };
}

export function hostRulesIn(from: JsonObject): HostRules {
  return { allowed: textsParam(from, 'allowed_hosts', []), denied: textsParam(from, 'denied_hosts', []) };
}

export function imageSourceOf(info: JsonObject, context: CommandContext): ImageSource {
  const [url] = textsParam(info, 'urls');
  if (!url) throw invalidParams('"urls" must name the image.');
  const proxies = objectParam(info, 'proxies', {});
  const optional = (from: JsonObject, name: string): string | undefined => textParam(from, name, '') || undefined;
  return {
    url,
    declaredFormat: optional(info, 'disk_format') ?? null,
    algorithm: choiceParam(info, 'os_hash_algo', ['md5', 'sha1', 'sha224', 'sha256', 'sha384', 'sha512']),
    checksum: textParam(info, 'os_hash_value').toLowerCase(),
    download: {
      ...trustOf(context),
      name: 'the image',
      rules: hostRulesIn(info),
      proxies: {
        http: optional(proxies, 'http'),
        https: optional(proxies, 'https'),
        noProxy: optional(info, 'no_proxy'),
      },
    },
  };
}

async function copyRaw(chunks: Chunks, sink: ImageSink): Promise<void> {
  let offset = 0;
  for await (const chunk of chunks) {
    await sink.write(offset, chunk);
    offset += chunk.length;
  }
}

function checkDigest({ algorithm, checksum }: ImageSource, actual: string): void {
  if (actual !== checksum)
    throw new Error(
      `The image's ${algorithm} checksum is ${actual}, but ${checksum} was expected. Correct the checksum or the image.`,
    );
}

/** `ready` is called once the image is known to be usable, before the first write. */
export async function streamImage(
  source: ImageSource,
  sink: ImageSink,
  { host, signal, progress }: CommandContext,
  ready: () => Promise<void>,
): Promise<void> {
  let decoder: Qcow2Decoder | undefined;
  do {
    const download = await openDownload(source.url, source.download);
    const worthAThread = host.alone && availableParallelism() > 1 && (download.size ?? 0) >= 256 * mib;
    const hash = (worthAThread ? hashInThread : hashHere)(source.algorithm);
    let received = 0;
    async function* hashed(): Chunks {
      for await (const chunk of download.chunks) {
        await hash.update(chunk);
        if (received % 2 ** 22 < chunk.length)
          progress(`Writing the image: ${formatBytes(received)}`, download.size ? received / download.size : undefined);
        received += chunk.length;
        yield chunk;
      }
    }
    let unpacked: AsyncIterator<Buffer> | undefined;
    try {
      const packed = await peek(hashed(), imageHeadBytes);
      const iterator = unpack(packed.chunks, signal)[Symbol.asyncIterator]();
      unpacked = iterator;
      const { head, chunks } = await peek({ [Symbol.asyncIterator]: () => iterator }, imageHeadBytes);
      if (!decoder) {
        const { format, virtualSize } = inspectImage(head, source.declaredFormat);
        sink.checkFits(virtualSize ?? (sniffPacking(packed.head) ? 0 : (download.size ?? 0)));
        if (format === 'qcow2') decoder = createQcow2Decoder(parseQcow2Header(head), sink);
        await ready();
      }
      await (decoder ? decoder.pass(chunks) : copyRaw(chunks, sink));
      checkDigest(source, await hash.digest());
    } finally {
      download.close();
      await unpacked?.return?.();
      await hash.close();
    }
  } while (decoder && !decoder.complete());
}
