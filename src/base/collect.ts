/** Reads a stream into memory. When it has more than `limit` bytes, `tooLarge` is the message or makes the error. */
export async function collect(
  chunks: AsyncIterable<Buffer>,
  limit: number,
  tooLarge: string | (() => Error),
): Promise<Buffer> {
  const parts: Buffer[] = [];
  let length = 0;
  for await (const chunk of chunks) {
    length += chunk.length;
    if (length > limit) throw typeof tooLarge === 'string' ? new Error(tooLarge) : tooLarge();
    parts.push(chunk);
  }
  return Buffer.concat(parts);
}
