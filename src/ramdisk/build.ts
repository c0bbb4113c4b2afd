// The ramdisk is the cached Debian tree with our own few files laid over it, so a changed agent rebuilds in seconds.

import { existsSync } from 'node:fs';
import { copyFile, mkdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { decodeText } from '../base/decode-text.ts';
import { withTemporaryFolder } from '../base/files.ts';
import { packagePath } from '../base/package.ts';
import { codeOf } from '../base/text.ts';
import { type CpioFile, writeCpio } from '../protocols/iso/index.ts';
import { kernelScript, ramdiskKernelArgs, settingsRegion, wordsRegion } from '../wire/kernel-line.ts';
import { builtCdPath } from './cd.ts';
import { type BuildOptions, type DebianBase, debianBase, hashOfInputs } from './debian.ts';
import { extract, extractModules, readTree, writeTree } from './files.ts';
import { makeSignedCd, signedLoaders } from './signed-cd.ts';
import { requireBuildTools } from './tools.ts';

export interface RamdiskOptions extends BuildOptions {
  /** A folder of the site's own files, laid over the ramdisk's root. */
  overlay?: string;
  /** Added to the kernel's command line. */
  kernelArgs?: string;
  /** A file of public keys that may log in as root. */
  sshKey?: string;
}

export interface Ramdisk {
  kernel: string;
  initramfs: string;
  cd: string;
}

function kernelLine(extra = ''): string {
  if (!/^[\w ,.:=/@+-]*$/.test(extra))
    throw new Error('--kernel-args may hold only letters, digits, spaces and _ , . : = / @ + -');
  return `${ramdiskKernelArgs} ${extra}`.trim();
}

async function siteFiles(folder: string): Promise<CpioFile[]> {
  const files = await readTree(folder).catch((error: unknown) => {
    throw new Error(`--overlay must be a folder of readable files, and ${folder} is not (${codeOf(error)}).`);
  });
  // In Debian these folders are links into usr.
  return files.map((file) => ({ ...file, path: file.path.replace(/^(?=(bin|sbin|lib|lib64)\/)/, 'usr/') }));
}

async function authorizedKeys(path: string): Promise<CpioFile> {
  const bytes = await readFile(path).catch((error: unknown) => {
    throw new Error(`--ssh-key names ${path}, which cannot be read (${codeOf(error)}).`);
  });
  const lines = decodeText(bytes)
    .split(/[\r\n]+/)
    .map((line) => line.trim())
    .filter((line) => line && !line.startsWith('#'));
  // The file goes to every machine, so a private key must never get in.
  if (lines.length === 0 || !lines.every((line) => /^(ssh|ecdsa|sk)-[\w@.-]+ AAAA[\w+/=]+( |$)/.test(line)))
    throw new Error(
      `--ssh-key takes a file of public keys, one on each line, such as id_ed25519.pub. ${path} is not one.`,
    );
  return { path: 'etc/wrought/authorized_keys', data: `${lines.join('\n')}\n` };
}

async function ownFiles({ overlay, sshKey }: RamdiskOptions): Promise<CpioFile[]> {
  return [
    ...(await readTree(packagePath('assets/ramdisk/root'))),
    { path: 'opt/wrought/agent.cjs', data: await readFile(packagePath('dist/agent.cjs')) },
    { path: 'opt/wrought/LICENSES.txt', data: await readFile(packagePath('dist/agent-licenses.txt')) },
    ...(sshKey ? [await authorizedKeys(sshKey)] : []),
    ...(overlay ? await siteFiles(overlay) : []),
  ];
}

/** What /init needs to mount the Debian tree. */
export async function startFiles(base: DebianBase, signal?: AbortSignal): Promise<CpioFile[]> {
  const { modules } = await extractModules(base, ['loop', 'squashfs', 'overlay'], signal);
  return [
    ...modules,
    ...(await extract(base, ['usr/bin/busybox'], signal)),
    { path: 'root.squashfs', data: await readFile(base.squashfs) },
  ].map((file) => ({ ...file, path: `.start/${basename(file.path)}` }));
}

/** If the medium cannot be read, GRUB stops here: a boot without the node's settings would be of no use. */
const grubConfig = (line: string): string => `
if [ "$grub_platform" = pc ]; then
  if serial --speed=115200; then terminal_output --append serial; fi
else
  insmod efi_gop
fi
echo "Loading Wrought's agent"
source /${wordsRegion.path}
if load_kernel ${line}; then
  if initrd /agent.initramfs /${settingsRegion.path}; then boot; fi
fi
echo "wrought-ramdisk: the CD could not be read"
`;

/** Builds the kernel, initramfs and CD into the data folder, unless those there were built from the same inputs. */
export async function ensureRamdisk(dataDir: string, options: RamdiskOptions = {}): Promise<Ramdisk> {
  const { signal, report } = options;
  const config = grubConfig(kernelLine(options.kernelArgs));
  const files = writeCpio(await ownFiles(options));
  requireBuildTools();
  const base = await debianBase(options);
  const signed = await signedLoaders(options);

  const cd = builtCdPath(dataDir);
  const folder = dirname(cd);
  const ramdisk = { kernel: join(folder, 'agent.kernel'), initramfs: join(folder, 'agent.initramfs'), cd };
  const stampFile = join(folder, 'inputs.sha256');
  const stamp = hashOfInputs([base.id, signed.id, files, config]);
  const isThere = [stampFile, ...Object.values(ramdisk)].every((path) => existsSync(path));
  if (isThere && (await readFile(stampFile, 'utf8')) === stamp) return ramdisk;

  report?.('Packing the agent, and making its CD.');
  // This may create the data folder, which will hold secrets.
  await mkdir(folder, { recursive: true, mode: 0o700 });
  await withTemporaryFolder(join(folder, '.wrought-build-'), async (work) => {
    const tree = join(work, 'tree');
    const inTree = (path: string): string => join(tree, basename(path));
    await writeTree(tree, [
      { path: 'boot/grub/grub.cfg', data: config },
      { path: settingsRegion.path, data: Buffer.alloc(settingsRegion.size) },
      { path: wordsRegion.path, data: kernelScript('') },
    ]);
    await copyFile(base.kernel, inTree(ramdisk.kernel));
    await writeFile(inTree(ramdisk.initramfs), [writeCpio(await startFiles(base, signal)), files], { signal });
    const image = join(work, 'cd.iso');
    await makeSignedCd(tree, image, signed, signal);
    await rm(stampFile, { force: true });
    for (const path of [ramdisk.kernel, ramdisk.initramfs]) await rename(inTree(path), path);
    await rename(image, cd);
    await writeFile(stampFile, stamp);
  });
  return ramdisk;
}
