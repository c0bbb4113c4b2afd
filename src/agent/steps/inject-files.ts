// Writes files into the deployed system.
import { chmod, chown, lstat, mkdir, rm, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { collect } from '../../base/collect.ts';
import { openDownload } from '../../base/download.ts';
import { findRootDisk } from '../../wire/disk-choice.ts';
import { type FileToInject, readFilesToInject } from '../../wire/step-arguments.ts';
import { mib, readFileSystems, withDisk } from '../disk/access.ts';
import { exists, resolveInside } from '../disk/mounted-paths.ts';
import { hostRulesIn, trustOf } from '../image/image-source.ts';
import type { AgentStepContext } from '../kit/context.ts';

type FileRequest = Omit<FileToInject, 'content'> & { content: Buffer | null };

async function fetched({ content, ...file }: FileToInject, context: AgentStepContext): Promise<FileRequest> {
  if (content === null || Buffer.isBuffer(content)) return { ...file, content };
  const { uuid, driver_internal_info: options } = context.node;
  const { chunks } = await openDownload(content.url.replaceAll('{node[uuid]}', uuid), {
    ...trustOf(context),
    ...(!content.verify && { ca: false }),
    rules: hostRulesIn(options),
  });
  return { ...file, content: await collect(chunks, 64 * mib, 'A file to inject may have at most 64 MiB.') };
}

async function place(root: string, file: FileRequest, signal: AbortSignal): Promise<void> {
  const folder = await resolveInside(root, dirname(file.path));
  if (file.content === null) return rm(join(folder, basename(file.path)), { force: true });
  if ((await mkdir(folder, { recursive: true })) && file.dirmode !== undefined) await chmod(folder, file.dirmode);
  const target = await resolveInside(root, file.path);
  // A device in the image would lead to this machine's hardware.
  if ((await exists(target)) && !(await lstat(target)).isFile()) throw new Error(`${file.path} is not a regular file.`);
  await writeFile(target, file.content, { mode: file.mode, signal });
  await chown(target, file.owner, file.group);
  if (file.mode !== undefined) await chmod(target, file.mode);
}

export async function injectFiles(context: AgentStepContext): Promise<void> {
  const { host, boot, node, signal, outcome } = context;
  const files: FileRequest[] = [];
  for (const file of readFilesToInject(context)) files.push(await fetched(file, context));
  if (files.length === 0) return;

  const disk = boot.written?.disk ?? findRootDisk(await host.disks(signal), node);
  const formatted = await withDisk(context, disk, readFileSystems);
  const mountable = formatted.filter(({ fileSystem }) => fileSystem.type !== 'iso9660');

  async function inject(file: FileRequest): Promise<void> {
    const top = `/${file.path.split('/')[1]}`;
    for (const partition of mountable.filter(({ number }) => number === (file.partition ?? number))) {
      const placed = await host.withMounted(disk, partition, signal, async (root) => {
        if (file.partition === undefined && !(await exists(await resolveInside(root, top)))) return false;
        await place(root, file, signal);
        return true;
      });
      if (placed) return;
    }
    const wanted = file.partition === undefined ? `holds the folder ${top}` : `has the number ${file.partition}`;
    throw new Error(`${file.path} has no place: no file system on ${disk.name} ${wanted}.`);
  }
  for (const file of files) await inject(file);
  outcome.history.push(`Injected ${files.map(({ path }) => path).join(', ')}.`);
}
