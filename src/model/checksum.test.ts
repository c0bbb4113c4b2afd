import { createHash } from 'node:crypto';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { findChecksum, hashAlgorithms, parseChecksum } from './checksum.ts';

const sum = (text: string, algorithm = 'sha256') => createHash(algorithm).update(text).digest('hex');
const [a, b] = [sum('a'), sum('b')];

const forms: ((name: string, value: string, algorithm: string) => string)[] = [
  (name, value) => `${value}  ${name}`,
  (name, value) => `${value} *${name}`,
  (name, value) => `${value.toUpperCase()}\t./${name}`,
  (name, value) => `${value}  build/out/${name}`,
  (name, value) => `${name} ${value}`,
  (name, value, algorithm) => `${algorithm.toUpperCase()} (${name}) = ${value}`,
  (name, value, algorithm) => `${algorithm.toUpperCase()}(${name})= ${value}`,
];

test("every form of file gives each name its own checksum, and no other's", () => {
  const names = fc.uniqueArray(fc.stringMatching(/^[xy][xy .+()[$]{0,5}[xy]$/), { minLength: 2 });
  const property = fc.property(
    names,
    fc.constantFrom(...forms),
    fc.constantFrom(...hashAlgorithms),
    fc.constantFrom('\n', '\r\n'),
    ([absent, ...listed], form, algorithm, end) => {
      const lines = listed.map((name) => form(name, sum(name, algorithm), algorithm));
      const file = [
        '\ufeff-----BEGIN PGP SIGNED MESSAGE-----',
        'Hash: SHA256',
        '',
        `# ${a}  ${absent}`,
        ...lines,
        '',
      ].join(end);
      for (const name of listed)
        expect(findChecksum(file, `/images/${name}`, null)).toEqual({ algorithm, value: sum(name, algorithm) });
      const unlisted = () => findChecksum(file, `/${absent}`, null);
      if (listed.length > 1) expect(unlisted).toThrow('has no line for');
      else expect(unlisted().value).toBe(sum(listed[0]!, algorithm));
    },
  );
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test.each([
  [`${a}\n`, '/disk.raw', a],
  [`${a}  Tumbleweed-Snapshot20240101.qcow2\n`, '/Tumbleweed-Current.qcow2', a],
  [`${a}  -\n`, '/disk.raw', a],
  [`${b}  diskXraw\n${b}  my-disk.raw\n${b}  disk.raw.gz\n${a}  disk.raw`, '/disk.raw', a],
  [`${b}  arm/disk.raw\n${a}  x86/disk.raw\n${b}  disk.raw`, '/v1/x86/disk.raw', a],
  [`MD5 (disk.raw) = ${sum('b', 'md5')}\nSHA2-256(disk.raw)= ${a}`, '/disk.raw', a],
])('%j', (file, path, value) => expect(findChecksum(file, path, null).value).toBe(value));

test.each([
  [`${a}  arm/disk.raw\n${b}  x86/disk.raw`, null, 'several different checksums'],
  [`${a}\n${b}`, null, 'several different checksums'],
  [`${a}  disk.raw`, 'md5', 'gives sha256 for disk.raw, but image_os_hash_algo is md5'],
  ['root:x:0:0:private', null, /^The checksum file holds no checksum. Check its URL.$/],
] as const)('%j is refused', (file, declared, reason) => {
  expect(() => findChecksum(file, '/disk.raw', declared)).toThrow(reason);
});

test('a value is known by its length, and must agree with a named algorithm', () => {
  expect(parseChecksum(` SHA256:${a.toUpperCase()}\n`, 'f', null)).toEqual({ algorithm: 'sha256', value: a });
  expect(() => parseChecksum(a, 'f', 'md5')).toThrow(/sha256.*md5/);
  expect(() => parseChecksum(a.slice(1), 'f', null)).toThrow('f must be');
});
