// Every node boots the same CD. One file on it is all zeros, and GRUB loads it as the last part of the initramfs;
// while the CD streams to a node, that region is replaced by a cpio archive with the node's settings.
import { createHash } from 'node:crypto';
import { type FileHandle, open } from 'node:fs/promises';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { beginRangedAnswer, type Span } from '../base/byte-range.ts';
import { codeOf, messageOf } from '../base/text.ts';
import { type IsoExtent, openIso, type ReadAt, readCpio, writeCpio, writeIso } from '../protocols/iso/index.ts';
import { type BootSettings, bootSettingsPath } from '../wire/protocol.ts';

export const cdLabel = 'WROUGHT';
export const settingsRegion = { path: 'settings.img', size: 64 * 1024 };
const chunkSize = 512 * 1024;

export const builtCdPath = (dataDir: string): string => join(dataDir, 'ramdisk', 'agent.iso');

export interface BaseCd {
  /** No ramdisk is built. Only a simulated machine can boot this CD. */
  standIn: boolean;
  size: number;
  /** Differs between builds. */
  version: string;
  region: IsoExtent;
  /** The file, or the stand-in's bytes. */
  source: string | Buffer;
}

async function findRegion(source: ReadAt | Buffer): Promise<IsoExtent> {
  const region = await (await openIso(source)).find(settingsRegion.path);
  if (region?.size !== settingsRegion.size) throw new Error("This CD does not hold Wrought's agent.");
  return region;
}

async function makeStandIn(): Promise<BaseCd> {
  const source = writeIso(cdLabel, [
    { path: 'README.txt', data: Buffer.from('This CD cannot boot a real machine. Run: wrought ramdisk build\n') },
    { path: settingsRegion.path, data: Buffer.alloc(settingsRegion.size) },
  ]);
  return { standIn: true, size: source.length, version: 'stand-in', region: await findRegion(source), source };
}

function readerOf(file: FileHandle): ReadAt {
  return async (offset, length) => {
    const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(length), 0, length, offset);
    return buffer.subarray(0, bytesRead);
  };
}

async function versionOf(file: FileHandle): Promise<{ size: number; version: string }> {
  const { ino, size, mtimeMs } = await file.stat();
  return { size, version: `${ino}-${size}-${mtimeMs}` };
}

let standIn: Promise<BaseCd> | undefined;
let lastBuilt: BaseCd | undefined;

/** The CD as it is now: the built one, else a stand-in. Cheap, and holds nothing open: call it for each request. */
export async function openBaseCd(dataDir: string): Promise<BaseCd> {
  const source = builtCdPath(dataDir);
  let file: FileHandle | undefined;
  try {
    file = await open(source);
    const { size, version } = await versionOf(file);
    if (lastBuilt?.source !== source || lastBuilt.version !== version)
      lastBuilt = { standIn: false, size, version, source, region: await findRegion(readerOf(file)) };
    return lastBuilt;
  } catch (error) {
    if (codeOf(error) !== 'ENOENT')
      throw new Error(`${source} cannot be used. ${messageOf(error)} Run: wrought ramdisk build`, { cause: error });
    standIn ??= makeStandIn();
    return await standIn;
  } finally {
    await file?.close();
  }
}

/** The part of an initramfs that tells the agent whom to call. */
export function bootSettingsCpio(settings: BootSettings): Buffer {
  return writeCpio([{ path: bootSettingsPath, data: JSON.stringify(settings), mode: 0o600 }]);
}

async function* overlaid(read: ReadAt, span: Span, overlay: Buffer, offset: number): AsyncGenerator<Buffer> {
  for (let at = span.start; at < span.end; ) {
    const chunk = await read(at, Math.min(chunkSize, span.end - at));
    if (chunk.length === 0) throw new Error('The CD is shorter than it was.');
    if (at < offset + overlay.length && offset < at + chunk.length)
      overlay.copy(chunk, Math.max(0, offset - at), Math.max(0, at - offset));
    yield chunk;
    at += chunk.length;
  }
}

export interface VirtualCdRequest {
  request: IncomingMessage;
  response: ServerResponse;
  cd: BaseCd;
  settings: BootSettings;
}

/** Answers a GET or HEAD. Throws only before anything is sent; a later failure closes the connection. */
export async function serveVirtualCd({ request, response, cd, settings }: VirtualCdRequest): Promise<void> {
  const overlay = bootSettingsCpio(settings);
  if (overlay.length > cd.region.size)
    throw new Error(`The agent's settings take ${overlay.length} bytes, and the CD has room for ${cd.region.size}.`);
  const etag = `"${createHash('sha256').update(cd.version).update(overlay).digest('hex').slice(0, 32)}"`;
  const { source } = cd;
  const medium = typeof source === 'string' ? await open(source) : source;
  try {
    if (!Buffer.isBuffer(medium) && (await versionOf(medium)).version !== cd.version)
      throw new Error('The ramdisk was rebuilt during this request. Try again.');
    const span = beginRangedAnswer(request, response, cd.size, etag);
    if (!span) return;
    const read: ReadAt = Buffer.isBuffer(medium)
      ? async (at, length) => Buffer.from(medium.subarray(at, at + length))
      : readerOf(medium);
    // BMCs hang up in mid-read as a matter of course.
    await pipeline(overlaid(read, span, overlay, cd.region.offset), response).catch(() => response.destroy());
  } finally {
    if (!Buffer.isBuffer(medium)) await medium.close();
  }
}

/** Reads a virtual CD in ranges, as a BMC does, and returns what it tells the agent. */
export async function readBootSettingsFromCd(url: string, signal: AbortSignal): Promise<BootSettings> {
  const read: ReadAt = async (offset, length) => {
    const answer = await fetch(url, { signal, headers: { range: `bytes=${offset}-${offset + length - 1}` } });
    if (answer.status === 206) return Buffer.from(await answer.arrayBuffer());
    await answer.body?.cancel();
    throw new Error(`The CD cannot be read: its server answered a Range request with status ${answer.status}.`);
  };
  const region = await findRegion(read);
  const file = readCpio(await read(region.offset, region.size)).get(bootSettingsPath);
  if (!file) throw new Error('This CD holds no settings for the agent.');
  return JSON.parse(file.toString()) as BootSettings;
}
