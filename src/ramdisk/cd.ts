// Every node boots the same CD. One file on it is all zeros, and GRUB loads it as the last part of the initramfs. While
// the CD streams to a node, that region is replaced by a cpio archive with the node's settings. A second region, part
// of GRUB's script, is replaced by the node's kernel parameters in the same way.

import { createHash } from 'node:crypto';
import type { FileHandle } from 'node:fs/promises';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { beginRangedAnswer, type Span } from '../base/byte-range.ts';
import { withOpenFile } from '../base/files.ts';
import { keepConnections, sendRequest } from '../base/http-request.ts';
import { codeOf, messageOf } from '../base/text.ts';
import { type IsoExtent, openIso, type ReadAt, readCpio, writeCpio, writeIso } from '../protocols/iso/index.ts';
import { kernelScript, settingsRegion, wordsRegion } from '../wire/kernel-line.ts';
import { type BootSettings, bootSettingsPath } from '../wire/protocol.ts';

export const cdLabel = 'WROUGHT';
const chunkSize = 512 * 1024;

export const builtCdPath = (dataDir: string): string => join(dataDir, 'ramdisk', 'agent.iso');

export interface BaseCd {
  /** True if no ramdisk has been built. Only a simulated machine can boot this CD. */
  standIn: boolean;
  size: number;
  /** Differs between builds. */
  version: string;
  region: IsoExtent;
  words: IsoExtent | undefined;
  /** The file, or the stand-in's bytes. */
  source: string | Buffer;
}

async function findRegions(source: ReadAt | Buffer): Promise<Pick<BaseCd, 'region' | 'words'>> {
  const iso = await openIso(source);
  const [region, words] = [await iso.find(settingsRegion.path), await iso.find(wordsRegion.path)];
  if (region?.size !== settingsRegion.size) throw new Error("This CD does not hold Wrought's agent.");
  return { region, words: words?.size === wordsRegion.size ? words : undefined };
}

async function makeStandIn(): Promise<BaseCd> {
  const source = writeIso(cdLabel, [
    { path: 'README.txt', data: Buffer.from('This CD cannot boot a real machine. Run: wrought ramdisk build\n') },
    { path: settingsRegion.path, data: Buffer.alloc(settingsRegion.size) },
    { path: wordsRegion.path, data: kernelScript('') },
  ]);
  return { standIn: true, size: source.length, version: 'stand-in', ...(await findRegions(source)), source };
}

function readerOf(file: FileHandle): ReadAt {
  return async (offset, length) => {
    const { buffer: bytes, bytesRead } = await file.read(Buffer.allocUnsafe(length), 0, length, offset);
    return bytes.subarray(0, bytesRead);
  };
}

async function versionOf(file: FileHandle): Promise<{ size: number; version: string }> {
  const { ino, size, mtimeMs } = await file.stat();
  return { size, version: `${ino}-${size}-${mtimeMs}` };
}

let standIn: Promise<BaseCd> | undefined;
let lastBuilt: BaseCd | undefined;

/** Cheap, and holds nothing open: call it for each request. Throws for a CD that is not Wrought's. */
export function openCd(source: string): Promise<BaseCd> {
  return withOpenFile(source, 'r', async (file) => {
    const { size, version } = await versionOf(file);
    if (lastBuilt?.source !== source || lastBuilt.version !== version)
      lastBuilt = { standIn: false, size, version, source, ...(await findRegions(readerOf(file))) };
    return lastBuilt;
  });
}

/** The CD as it is now: the built one, else a stand-in. */
export async function openBaseCd(dataDir: string): Promise<BaseCd> {
  const source = builtCdPath(dataDir);
  try {
    return await openCd(source);
  } catch (error) {
    if (codeOf(error) !== 'ENOENT')
      throw new Error(`${source} cannot be used. ${messageOf(error)} Run: wrought ramdisk build`, { cause: error });
    standIn ??= makeStandIn();
    return await standIn;
  }
}

/** The part of an initramfs that tells the agent whom to call. */
function bootSettingsCpio(settings: BootSettings): Buffer {
  // ironic-python-agent has no kernel parameter for the authority to trust.
  const folder = 'etc/ironic-python-agent.d';
  const forStock = settings.ca && [
    { path: `${folder}/wrought.pem`, data: settings.ca },
    { path: `${folder}/wrought.conf`, data: `[DEFAULT]\ninsecure = false\ncafile = /${folder}/wrought.pem\n` },
  ];
  return writeCpio([{ path: bootSettingsPath, data: JSON.stringify(settings), mode: 0o600 }, ...(forStock || [])]);
}

type Overlay = { offset: number; data: Buffer };

async function* overlaid(read: ReadAt, span: Span, overlays: readonly Overlay[]): AsyncGenerator<Buffer> {
  for (let at = span.start; at < span.end; ) {
    const chunk = await read(at, Math.min(chunkSize, span.end - at));
    if (chunk.length === 0) throw new Error('The CD is shorter than it was.');
    for (const { offset, data } of overlays) {
      if (at < offset + data.length && offset < at + chunk.length)
        data.copy(chunk, Math.max(0, offset - at), Math.max(0, at - offset));
    }
    yield chunk;
    at += chunk.length;
  }
}

export interface VirtualCdRequest {
  request: IncomingMessage;
  response: ServerResponse;
  cd: BaseCd;
  settings: BootSettings;
  /** Checked by kernelWordsProblem(), whose limit lets them fit their region however they are quoted. */
  kernelWords?: string;
}

/** Answers a GET or HEAD. Throws only before anything is sent; a later failure closes the connection. */
export async function serveVirtualCd({
  request,
  response,
  cd,
  settings,
  kernelWords = '',
}: VirtualCdRequest): Promise<void> {
  const overlay = bootSettingsCpio(settings);
  if (overlay.length > cd.region.size)
    throw new Error(`The agent's settings take ${overlay.length} bytes, and the CD has room for ${cd.region.size}.`);
  const overlays = [{ offset: cd.region.offset, data: overlay }];
  if (cd.words && kernelWords) overlays.push({ offset: cd.words.offset, data: kernelScript(kernelWords) });
  const etag = `"${createHash('sha256').update(cd.version).update(overlay).update(kernelWords).digest('hex').slice(0, 32)}"`;
  async function send(read: ReadAt): Promise<void> {
    const span = beginRangedAnswer(request, response, cd.size, etag);
    // BMCs routinely close the connection in the middle of a read.
    if (span) await pipeline(overlaid(read, span, overlays), response).catch(() => response.destroy());
  }
  const { source } = cd;
  if (Buffer.isBuffer(source)) return send(async (at, length) => Buffer.from(source.subarray(at, at + length)));
  await withOpenFile(source, 'r', async (file) => {
    if ((await versionOf(file)).version !== cd.version)
      throw new Error('The ramdisk was rebuilt during this request. Try again.');
    await send(readerOf(file));
  });
}

/** Reads a virtual CD as a BMC does, in ranges and trusting any certificate, and returns what it tells the agent. */
export async function readBootSettingsFromCd(url: string, signal: AbortSignal): Promise<BootSettings> {
  const connections = /^https:/i.test(url) ? keepConnections(5000) : undefined;
  const read: ReadAt = async (offset, length) => {
    const range = `bytes=${offset}-${offset + length - 1}`;
    const answer = await sendRequest(new URL(url), { headers: { range }, signal, ca: false, connections });
    if (answer.statusCode === 206) return buffer(answer);
    answer.destroy();
    throw new Error(`The CD cannot be read: its server answered a Range request with status ${answer.statusCode}.`);
  };
  const settings = await findRegions(read)
    .then(({ region }) => read(region.offset, region.size))
    .finally(() => connections?.destroy());
  const file = readCpio(settings).get(bootSettingsPath);
  if (!file) throw new Error('This CD holds no settings for the agent.');
  return JSON.parse(file.toString()) as BootSettings;
}
