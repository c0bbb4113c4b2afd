// Writes files into the deployed system.
import { chmod, chown, lstat, mkdir, rm, writeFile } from 'node:fs/promises';
import { basename, dirname, join, posix } from 'node:path';
import { collect, openDownload } from '../../base/download.ts';
import type { JsonObject } from '../../base/json.ts';
import type { Partition } from '../../wire/partition-table.ts';
import type { StepContext } from '../context.ts';
import { mib, readTable, withDisk } from '../disk/access.ts';
import { probeFileSystem } from '../disk/file-system.ts';
import { exists, resolveInside } from '../disk/mounted-paths.ts';
import { findRootDisk } from '../disk/selection.ts';
import { invalidParams } from '../errors.ts';
import { trustOf } from '../image/stream-image.ts';
import { countParam, flagParam, objectsParam, textParam } from '../params.ts';

const fields = ['path', 'content', 'partition', 'deleted', 'mode', 'dirmode', 'owner', 'group'];

async function contentOf(text: string, context: StepContext): Promise<Buffer> {
  if (!/^https?:\/\//.test(text)) {
    if (!/^[\w+/\s-]*={0,2}\s*$/.test(text)) throw invalidParams('"content" must be base64, or an HTTP(S) URL.');
    return Buffer.from(text, 'base64');
  }
  const url = text.replaceAll('{node[uuid]}', context.node.uuid);
  const verify = flagParam(context.args, 'verify_ca', true);
  const { chunks } = await openDownload(url, { ...trustOf(context), ...(!verify && { ca: false }) });
  return collect(chunks, 64 * mib, 'A file to inject may have at most 64 MiB.');
}

async function readFileRequest(file: JsonObject, context: StepContext) {
  const unknown = Object.keys(file).find((key) => !fields.includes(key));
  if (unknown) throw invalidParams(`A file has no field "${unknown}". The fields are ${fields.join(', ')}.`);
  const optional = (name: string): number | undefined => (file[name] == null ? undefined : countParam(file, name));
  const path = posix.resolve('/', textParam(file, 'path'));
  const partition = optional('partition');
  if (path === '/' || (dirname(path) === '/' && partition === undefined))
    throw invalidParams(`${path} must be a file in a folder, or have a "partition".`);
  return {
    path,
    partition,
    mode: optional('mode'),
    dirmode: optional('dirmode'),
    owner: optional('owner') ?? -1,
    group: optional('group') ?? -1,
    content: flagParam(file, 'deleted', false) ? null : await contentOf(textParam(file, 'content'), context),
  };
}

type FileRequest = Awaited<ReturnType<typeof readFileRequest>>;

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

export async function injectFiles(context: StepContext): Promise<void> {
  const { host, boot, node, args, signal, outcome } = context;
  const files: FileRequest[] = [];
  for (const file of [...objectsParam(node.properties, 'inject_files', []), ...objectsParam(args, 'files', [])])
    files.push(await readFileRequest(file, context));
  if (files.length === 0) return;

  const disk = boot.written?.disk ?? findRootDisk(await host.disks(signal), node);
  const mountable: Partition[] = [];
  await withDisk(context, disk, async (open) => {
    for (const partition of (await readTable(open))?.partitions ?? []) {
      const found = await probeFileSystem(open, partition);
      if (found && found.type !== 'iso9660') mountable.push(partition);
    }
  });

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
