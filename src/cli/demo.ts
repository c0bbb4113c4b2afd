import { type Command, InvalidArgumentError } from 'commander';
import { untilAborted } from '../base/abort.ts';
import { resolveDataDir } from '../base/data-dir.ts';
import { flawOf, keysIn } from '../certificates/signature.ts';
import { createClient } from '../client/index.ts';
import type { DemoOptions } from '../lab/demo/index.ts';
import { print } from './kit/output.ts';
import { machineCount, stopSignal } from './lab-flags.ts';
import { certificateLines } from './views/certificates.ts';

type DemoFlags = Partial<DemoOptions> & { dataDir?: string; exit?: boolean };

function imageUrl(text: string): string {
  if (!/^https?:\/\//.test(text) || !URL.canParse(text)) throw new InvalidArgumentError('Give an http or https URL.');
  return text;
}

async function showCertificate({ url, token }: { url: string; token: string }): Promise<void> {
  const { certificates } = createClient({ url, token });
  const last = (await certificates.list()).at(-1);
  if (!last) return;
  const flaw = flawOf(last, keysIn((await certificates.keys()).map(({ public_key }) => public_key).join('')));
  if (flaw) throw new Error(`The erase certificate is not valid: ${flaw}.`);
  print(['', ...certificateLines(last), "  Its signature was checked with the service's public key."].join('\n'));
}

export function addDemoCommand(program: Command): void {
  program
    .command('demo')
    .description('run a service and a lab together, and provision the machines')
    .option('--machines <N>', 'how many (default: 3, or 1 with --qemu)', machineCount)
    .option('--qemu', 'virtual machines that boot the real ramdisk, in place of simulated ones')
    .option('--kvm', 'with --qemu: use hardware virtualisation')
    .option('--image <URL>', 'deploy this whole-disk image in place of the built-in one', imageUrl)
    .option('--checksum <VALUE>', "the image's checksum, or its URL (default: computed from an extra download)")
    .option('--data-dir <DIR>', 'with --qemu: where the built ramdisk is kept (default: ~/.local/share/wrought)')
    .option('--exit', 'stop afterwards, with status 0 only if every machine booted its image')
    .action(async (flags: DemoFlags) => {
      if (flags.checksum && !flags.image) throw new Error('--checksum belongs to an image. Add --image URL.');
      if (flags.kvm && !flags.qemu) throw new Error('--kvm is for virtual machines. Add --qemu.');
      const signal = stopSignal();
      const [{ runDemo }, { startService }] = await Promise.all([
        import('../lab/demo/index.ts'),
        import('../server/index.ts'),
      ]);
      const succeeded = await runDemo({
        ...flags,
        machines: flags.machines ?? (flags.qemu ? 1 : 3),
        ramdiskHome: resolveDataDir(flags.dataDir),
        startService,
        showCertificate,
        linger: flags.exit ? undefined : () => untilAborted(signal),
        signal,
      });
      if (!succeeded) process.exitCode = 1;
    });
}
