// Gathers the files of an initramfs, from a folder or from the packed Debian tree.

import { mkdir, readdir, readFile, stat, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { withTemporaryFolder } from '../base/files.ts';
import { run } from '../base/spawn.ts';
import type { CpioFile } from '../protocols/iso/index.ts';
import type { DebianBase } from './debian.ts';

/** Every file below a folder, with links followed. Scripts are made executable, since packing may lose that bit. */
export async function readTree(folder: string): Promise<CpioFile[]> {
  const files: CpioFile[] = [];
  for (const path of (await readdir(folder, { recursive: true })).sort()) {
    const facts = await stat(join(folder, path));
    if (!facts.isFile()) continue;
    const data = await readFile(join(folder, path));
    files.push({ path, data, mode: (facts.mode & 0o755) | (data.toString('latin1', 0, 2) === '#!' ? 0o111 : 0) });
  }
  return files;
}

export async function writeTree(folder: string, files: readonly CpioFile[]): Promise<void> {
  for (const { path, data, mode } of files) {
    await mkdir(dirname(join(folder, path)), { recursive: true });
    await writeFile(join(folder, path), data, { mode });
  }
}

/** The files of the Debian tree that match these patterns. */
export function extract(base: DebianBase, patterns: readonly string[], signal?: AbortSignal): Promise<CpioFile[]> {
  return withTemporaryFolder(join(tmpdir(), 'wrought-build-'), async (folder) => {
    const tree = join(folder, 'tree');
    await run('unsquashfs', ['-quiet', '-no-progress', '-dest', tree, base.squashfs, ...patterns], { signal });
    return readTree(tree);
  });
}

/**
 * Kernel modules with their dependencies, and their modules.dep. A module that is built into the kernel adds no file.
 */
export async function extractModules(
  base: DebianBase,
  names: readonly string[],
  signal?: AbortSignal,
): Promise<{ index: CpioFile; modules: CpioFile[] }> {
  const [whole] = await extract(base, ['usr/lib/modules/*/modules.dep'], signal);
  if (!whole) throw new Error(`${base.squashfs} holds no kernel modules. Run: wrought ramdisk build --refresh`);
  const rows = String(whole.data)
    .split('\n')
    .map((line) => ({ line, paths: line.split(/[: ]+/).filter(Boolean) }));
  const needed = new Set(rows.flatMap(({ paths }) => (names.includes(basename(paths[0] ?? '', '.ko')) ? paths : [])));
  const data = rows.flatMap(({ line, paths }) => (needed.has(paths[0] ?? '') ? [`${line}\n`] : [])).join('');
  const patterns = [...needed].map((path) => join(dirname(whole.path), path));
  return { index: { path: whole.path, data }, modules: await extract(base, patterns, signal) };
}
