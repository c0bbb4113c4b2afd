import { expect, test } from 'vitest';
import { decodeFile, decodeText } from './decode-text.ts';

const encoders: Record<string, (text: string) => Buffer> = {
  'utf-8': (text) => Buffer.from(text),
  'utf-16le': (text) => Buffer.from(text, 'utf16le'),
  'utf-16be': (text) => Buffer.from(text, 'utf16le').swap16(),
  'windows-1252': (text) => Buffer.from(text.replace('€', '\x80'), 'latin1'),
};

// Each of these misleads some detector.
test.each([
  [
    'prose with one accent',
    `${'# The settings that are used for the machines in the first room\n'.repeat(5)}key = "pä"`,
  ],
  ['a start like that of a BMP picture', 'BMC,name\n192.0.2.1,Süd'],
  ['a colour code', 'a: "\x1b[1mSüd"'],
  ['a stray NUL', 'name\na\0ä'],
  ['a short text', 'a: 5 €'],
  ['an accent far down', `${'a,192.0.2.1\n'.repeat(50_000)}ä`],
])('reads %s in every encoding', (_, text) => {
  for (const [encoding, encode] of Object.entries(encoders)) {
    expect(decodeFile(encode(text), { otherwise: 'windows-1252' })).toEqual({ text, encoding });
    if (encoding !== 'windows-1252') expect(decodeText(encode(`\ufeff${text}`))).toBe(text);
  }
});

test('what is not Unicode is refused, unless only its ASCII matters', () => {
  const bytes = Buffer.from('user:hash\r\n# caf\xe9', 'latin1');
  expect(() => decodeText(bytes)).toThrow(/Save it as UTF-8/);
  expect(decodeText(bytes, { onlyAsciiMatters: true })).toBe('user:hash\n# caf\ufffd');
});
