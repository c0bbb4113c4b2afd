// The AgentHost for a real machine, booted from the ramdisk.
import { existsSync } from 'node:fs';
import { availableParallelism, hostname } from 'node:os';
import { withDeadline } from '../../base/clock.ts';
import { run } from '../../base/spawn.ts';
import { messageOf } from '../../base/text.ts';
import type { LldpFields } from '../../wire/inventory.ts';
import type { BootMode } from '../../wire/layout.ts';
import { mib } from '../disk/access.ts';
import type { AgentHost, MachineFacts } from '../kit/host.ts';
import { assembleArrays, createArray, format, openDevice, stopArraysOn, waitForUdev, withMounted } from './devices.ts';
import { listDisks } from './disks.ts';
import * as facts from './facts.ts';
import { linuxFirmware } from './firmware.ts';
import { installGrub } from './grub.ts';
import { exportWithLio } from './lio.ts';
import { listenForLldp } from './lldp.ts';
import type { BootedRamdisk } from './ramdisk.ts';
import { eraseAta, eraseNvme, unlockAta } from './secure-erase.ts';
import { readSysText } from './sysfs.ts';

const factWithinMs = 60_000;
/** What a memory burn-in leaves to the agent and the kernel. */
const memoryReserve = 128 * mib;

const logPrograms: Record<string, [string, ...string[]]> = {
  dmesg: ['dmesg'],
  lsblk: ['lsblk', '--output-all', '--json'],
  ip_addr: ['ip', 'address'],
  ip_route: ['ip', 'route'],
};

/** Listens from the start, so that the wait overlaps the lookup. A virtual machine has no switch to wait for. */
function lldpListener({ kernelLine, root }: BootedRamdisk): (name: string) => Promise<LldpFields | null> {
  const choice = kernelLine.get('ipa-collect-lldp');
  const wanted = choice ? /^(1|true|yes)$/i.test(choice) : !facts.readCpu(root).flags.includes('hypervisor');
  const seconds = Number(kernelLine.get('ipa-lldp-timeout')) || 35;
  const heard = new Map<string, Promise<LldpFields | null>>();
  function listen(name: string): Promise<LldpFields | null> {
    const result = heard.get(name) ?? (wanted ? listenForLldp(name, seconds) : Promise.resolve(null));
    heard.set(name, result);
    return result;
  }
  for (const { name, has_carrier } of facts.readInterfaces(root)) if (has_carrier) void listen(name);
  return listen;
}

async function describe(
  { root, kernelLine }: BootedRamdisk,
  bootMode: BootMode,
  lldpOf: (name: string) => Promise<LldpFields | null>,
  signal: AbortSignal,
): Promise<MachineFacts> {
  const warnings: string[] = [];
  async function attempt<T>(what: string, fallback: T, read: (signal: AbortSignal) => Promise<T>): Promise<T> {
    try {
      return await withDeadline(factWithinMs, signal, () => new Error('it took too long'), read);
    } catch (error) {
      signal.throwIfAborted();
      warnings.push(`${what} could not be read: ${messageOf(error)}`);
      return fallback;
    }
  }
  const [modules, bmc, interfaces] = await Promise.all([
    attempt('The memory modules', [], async (limited) =>
      facts.parseMemoryModules((await run('dmidecode', ['--type', '17'], { signal: limited })).stdout),
    ),
    attempt("The BMC's address", facts.parseBmcChannel('', ''), facts.readBmc),
    Promise.all(
      facts
        .readInterfaces(root)
        .map(async (nic) => ({ ...nic, lldp: nic.has_carrier ? await lldpOf(nic.name) : null })),
    ),
  ]);
  const total = facts.memoryFigure(readSysText(root, 'proc/meminfo'), 'MemTotal');
  const fitted = modules.reduce((sum, { size_mb }) => sum + size_mb, 0);
  const bootMac = kernelLine
    .get('BOOTIF')
    ?.replace(/^01-(?=.{17}$)/, '')
    .replaceAll('-', ':');
  return {
    inventory: {
      ...bmc,
      interfaces,
      cpu: facts.readCpu(root),
      memory: { total, physical_mb: fitted || Math.ceil(total / mib), modules },
      system_vendor: facts.readSystemVendor(root),
      boot: { current_boot_mode: bootMode, pxe_interface: bootMac ?? null },
      hostname: hostname(),
    },
    pci_devices: facts.readPciDevices(root),
    numa_topology: facts.readNuma(root, interfaces),
    lldp_raw: Object.fromEntries(interfaces.flatMap(({ name, lldp }) => (lldp ? [[name, lldp]] : []))),
    warnings,
  };
}

async function logs(signal: AbortSignal): Promise<Record<string, string>> {
  const texts = {
    mdstat: readSysText('/proc/mdstat'),
    mounts: readSysText('/proc/mounts'),
    dhcpcd: readSysText('/var/log/dhcpcd.log'),
  };
  const outputs = Object.entries(logPrograms).map(async ([name, [program, ...args]]) => [
    name,
    await run(program, args, { signal }).then(({ stdout }) => stdout, messageOf),
  ]);
  return { ...texts, ...Object.fromEntries(await Promise.all(outputs)) };
}

export function linuxHost(ramdisk: BootedRamdisk): AgentHost {
  const { root } = ramdisk;
  const bootMode = existsSync('/sys/firmware/efi') ? 'uefi' : 'bios';
  const lldpOf = lldpListener(ramdisk);
  const host: AgentHost = {
    bootMode,
    firmware: linuxFirmware,
    alone: true,
    siteSteps: '/etc/wrought/steps.d',
    burnInLimits: () => ({
      threads: availableParallelism(),
      memoryBytes: Math.max(mib, facts.memoryFigure(readSysText('/proc/meminfo'), 'MemAvailable') - memoryReserve),
      diskBytes: Infinity,
    }),
    async identify() {
      const { system_uuid, serial_number, manufacturer, product_name } = facts.readSystemVendor(root);
      return { uuid: system_uuid, serial: serial_number || null, manufacturer, model: product_name };
    },
    macs: async () => facts.readInterfaces(root).map((nic) => nic.mac_address),
    describe: (signal) => describe(ramdisk, bootMode, lldpOf, signal),
    logs,
    async disks(signal) {
      await waitForUdev(signal);
      await assembleArrays(signal);
      return listDisks(root);
    },
    open: openDevice,
    async release(disk, signal) {
      await stopArraysOn(disk, signal);
      await unlockAta(disk, signal);
    },
    async eraseByCommand(disk, allowed, signal) {
      await waitForUdev(signal);
      if (disk.tran?.startsWith('nvme')) return allowed.nvme ? eraseNvme(disk, signal) : undefined;
      return allowed.ata ? eraseAta(disk, signal) : undefined;
    },
    format,
    installBootLoader: (disk, bootDisks, signal) => installGrub(host, disk, bootDisks, signal),
    withMounted,
    exportDisk: exportWithLio,
    createArray,
    async enableRescueLogin(password, hashed, signal) {
      const hash = hashed
        ? password
        : (await run('openssl', ['passwd', '-6', '-stdin'], { input: password, signal })).stdout;
      await run('wrought-rescue', [], { input: hash.trim(), signal });
    },
    async sync(signal) {
      await run('sync', [], { signal });
    },
    shutDown(how) {
      run(how === 'reboot' ? 'reboot' : 'poweroff', []).catch((error: unknown) =>
        process.stderr.write(`${messageOf(error)}\n`),
      );
    },
  };
  return host;
}
