// The "newc" cpio format, which Linux unpacks as its initramfs. Archives can be joined; a later file wins.

export interface CpioFile {
  /** Without a leading slash. */
  path: string;
  data: Uint8Array | string;
  /** Permission bits; 0o644 by default. */
  mode?: number;
}

const magic = '070701';
const headerSize = 110;
const trailer = 'TRAILER!!!';
const kinds = { mask: 0o170000, file: 0o100000, folder: 0o040000 };
const aligned = (size: number): number => Math.ceil(size / 4) * 4;

function member(inode: number, path: string, mode: number, data: Uint8Array): Uint8Array[] {
  const nameSize = Buffer.byteLength(path) + 1;
  const fields = [inode, mode, 0, 0, 1, 0, data.length, 0, 0, 0, 0, nameSize, 0];
  const head = Buffer.alloc(aligned(headerSize + nameSize));
  head.write(magic + fields.map((field) => field.toString(16).padStart(8, '0')).join('') + path);
  return [head, data, Buffer.alloc(aligned(data.length) - data.length)];
}

/** An archive of files that belong to root, with the folders that lead to them. */
export function writeCpio(files: readonly CpioFile[]): Buffer {
  const none = Buffer.alloc(0);
  const folders = new Set(files.flatMap(({ path }) => [...path.matchAll(/\//g)].map((at) => path.slice(0, at.index))));
  let inode = 0;
  return Buffer.concat([
    ...[...folders].flatMap((path) => member(++inode, path, kinds.folder | 0o755, none)),
    ...files.flatMap(({ path, data, mode = 0o644 }) =>
      member(++inode, path, kinds.file | mode, typeof data === 'string' ? Buffer.from(data) : data),
    ),
    ...member(0, trailer, 0, none),
  ]);
}

/** The regular files of the archive at the start of `bytes`; none if there is no archive. */
export function readCpio(bytes: Buffer): Map<string, Buffer> {
  const files = new Map<string, Buffer>();
  for (let at = 0; bytes.toString('latin1', at, at + magic.length) === magic; ) {
    const field = (index: number): number => {
      const start = at + magic.length + index * 8;
      const digits = bytes.toString('latin1', start, start + 8);
      if (!/^[0-9a-f]{8}$/i.test(digits)) throw new Error('The cpio archive is damaged.');
      return Number.parseInt(digits, 16);
    };
    const [mode, size, nameSize] = [field(1), field(6), field(11)];
    const path = bytes.toString('utf8', at + headerSize, at + headerSize + nameSize - 1);
    const start = aligned(at + headerSize + nameSize);
    if (start + size > bytes.length) throw new Error('The cpio archive is cut short.');
    if (path === trailer) break;
    if ((mode & kinds.mask) === kinds.file) files.set(path, bytes.subarray(start, start + size));
    at = aligned(start + size);
  }
  return files;
}
