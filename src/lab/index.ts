// A set of practice machines, each behind its own emulated BMC.
import { randomBytes } from 'node:crypto';
import { rename, rm, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { type JsonObject, objectIn, omit } from '../base/json.ts';
import type { Recording } from '../base/recording.ts';
import { formatBytes } from '../base/text.ts';
import { selfSignedCertificate } from './bmc/certificate.ts';
import { type Bmc, type LabBmcOptions, startBmc } from './bmc/index.ts';
import { replaying } from './bmc/replay.ts';
import { claimFolder } from './folder.ts';
import { type IpmiPort, startIpmi } from './ipmi/index.ts';
import { startIpmiReplay } from './ipmi/replay.ts';
import { createHardware, largestDisk, smallestDisk } from './kit/hardware.ts';
import { createJournal, type Journal } from './kit/journal.ts';
import type { BootMode, Hardware, Machine } from './kit/machine.ts';
import { createPlayer, readRecording } from './kit/player.ts';
import { usualSelfTestSeconds } from './kit/real-time.ts';
import { narrate } from './kit/serial.ts';
import { createQemuMachine } from './qemu/index.ts';
import { createSimulatedMachine, type MachineFaults } from './simulated.ts';

export interface LabOptions {
  dir: string;
  machines: number;
  /** Sizes in bytes; by default one disk of 8 GiB. */
  disks?: readonly number[];
  bootMode?: BootMode;
  /** The protocol with which the nodes are enrolled. */
  bmc?: 'redfish' | 'ipmi';
  /** Virtual machines in place of simulated ones. */
  qemu?: boolean;
  kvm?: boolean;
  /** Of each virtual machine; 1024 by default. */
  memoryMib?: number;
  /** For virtual machines: a tap device for each, on a network with DHCP. */
  taps?: readonly string[];
  /** For simulated machines: the `machines.url` of the service that they ask when they boot from the network. */
  netboot?: string;
  /** Machines are named `PREFIX-1` and so on. The default is random, so that labs can share a service. */
  prefix?: string;
  /** BMCs speak HTTPS, with a self-signed certificate that each node's driver_info trusts. */
  tls?: boolean;
  sessionSlots?: number;
  quirks?: readonly string[];
  /** Simulated machines take as long as real ones. */
  realTime?: boolean;
  /** With `realTime`: the seconds of each machine's self-test. The list repeats. */
  selfTest?: readonly number[];
  /** Each BMC shows a RAID controller. */
  raid?: boolean;
  /** The file of a recording, which each BMC plays. Their machines then never start. */
  replay?: string;
}

export interface LabMachine {
  /** A complete body for POST /v1/nodes. */
  node: JsonObject & { name: string; driver_info: JsonObject; properties: JsonObject };
  hardware: Hardware;
  /** The path of its journal. */
  journal: string;
  machine: Machine;
  /** Only a simulated machine obeys these. */
  faults: MachineFaults;
  bmc: Bmc;
}

export interface Lab {
  machines: LabMachine[];
  /** Turns every machine off. Disks and journals stay. */
  close(): Promise<void>;
}

/** Resolves once every BMC listens and `lab.json` is in place. */
export async function startLab(options: LabOptions): Promise<Lab> {
  const { prefix = `lab-${randomBytes(2).toString('hex')}`, bootMode = 'uefi', sessionSlots } = options;
  const { disks = [8 * 1024 ** 3], qemu, kvm, quirks, raid, netboot } = options;
  const { realTime, selfTest = usualSelfTestSeconds } = options;
  if (disks.some((bytes) => bytes < smallestDisk || bytes > largestDisk))
    throw new Error(`A lab disk has from ${formatBytes(smallestDisk)} to ${formatBytes(largestDisk)}.`);
  const recording = options.replay === undefined ? undefined : await readRecording(options.replay);
  const dir = resolve(options.dir);
  const description = join(dir, 'lab.json');
  const releaseFolder = await claimFolder(dir);
  await rm(description, { force: true });

  const machines: LabMachine[] = [];
  const ipmiPorts: IpmiPort[] = [];
  async function close(): Promise<void> {
    await Promise.all(ipmiPorts.splice(0).map((port) => port.close()));
    await Promise.all(machines.splice(0).map(({ bmc, machine }) => bmc.close().then(() => machine.powerOff())));
    await releaseFolder();
  }

  try {
    const tls = options.tls ? await selfSignedCertificate(dir) : undefined;
    for (let number = 1; number <= options.machines; number++) {
      const hardware = await createHardware({
        name: `${prefix}-${number}`,
        dir: join(dir, `machine-${number}`),
        diskSizes: disks,
        ...(qemu ? { cpus: 1, memoryMib: options.memoryMib ?? 1024 } : { cpus: 4, memoryMib: 8192 }),
      });
      const tap = options.taps?.[number - 1];
      const selfTestSeconds = realTime ? selfTest[(number - 1) % selfTest.length] : undefined;
      machines.push(
        await startMachine(hardware, {
          bootMode,
          sessionSlots,
          tls,
          qemu,
          kvm,
          quirks,
          raid,
          netboot,
          selfTestSeconds,
          tap,
        }),
      );
    }
    for (const machine of machines) if (recording) ipmiPorts.push(...(await play(recording, machine)));
    for (const { bmc, node } of options.bmc === 'ipmi' ? machines : []) {
      const port = await startIpmi(bmc);
      ipmiPorts.push(port);
      Object.assign(node, { driver: 'ipmi', boot_interface: 'ipxe', driver_info: port.driverInfo });
    }
    await writeFile(`${description}.new`, `${JSON.stringify({ machines: machines.map(describe) }, null, 2)}\n`);
    await rename(`${description}.new`, description);
  } catch (error) {
    await close();
    throw error;
  }
  return { machines: [...machines], close };
}

async function startMachine(
  hardware: Hardware,
  options: LabBmcOptions & Pick<LabOptions, 'qemu' | 'kvm' | 'netboot'> & { tap?: string; selfTestSeconds?: number },
): Promise<LabMachine> {
  const journal = join(hardware.dir, 'journal.jsonl');
  const faults: MachineFaults = {};
  const write = createJournal(journal);
  const record: Journal = (entry) => {
    write(entry);
    if (!options.qemu) narrate(hardware.serialPort, entry);
  };
  const machine = options.qemu
    ? createQemuMachine(hardware, record, { kvm: options.kvm, tap: options.tap })
    : createSimulatedMachine(hardware, record, faults, options.netboot, options.selfTestSeconds);
  const bmc = await startBmc(hardware, machine, options);
  const node = {
    name: hardware.name,
    driver: 'redfish',
    boot_interface: 'redfish-virtual-media',
    inspect_interface: 'agent',
    ...(options.raid && { raid_interface: 'redfish' }),
    driver_info: {
      redfish_address: bmc.url,
      redfish_system_id: bmc.systemPath,
      redfish_username: bmc.account.username,
      redfish_password: bmc.account.password,
      ...(options.tls && { redfish_verify_ca: options.tls.path }),
    },
    properties: { cpu_arch: 'x86_64', capabilities: `boot_mode:${options.bootMode}` },
  };
  return { node, hardware, journal, machine, faults, bmc };
}

/** Returns the IPMI ports that it has opened. */
async function play(recording: Recording, { bmc, node, hardware }: LabMachine): Promise<IpmiPort[]> {
  const player = createPlayer(recording, bmc.url);
  const { redfish_path: path = '', ...info } = objectIn(recording.node.driver_info);
  const ports = recording.exchanges[0]?.method.startsWith('IPMI') ? [await startIpmiReplay(player)] : [];
  const redfish = { ...omit(node.driver_info, ['redfish_system_id']), redfish_address: `${bmc.url}${path as string}` };
  Object.assign(node, recording.node, { driver_info: { ...info, ...(ports[0]?.driverInfo ?? redfish) } });
  hardware.macs = [];
  bmc.faults.intercept = replaying(player);
  bmc.faults.lacksConsole = !recording.checks.some(({ name, result }) => name === 'console' && result === 'works');
  return ports;
}

function describe({ node, hardware, journal }: LabMachine): JsonObject {
  return { node, macs: [...hardware.macs], disks: hardware.disks.map((disk) => disk.path), journal };
}
