import { join } from 'node:path';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { untilAborted } from '../base/abort.ts';
import type { LabOptions } from '../lab/index.ts';
import { diskSizes, machineCount, stopSignal } from './lab-flags.ts';

function selfTests(text: string): number[] {
  if (/^[1-9]\d{0,4}(,[1-9]\d{0,4})*$/.test(text)) return text.split(',').map(Number);
  throw new InvalidArgumentError('Give whole seconds from 1 to 99999, such as 600 or 180,900.');
}

export function addLabCommand(program: Command): void {
  program
    .command('lab')
    .description('run practice machines behind emulated BMCs')
    .option('--machines <N>', 'how many', machineCount, 1)
    .requiredOption('--dir <DIR>', 'folder for lab.json and the disks and journals, which start empty')
    .option('--qemu', 'virtual machines that boot the real ramdisk, in place of simulated ones')
    .option('--kvm', 'with --qemu: use hardware virtualisation')
    .option('--disks <SIZES>', "each machine's disks, such as 8G,16G (default: 8G)", diskSizes)
    .addOption(new Option('--bmc <KIND>', "the BMCs' protocol").choices(['redfish', 'ipmi']).default('redfish'))
    .addOption(new Option('--boot-mode <MODE>', "the firmware's mode").choices(['uefi', 'bios']).default('uefi'))
    .option('--netboot <URL>', "the service's machines.url, from which simulated machines boot by network")
    .option('--taps <NAMES>', 'with --qemu: a tap device for each machine, such as tap0,tap1', (text) =>
      text.split(','),
    )
    .option('--prefix <NAME>', 'name the machines NAME-1, NAME-2 and so on (default: a random name)')
    .option('--tls', 'the BMCs speak HTTPS, with a self-signed certificate')
    .option('--raid', 'the BMCs show a RAID controller with four drives, whose volumes are only remembered')
    .option('--real-time', 'simulated machines take as long as real ones; WROUGHT_TEST_CLOCK makes the clock fast')
    .option('--self-test <SECONDS>', "with --real-time: each machine's self-test (default: 180,540,900)", selfTests)
    .option('--quirks <NAMES>', "vendors' quirks for the BMCs, such as etag-weak,slow-eject", (text) => text.split(','))
    .option('--replay <FILE>', 'the BMCs answer as in a recording from `wrought probe --certify --record`')
    .action(async (flags: LabOptions) => {
      if (flags.replay !== undefined && (flags.bmc === 'ipmi' || flags.qemu || flags.raid || flags.quirks))
        throw new Error('A recording decides how the BMC behaves. Leave out --bmc, --qemu, --raid and --quirks.');
      if (flags.bmc === 'ipmi' && (flags.tls || flags.raid || flags.quirks))
        throw new Error('--tls, --raid and --quirks are for Redfish. Leave them out, or use --bmc redfish.');
      if (flags.realTime && flags.qemu) throw new Error('--real-time is for simulated machines. Leave out --qemu.');
      if (flags.selfTest && !flags.realTime) throw new Error('--self-test needs --real-time.');
      if (flags.kvm && !flags.qemu) throw new Error('--kvm is for virtual machines. Add --qemu.');
      if (flags.taps && (!flags.qemu || flags.taps.length !== flags.machines))
        throw new Error('--taps needs --qemu, and one name for each machine.');
      if (flags.netboot !== undefined && (flags.qemu || !/^https?:\/\/\S+$/.test(flags.netboot)))
        throw new Error('--netboot is an address such as http://127.0.0.1:7385. Virtual machines take --taps instead.');
      const stop = stopSignal();
      const { startLab } = await import('../lab/index.ts');
      const lab = await startLab(flags);
      const what = `${flags.machines} ${flags.qemu ? 'virtual' : 'simulated'} machine${flags.machines > 1 ? 's' : ''}`;
      console.log(`${what} ready, as described in ${join(flags.dir, 'lab.json')}. Ctrl-C stops the lab.`);
      await untilAborted(stop);
      await lab.close();
    });
}
