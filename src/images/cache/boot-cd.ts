// A CD that boots a kernel and initramfs, in UEFI and BIOS mode.

import { link, mkdir, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { run } from '../../base/spawn.ts';
import { grubArguments, kernelScript, settingsRegion, wordsRegion } from '../../wire/kernel-line.ts';
import type { CacheJob } from './cache.ts';
import { hashFile } from './hash-file.ts';
import type { CachedImage } from './intake.ts';

const grubBytes = 16 * 2 ** 20;

export async function buildBootCd(
  parts: { kernel: string; ramdisk: string; parameters: string; forAgent?: boolean },
  cacheJob: CacheJob,
): Promise<{ path: string; facts: CachedImage }> {
  const { folder, signal } = cacheJob;
  await cacheJob.reserve((await stat(parts.kernel)).size + (await stat(parts.ramdisk)).size + grubBytes);
  const tree = join(folder, 'tree');
  await mkdir(join(tree, 'boot/grub'), { recursive: true });
  await link(parts.kernel, join(tree, parts.forAgent ? 'agent.kernel' : 'kernel'));
  await link(parts.ramdisk, join(tree, 'ramdisk'));
  if (parts.forAgent) {
    await writeFile(join(tree, settingsRegion.path), Buffer.alloc(settingsRegion.size));
    await writeFile(join(tree, wordsRegion.path), kernelScript(''));
  }
  const script = [
    'insmod all_video',
    `${parts.forAgent ? `source /${wordsRegion.path}\nload_kernel` : 'linux /kernel'} ${grubArguments(parts.parameters)}`,
    `initrd /ramdisk${parts.forAgent ? ` /${settingsRegion.path}` : ''}`,
    'boot',
    '',
  ];
  await writeFile(join(tree, 'boot/grub/grub.cfg'), script.join('\n'));
  const path = join(folder, 'cd');
  await run('grub-mkrescue', ['-o', path, '--fonts=', '--locales=', '--themes=', tree], { signal });
  const checksum = await hashFile(path, 'sha256', signal);
  return { path, facts: { format: 'raw', virtualSize: (await stat(path)).size, checksum } };
}
