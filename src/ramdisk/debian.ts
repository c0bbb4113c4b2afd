// The slow parts of a build come from Debian. Each is kept in the user's cache folder under a hash of its inputs.

import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdir, readFile, rename, rm, stat, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { withTemporaryFolder } from '../base/files.ts';
import { packagePath } from '../base/package.ts';
import { programPath, run } from '../base/spawn.ts';

export const suite = 'trixie';

export interface BuildOptions {
  signal?: AbortSignal;
  /** Told what is being done, before each part that takes a while. */
  report?: (message: string) => void;
  /** A Debian mirror's address, where the default is out of reach. */
  mirror?: string;
  /** Fetch Debian's packages again, although the cache has them. */
  refresh?: boolean;
}

export function hashOfInputs(inputs: readonly (string | Uint8Array)[]): string {
  const hash = createHash('sha256');
  for (const input of inputs) hash.update(input).update('\0');
  return hash.digest('hex');
}

/** The folder that `make` filled for these inputs. It appears whole or not at all. */
export async function cached(
  name: string,
  inputs: readonly (string | Uint8Array)[],
  refresh: boolean,
  make: (folder: string) => Promise<void>,
): Promise<string> {
  const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'wrought');
  const folder = join(cache, `${name}-${hashOfInputs(inputs).slice(0, 16)}`);
  if (existsSync(folder) && !refresh) return folder;
  await mkdir(cache, { recursive: true });
  await withTemporaryFolder(`${folder}.new-`, async (work) => {
    await make(work);
    if (refresh) await rm(folder, { recursive: true, force: true });
    await rename(work, folder).catch((error: unknown) => {
      // Another build of the same inputs may have finished first.
      if (!existsSync(folder)) throw error;
    });
  });
  return folder;
}

/** mmdebstrap ignores the host's apt settings. These are the ones that it needs to work wherever apt does. */
async function hostAptOptions(signal?: AbortSignal): Promise<string[]> {
  const { stdout } = await run('apt-config', ['dump'], { signal });
  return stdout
    .split('\n')
    .filter((line) => /^Acquire::(Check-Valid-Until|Check-Date|https?::Proxy) /i.test(line))
    .map((line) => `--aptopt=${line}`);
}

/** mmdebstrap must clean up its mounts and files, so an abort sends it SIGINT and waits. */
async function runMmdebstrap(args: string[], cwd: string, signal?: AbortSignal) {
  signal?.throwIfAborted();
  const env = { ...process.env, PATH: programPath };
  const child = spawn('mmdebstrap', args, { cwd, env, detached: true, stdio: ['ignore', 'ignore', 'pipe'] });
  const interrupt = (): void => {
    if (child.pid && child.exitCode === null && child.signalCode === null) process.kill(-child.pid, 'SIGINT');
  };
  signal?.addEventListener('abort', interrupt);
  try {
    const [log] = await Promise.all([text(child.stderr), once(child, 'close')]);
    signal?.throwIfAborted();
    return { status: child.exitCode, lastLines: log.trim().split('\n').slice(-15).join('\n') };
  } finally {
    signal?.removeEventListener('abort', interrupt);
  }
}

/** Installs packages into a temporary tree, from which the hooks take what they need. Hooks run in `cwd`. */
export async function bootstrap(
  recipe: { packages: readonly string[]; hooks: readonly string[]; cwd: string; unpackOnly?: boolean },
  { signal, mirror }: BuildOptions,
): Promise<void> {
  const root = process.getuid?.() === 0;
  const args = [
    `--mode=${root ? 'root' : 'unshare'}`,
    `--variant=${recipe.unpackOnly ? 'extract' : 'essential'}`,
    '--architectures=amd64',
    '--components=main,non-free-firmware',
    '--format=null',
    `--include=${recipe.packages.join(',')}`,
    ...(await hostAptOptions(signal)),
    '--dpkgopt=force-unsafe-io',
    ...['man', 'info', 'locale'].map((folder) => `--dpkgopt=path-exclude=/usr/share/${folder}/*`),
    ...recipe.hooks.map((hook) => `--${recipe.unpackOnly ? 'extract' : 'customize'}-hook=${hook}`),
    suite,
    '-',
    ...(mirror ? [mirror] : []),
  ];
  const { status, lastLines } = await runMmdebstrap(args, recipe.cwd, signal);
  if (status === 0) return;
  const rootless = ' and, without root, the package uidmap and a range for this user in /etc/subuid and /etc/subgid';
  throw new Error(
    `mmdebstrap failed. It needs a Debian mirror in reach (see --mirror)${root ? '' : rootless}. ` +
      `Its last lines:\n${lastLines}`,
  );
}

export interface DebianBase {
  /** Changes whenever the contents may have changed. */
  id: string;
  kernel: string;
  squashfs: string;
}

/** The kernel and the read-only root file system, without anything of ours. */
export async function debianBase(options: BuildOptions): Promise<DebianBase> {
  const list = await readFile(packagePath('assets/ramdisk/packages.txt'), 'utf8');
  const packages = list.replace(/#.*/g, '').trim().split(/\s+/);
  const prune = await readFile(packagePath('assets/ramdisk/prune.sh'));
  const hooks = [
    'upload prune.sh /tmp/prune.sh',
    'chroot "$1" bash /tmp/prune.sh',
    'mksquashfs "$1" "$1/tmp/root.squashfs" -quiet -no-progress -comp zstd -Xcompression-level 12 -no-xattrs ' +
      "-wildcards -e 'tmp/*' 'proc/*' 'sys/*' 'dev/*' 'run/*'",
    'download /tmp/root.squashfs root.squashfs',
    'download /tmp/vmlinuz vmlinuz',
  ];
  const inputs = [suite, packages.join(), prune, hooks.join()];
  const folder = await cached('debian', inputs, options.refresh ?? false, async (cwd) => {
    options.report?.("Installing Debian's kernel, drivers and tools. This takes a few minutes, once.");
    await writeFile(join(cwd, 'prune.sh'), prune);
    await bootstrap({ packages, hooks, cwd }, options);
  });
  const squashfs = join(folder, 'root.squashfs');
  return { id: `${folder}@${(await stat(squashfs)).mtimeMs}`, kernel: join(folder, 'vmlinuz'), squashfs };
}
