/**
 * A text file as people save it: with or without a byte order mark, in UTF-16 as Windows writes it, with any line
 * ends. Bytes that are not UTF-8 are refused, unless the reader needs only the file's ASCII.
 */
export function decodeText(bytes: Buffer, { onlyAsciiMatters = false } = {}): string {
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)] ?? 'utf-8';
  try {
    return new TextDecoder(encoding, { fatal: !onlyAsciiMatters }).decode(bytes).replace(/\r\n?/g, '\n');
  } catch {
    throw new Error('it is not UTF-8 text. Save it as UTF-8');
  }
}
