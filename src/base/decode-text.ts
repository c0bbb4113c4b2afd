// The one place where a file's bytes become text.
import { createRequire } from 'node:module';
import type * as Detector from 'encoding-japanese';

// Loaded at first use, since most commands read no file. This detector goes by which encodings the bytes are valid in.
// Those that go by statistics misread real files: UTF-8 prose as Latin-1, or a sheet that starts with "BMC" as a picture.
const detector = (): typeof Detector => createRequire(import.meta.url)('encoding-japanese') as typeof Detector;

const unicode = { UTF16LE: 'utf-16le', UTF16BE: 'utf-16be', UTF8: 'utf-8' };

/** The detector takes any ESC, as in a pasted colour code, for Japanese, and one stray NUL for UTF-16. */
const misleads = (byte: number, at: number): boolean => byte === 0x1b || (byte === 0 && at > 3);

export interface DecodeOptions {
  /** The encoding of a file that is not Unicode. By default such a file is refused. */
  otherwise?: 'windows-1252';
  /** Bytes that can't be decoded become U+FFFD, and the file is not refused. */
  onlyAsciiMatters?: boolean;
}

/** Reads UTF-8 and UTF-16, with or without a byte order mark. Every line end becomes a line feed. */
export function decodeFile(bytes: Buffer, options: DecodeOptions = {}): { text: string; encoding: string } {
  const sample = bytes.map((byte, at) => (misleads(byte, at) ? 0x20 : byte));
  const found = detector().detect(sample, Object.keys(unicode) as Detector.Encoding[]);
  const encoding = unicode[found as keyof typeof unicode] ?? options.otherwise ?? 'utf-8';
  const decoder = new TextDecoder(encoding, { fatal: !options.onlyAsciiMatters });
  try {
    // Without `stream`, Node 20 decodes Windows-1252 as Latin-1, which lacks the euro sign and the dashes.
    const text = decoder.decode(bytes, { stream: true }) + decoder.decode();
    return { text: text.replace(/\r\n?/g, '\n'), encoding };
  } catch {
    throw new Error('it is not UTF-8 text. Save it as UTF-8');
  }
}

export const decodeText = (bytes: Buffer, options?: DecodeOptions): string => decodeFile(bytes, options).text;
