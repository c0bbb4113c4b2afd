// Detects a disk image's format from its content.
//
// Guarantee: a qcow2 that refers to other files is refused before any program can open them.
import { sniffPacking } from '../base/unpack.ts';

export type ImageFormat = 'raw' | 'qcow2';

/** How much of an image's start these functions need. */
export const imageHeadBytes = 512;

const foreignFormats: readonly [name: string, offset: number, magic: string][] = [
  ['VMDK', 0, 'KDMV'],
  ['VMDK', 0, 'COWD'],
  ['VMDK', 0, '# Disk DescriptorFile'],
  ['VHDX', 0, 'vhdxfile'],
  ['VHD', 0, 'conectix'],
  ['VDI', 64, '\x7f\x10\xda\xbe'],
  ['QED', 0, 'QED\0'],
  ['zip', 0, 'PK\x03\x04'],
  ['7z', 0, "7z\xbc\xaf'\x1c"],
  ['lz4', 0, '\x04\x22\x4d\x18'],
  ['tar', 257, 'ustar'],
];

/** The format of an unpacked image. Throws for containers whose bytes would be useless on a disk. */
function sniffFormat(head: Buffer): ImageFormat {
  const has = (offset: number, magic: string): boolean =>
    head.toString('latin1', offset, offset + magic.length) === magic;
  if (has(0, 'QFI\xfb')) return 'qcow2';
  const foreign = foreignFormats.find(([, offset, magic]) => has(offset, magic));
  if (foreign)
    throw new Error(
      `The image is a ${foreign[0]} file. Use raw or qcow2, plain or packed with gzip, xz, zstd or bzip2.`,
    );
  if (sniffPacking(head)) throw new Error('The image is packed twice. Pack it once, with gzip, xz, zstd or bzip2.');
  if (head.length === 0) throw new Error('The image is empty.');
  if (/^\s*<(!doctype html|html|\?xml)/i.test(head.toString('latin1', 0, imageHeadBytes)))
    throw new Error('The image is a web page. Check that image_source is the address of the file itself.');
  return 'raw';
}

export interface Qcow2Header {
  version: number;
  virtualSize: number;
  clusterBits: number;
  l1Offset: number;
  l1Entries: number;
  /** False with zstd clusters or extended L2 entries, which only qemu-img reads. */
  streamable: boolean;
}

const features = { corrupt: 2n, dataFile: 4n, zstd: 8n, extendedL2: 16n, known: 31n };

export function parseQcow2Header(head: Buffer): Qcow2Header {
  const refuse = (reason: string): never => {
    throw new Error(`The qcow2 image ${reason}. Make a plain copy with "qemu-img convert -O qcow2".`);
  };
  if (head.length < 104) refuse('is cut short');
  const version = head.readUInt32BE(4);
  if (version !== 2 && version !== 3) refuse(`has the unknown version ${version}`);
  const incompatible = version === 3 ? head.readBigUInt64BE(72) : 0n;
  if (head.readBigUInt64BE(8) !== 0n) refuse('refers to a backing file');
  if (incompatible & features.dataFile) refuse('refers to an external data file');
  if (head.readUInt32BE(32) !== 0) refuse('is encrypted');
  if (incompatible & features.corrupt) refuse('is marked as corrupt');
  if (incompatible & ~features.known) refuse('uses unknown features');
  const header = {
    version,
    virtualSize: Number(head.readBigUInt64BE(24)),
    clusterBits: head.readUInt32BE(20),
    l1Offset: Number(head.readBigUInt64BE(40)),
    l1Entries: head.readUInt32BE(36),
    streamable: !(incompatible & (features.zstd | features.extendedL2)),
  };
  const { virtualSize, clusterBits, l1Offset, l1Entries } = header;
  const sane = Number.isSafeInteger(virtualSize) && Number.isSafeInteger(l1Offset) && l1Entries <= 2 ** 22;
  if (!sane || clusterBits < 9 || clusterBits > 21 || l1Offset % 2 ** clusterBits !== 0) refuse('has a damaged header');
  return header;
}

function checkDeclaredFormat(found: ImageFormat, declared: string | null): void {
  if (declared !== null && declared !== found)
    throw new Error(
      `The image is declared as ${declared}, but its content is ${found}. Correct image_disk_format, or its disk_format in Glance.`,
    );
}

/** Every check of an unpacked image's start. The virtual size of a raw image is its length, and so null here. */
export function inspectImage(
  head: Buffer,
  declared: string | null,
): { format: ImageFormat; virtualSize: number | null } {
  const format = sniffFormat(head);
  checkDeclaredFormat(format, declared);
  return { format, virtualSize: format === 'qcow2' ? parseQcow2Header(head).virtualSize : null };
}
