// Reads a lab machine's disk with other people's programs.

import { run } from '../../src/base/spawn.ts';
import { openIso } from '../../src/protocols/iso/index.ts';
import { type LabMachine, readDisk } from './lab.ts';

const diskOf = (machine: LabMachine) => machine.hardware.disks[0]!.path;

/** In bytes, in their order on the disk. */
export async function partitionsOf(machine: LabMachine) {
  const { stdout } = await run('partx', ['--raw', '--noheadings', '--output', 'START,SECTORS', diskOf(machine)]);
  const rows = stdout
    .trim()
    .split('\n')
    .map((line) => line.split(' ').map((sectors) => Number(sectors) * 512));
  return rows.map(([start, size]) => ({ start: start!, size: size! })).sort((a, b) => a.start - b.start);
}

/** What blkid finds in each partition. */
export async function probe(machine: LabMachine): Promise<Record<string, string>[]> {
  return Promise.all(
    (await partitionsOf(machine)).map(async ({ start, size }) => {
      const args = ['-p', '-o', 'export', '-O', `${start}`, '-S', `${size}`, diskOf(machine)];
      const { stdout } = await run('blkid', args, { accept: [0, 2] });
      return Object.fromEntries(stdout.split('\n').map((line) => line.split('=')));
    }),
  );
}

/** A file of the config drive on a machine's first disk. */
export async function readConfigDrive(machine: LabMachine, name: string) {
  const { start, size } = (await partitionsOf(machine)).at(-1)!;
  return (await openIso(readDisk(machine, start, size))).readFile(`openstack/latest/${name}`);
}
