import type { IncomingMessage, ServerResponse } from 'node:http';

/** The end is exclusive. */
export type Span = { start: number; end: number };

export const bytesIn = (spans: readonly Span[]): number => spans.reduce((sum, { start, end }) => sum + end - start, 0);

/** Of the bytes of `spans`, put one after another, where those of `part` lie. */
export function partOf(spans: readonly Span[], part: Span): Span[] {
  let passed = 0;
  return spans.flatMap(({ start, end }) => {
    const shift = start - passed;
    passed += end - start;
    const within = { start: Math.max(start, part.start + shift), end: Math.min(end, part.end + shift) };
    return within.start < within.end ? within : [];
  });
}

/** One range. HTTP lets a server answer any other Range header with the whole body. */
function parseRange(header: string | undefined, size: number): Span | 'whole' | 'unsatisfiable' {
  const [, first = '', last = ''] = /^bytes=(\d*)-(\d*)$/i.exec(header?.trim() ?? '') ?? [];
  if ((!first && !last) || (first && last && Number(last) < Number(first))) return 'whole';
  const start = first ? Number(first) : Math.max(0, size - Number(last));
  return start < size ? { start, end: first && last ? Math.min(size, Number(last) + 1) : size } : 'unsatisfiable';
}

/** Writes the head of the answer to a GET or HEAD of a file. Returns the bytes to send, or null if it has ended. */
export function beginRangedAnswer(
  request: IncomingMessage,
  response: ServerResponse,
  size: number,
  etag: string,
): Span | null {
  const sameAsAsked = (request.headers['if-range'] ?? etag) === etag;
  const range = parseRange(sameAsAsked ? request.headers.range : undefined, size);
  if (range === 'unsatisfiable') {
    response.writeHead(416, { 'content-range': `bytes */${size}`, 'content-length': 0 }).end();
    return null;
  }
  const span = range === 'whole' ? { start: 0, end: size } : range;
  response.writeHead(range === 'whole' ? 200 : 206, {
    'content-type': 'application/octet-stream',
    // GRUB knows this header only with capitals.
    'Content-Length': span.end - span.start,
    'accept-ranges': 'bytes',
    'cache-control': 'no-store',
    etag,
    ...(range === 'whole' ? {} : { 'content-range': `bytes ${span.start}-${span.end - 1}/${size}` }),
  });
  if (request.method !== 'HEAD') return span;
  response.end();
  return null;
}
