import { type FileSystemFacts, probeFileSystem } from '../../wire/file-system.ts';
import {
  encodePartitionTable,
  type Partition,
  type PartitionTable,
  readPartitionTable,
} from '../../wire/partition-table.ts';
import type { AgentHost, Disk, OpenDisk } from '../kit/host.ts';

export const mib = 2 ** 20;

/** Opens the disk for `work`, and flushes it if that succeeds. */
export async function withDisk<T>(
  { host, signal }: { host: AgentHost; signal: AbortSignal },
  disk: Disk,
  work: (open: OpenDisk) => Promise<T>,
): Promise<T> {
  const open = await host.open(disk, signal);
  try {
    const result = await work(open);
    await open.flush();
    return result;
  } finally {
    await open.close();
  }
}

export function readTable(open: OpenDisk): Promise<PartitionTable | undefined> {
  return readPartitionTable(open.read, open);
}

export type FormattedPartition = Partition & { fileSystem: FileSystemFacts };

/** The partitions that hold a file system that we know. */
export async function readFileSystems(open: OpenDisk): Promise<FormattedPartition[]> {
  const found: FormattedPartition[] = [];
  for (const partition of (await readTable(open))?.partitions ?? []) {
    const fileSystem = await probeFileSystem(open, partition);
    if (fileSystem) found.push({ ...partition, fileSystem });
  }
  return found;
}

export async function writeTable(open: OpenDisk, table: PartitionTable): Promise<void> {
  for (const { offset, bytes } of encodePartitionTable(table, open)) await open.write(offset, bytes);
}

const zeros = Buffer.alloc(64 * 1024);

export function isZero(bytes: Buffer): boolean {
  for (let at = 0; at < bytes.length; at += zeros.length) {
    const length = Math.min(zeros.length, bytes.length - at);
    if (zeros.compare(bytes, at, at + length, 0, length) !== 0) return false;
  }
  return true;
}
