import { createHash } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect } from 'vitest';
import { run } from '../../src/base/spawn.ts';
import { findChecksum, hashAlgorithms, parseChecksum } from '../../src/model/checksum.ts';
import { forAll, mistyped, properties, scratchFolder, unlessRefused } from './fuzzing.ts';

const folder = scratchFolder();
const algorithm = fc.constantFrom(...hashAlgorithms);
const digest = (name: string, content: string) => createHash(name).update(content).digest('hex');

const namesOf = (signs: string[]) =>
  fc.uniqueArray(
    fc.string({ unit: fc.constantFrom('a', 'n', '.img', ...signs), maxLength: 4 }).map((middle) => `x${middle}z`),
    { minLength: 1, maxLength: 5 },
  );
const awkward = [' ', '(', ')', ') = ', '*', '#', ':', 'é'];

const forms = [
  (hex: string, name: string) => `${hex}  ${name}`,
  (hex: string, name: string) => `${hex.toUpperCase()} *./${name}`,
  (hex: string, name: string) => `${name}\t${hex}`,
  (hex: string, name: string, tag: string) => `${tag.toUpperCase()} (${name}) = ${hex}`,
];
const furniture = ['', '# A comment', '-----BEGIN PGP SIGNED MESSAGE-----', 'Hash: SHA256'];

/** Each file's content is its name. */
const listing = fc
  .record({
    algorithm,
    names: namesOf(awkward),
    form: fc.constantFrom(...forms),
    between: fc.constantFrom(...furniture),
    end: fc.constantFrom('\n', '\r\n'),
  })
  .map(({ form, between, end, ...rest }) => ({
    ...rest,
    text: rest.names.flatMap((name) => [between, form(digest(rest.algorithm, name), name, rest.algorithm)]).join(end),
  }));

const signs = ['\n', '\r', ' ', '\t', '\\', '(', ')', '=', '*', ':', '/', '-', '0', 'sha256:', 'a'.repeat(32)];

properties('checksum files', {
  'what coreutils and OpenSSL write is read': forAll(
    30,
    fc.tuple(
      algorithm,
      namesOf([...awkward, '\\', '\n', '\r']),
      fc.constantFrom('--text', '--binary', '--tag', 'dgst'),
    ),
    async ([name, given, style]) => {
      // OpenSSL has no escapes that all its versions share.
      const files = style === 'dgst' ? given.map((file) => file.replace(/[\\\n\r]/g, '_')) : given;
      const cwd = mkdtempSync(join(folder, 'files-'));
      for (const file of files) writeFileSync(join(cwd, file), file);
      const [program, ...flags] = style === 'dgst' ? ['openssl', style, `-${name}`] : [`${name}sum`, style];
      const { stdout } = await run(program, [...flags, ...files], { cwd });
      rmSync(cwd, { recursive: true });
      for (const file of files)
        expect(findChecksum(stdout, `images/${file}`, null)).toEqual({ algorithm: name, value: digest(name, file) });
    },
  ),

  "each file gets its own checksum, and an unlisted one gets none of several others'": forAll(300, listing, (given) => {
    for (const name of given.names)
      expect(findChecksum(given.text, name, given.algorithm).value).toBe(digest(given.algorithm, name));
    const unlisted = () => findChecksum(given.text, 'other.img', null);
    if (given.names.length > 1) expect(unlisted).toThrow('no line for other.img');
    else expect(unlisted().value).toBe(digest(given.algorithm, given.names[0]!));
  }),

  'a damaged file is refused without quoting it, or gives a whole checksum that it holds': forAll(
    1000,
    listing.chain(({ names, text }) => fc.tuple(fc.constant(names[0]!), mistyped(fc.constant(text), signs))),
    async ([name, text]) => {
      const found = await unlessRefused(() => findChecksum(text, name, null));
      if (!found) return expect(() => findChecksum(text, name, null)).not.toThrow(/[\da-f]{16}/i);
      expect(parseChecksum(`${found.algorithm}:${found.value}`, 'image_checksum', null)).toEqual(found);
      expect(text).toMatch(new RegExp(`(?<![\\da-f])${found.value}(?![\\da-f])`, 'i'));
    },
  ),
});
