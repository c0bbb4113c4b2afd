import { statSync } from 'node:fs';
import type { Command } from 'commander';
import { resolveDataDir } from '../base/data-dir.ts';
import { formatBytes } from '../base/text.ts';
import type { RamdiskOptions } from '../ramdisk/build.ts';
import { dataDirHelp } from './service-flags.ts';

async function build({ dataDir, ...options }: RamdiskOptions & { dataDir?: string }): Promise<void> {
  const { ensureRamdisk } = await import('../ramdisk/index.ts');
  const stop = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM']) process.once(name, () => stop.abort(new Error('The build was stopped.')));
  const ramdisk = await ensureRamdisk(resolveDataDir(dataDir), {
    ...options,
    signal: stop.signal,
    report: console.log,
  });
  for (const path of [ramdisk.kernel, ramdisk.initramfs, ramdisk.cd])
    console.log(`${path} (${formatBytes(statSync(path).size)})`);
  console.log('The ramdisk is ready. A running service uses it from the next boot on.');
}

export function addRamdiskCommand(program: Command): void {
  program
    .command('ramdisk')
    .description('the system that machines boot to be inspected, cleaned and deployed')
    .command('build')
    .description("build the agent's kernel, initramfs and CD into the data folder")
    .option('--data-dir <DIR>', dataDirHelp)
    .option('--overlay <DIR>', "your own files, laid over the ramdisk's root")
    .option('--kernel-args <TEXT>', "more words for the kernel's command line")
    .option('--ssh-key <FILE>', 'public keys that may log in as root; by default nobody can')
    .option('--mirror <URL>', 'a Debian mirror to fetch from')
    .option('--refresh', "fetch Debian's packages again, for their security updates")
    .action(build);
}
