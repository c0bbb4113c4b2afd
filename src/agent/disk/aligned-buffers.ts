import { mib } from './access.ts';

// Node's types leave this global out.
declare const WebAssembly: {
  Memory: new (pages: { initial: number; maximum: number; shared: true }) => { buffer: SharedArrayBuffer };
};

const bufferBytes = 4 * mib;
const bufferCount = 6;

/** Buffers for O_DIRECT, which other threads can read. WebAssembly's memory is the only kind that Node aligns to a page. */
export function alignedBuffers(): Buffer[] {
  const pages = (bufferBytes * bufferCount) / 65_536;
  const { buffer } = new WebAssembly.Memory({ initial: pages, maximum: pages, shared: true });
  return Array.from({ length: bufferCount }, (_, index) => Buffer.from(buffer, index * bufferBytes, bufferBytes));
}
