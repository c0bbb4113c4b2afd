// Parses checksums as users give them: a value, or a file in any usual form. Errors never quote a file's text.

const digits = { md5: 32, sha1: 40, sha224: 56, sha256: 64, sha384: 96, sha512: 128 } as const;
type Algorithm = keyof typeof digits;
export const hashAlgorithms = Object.keys(digits) as Algorithm[];

export type Checksum = { algorithm: Algorithm; value: string };

export function algorithmNamed(name: string): Algorithm | undefined {
  return hashAlgorithms.find((each) => each === name.toLowerCase().replace(/^sha2-|^sha-/, 'sha'));
}

function bareChecksum(text: string): Checksum | undefined {
  const algorithm = hashAlgorithms.find((each) => digits[each] === text.length);
  return algorithm && /^[\da-f]+$/i.test(text) ? { algorithm, value: text.toLowerCase() } : undefined;
}

/** Reads `HEX` or `sha256:HEX`. `declared` is the algorithm that the user named apart from the value. */
export function parseChecksum(text: string, field: string, declared: Algorithm | null): Checksum {
  const [, prefix, value = ''] = /^(?:([\w-]+):)?(.*)$/s.exec(text.trim()) ?? [];
  const checksum = bareChecksum(value);
  if (!checksum || (prefix && !algorithmNamed(prefix))) {
    throw new Error(`${field} must be the URL of a checksum file, or the hex digits of ${hashAlgorithms.join(', ')}.`);
  }
  const named = [declared, prefix && algorithmNamed(prefix)].find((each) => each && each !== checksum.algorithm);
  if (named) {
    throw new Error(
      `${field} has ${value.length} digits, which makes it ${checksum.algorithm}, but the algorithm given is ${named} (${digits[named]} digits). Correct one of them.`,
    );
  }
  return checksum;
}

type Line = Checksum & { name: string | null };

function parseLine(line: string): Line[] {
  // GNU marks a line whose name holds a backslash or a line end with a backslash at its start.
  const escaped = line.startsWith('\\');
  const text = escaped ? line.slice(1) : line;
  const entry = (value = '', name: string | null = null, tag?: string): Line[] => {
    const checksum = bareChecksum(value);
    if (!checksum || (tag && algorithmNamed(tag) !== checksum.algorithm)) return [];
    const plain = escaped ? name?.replace(/\\[\\nr]/g, (escape) => JSON.parse(`"${escape}"`) as string) : name;
    return [{ ...checksum, name: plain && plain !== '-' ? plain.replace(/^\.\//, '') : null }];
  };
  const bsd = /^([\w-]+) ?\((.*)\) ?= ?([\da-f]+)$/is.exec(text);
  if (bsd) return entry(bsd[3], bsd[2], bsd[1]);
  const gnu = /^(?:([\w-]+):)?([\da-f]{32,})(?:[ \t]+\*?(.*))?$/is.exec(text);
  if (gnu) return entry(gnu[2], gnu[3], gnu[1]);
  const gap = Math.max(text.lastIndexOf(' '), text.lastIndexOf('\t'));
  return gap > 0 ? entry(text.slice(gap + 1), text.slice(0, gap).trim()) : [];
}

/**
 * The checksum of the file at `path`: by the longest name that ends the path, else by base name, else a value without a
 * name. A list of one file fits any path, since a link such as "latest" has another name than its target.
 */
export function findChecksum(file: string, path: string, declared: Algorithm | null): Checksum {
  const lines = file
    .split(/[\r\n]+/)
    .map((line) => line.trim())
    .filter((line) => line.length < 4096 && !line.startsWith('#'))
    .flatMap(parseLine);
  const baseOf = (name: string): string => name.slice(name.lastIndexOf('/') + 1);
  const base = baseOf(path);
  const sameBase = lines.filter((line) => line.name !== null && baseOf(line.name) === base);
  const fit = (line: Line): number => (`/${path}`.endsWith(`/${line.name}`) ? (line.name?.length ?? 0) : 0);
  const bestFit = sameBase.reduce((best, line) => Math.max(best, fit(line)), 0);
  const isOfOneFile = lines.every((line) => line.name === lines[0]?.name);
  const candidates =
    sameBase.length > 0
      ? sameBase.filter((line) => fit(line) === bestFit)
      : lines.filter((line) => isOfOneFile || line.name === null);
  if (candidates.length === 0) {
    throw new Error(
      lines.length === 0
        ? 'The checksum file holds no checksum. Check its URL.'
        : `The checksum file has no line for ${base} among its ${lines.length}.`,
    );
  }
  const offered = hashAlgorithms.filter((each) => candidates.some((line) => line.algorithm === each));
  const algorithm = declared ?? offered.at(-1);
  const [chosen, ...others] = candidates.filter((line) => line.algorithm === algorithm);
  if (!chosen) {
    throw new Error(
      `The checksum file gives ${offered.join(' and ')} for ${base}, but image_os_hash_algo is ${declared}.`,
    );
  }
  if (others.some((line) => line.value !== chosen.value)) {
    throw new Error(`The checksum file has several different checksums for ${base}. Give the right one as a value.`);
  }
  return { algorithm: chosen.algorithm, value: chosen.value };
}
