import { mib } from './access.ts';

// Node's types leave this global out.
declare const WebAssembly: { Memory: new (pages: { initial: number; maximum: number }) => { buffer: ArrayBuffer } };

const bufferBytes = 4 * mib;
const bufferCount = 4;

/** Buffers for O_DIRECT. WebAssembly's memory is the only kind that Node aligns to a page. */
export function alignedBuffers(): Buffer[] {
  const pages = (bufferBytes * bufferCount) / 65_536;
  const { buffer } = new WebAssembly.Memory({ initial: pages, maximum: pages });
  return Array.from({ length: bufferCount }, (_, index) => Buffer.from(buffer, index * bufferBytes, bufferBytes));
}
