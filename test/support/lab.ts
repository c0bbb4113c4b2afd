// Lab machines for end-to-end tests. They run in the test's own process, so a test can reach in and break them.
//
//   const { machines: [machine] } = await labForTest();
//   const image = await imageForTest();
//   const api = operate(service.url);
//   const uuid = await makeAvailable(api, machine);
//   await deploy(api, uuid, image);
//   await expectRunning(machine, image);
import { randomBytes } from 'node:crypto';
import { closeSync, mkdtempSync, openSync, readSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import type { JsonObject } from '../../src/base/json.ts';
import { type ImageServer, serveImage } from '../../src/lab/image-server.ts';
import { type Lab, type LabMachine, type LabOptions, startLab } from '../../src/lab/index.ts';
import { readJournal } from '../../src/lab/kit/journal.ts';
import type { Operator } from '../../src/lab/operator.ts';
import { holdsPartitionTable } from '../../src/lab/partition-table.ts';
import { payloadOffset, practiceImage } from '../../src/lab/practice-image.ts';

export { ApiRefused, operate } from '../../src/lab/operator.ts';
export { type ImageServer, type Lab, type LabMachine, type Operator, practiceImage, serveImage };

/** Settings for a service that drives lab machines: cleaning erases metadata only. */
export const labSettings = { 'deploy.erase_devices_priority': 0 };

/** Hundreds of BMCs share the test's one thread, so on a busy machine their first answers come late. */
export const crowdSettings = { 'redfish.connect_timeout': 60 };

/** For `beforeAll`: closing it also removes its folder. */
export async function openLab(options: Partial<LabOptions> = {}): Promise<Lab> {
  const dir = mkdtempSync(join(tmpdir(), 'wrought-lab-'));
  const lab = await startLab({ dir, machines: 1, ...options });
  return { ...lab, close: () => lab.close().finally(() => rmSync(dir, { recursive: true, force: true })) };
}

/** A lab that ends with the running test. */
export async function labForTest(options: Partial<LabOptions> = {}): Promise<Lab> {
  const lab = await openLab(options);
  onTestFinished(() => lab.close());
  return lab;
}

export const machineForTest = async (options: Partial<LabOptions> = {}) => (await labForTest(options)).machines[0]!;

export const randomImage = (payloadBytes = 64 * 1024) => practiceImage(randomBytes(payloadBytes));

/** Serves an image until the running test ends; by default a small, random one with a GPT. */
export async function imageForTest(bytes: Buffer = randomImage(), name?: string): Promise<ImageServer> {
  const image = await serveImage(bytes, name);
  onTestFinished(() => image.close());
  return image;
}

export async function makeManageable(api: Operator, machine: LabMachine, overrides?: JsonObject): Promise<string> {
  const uuid = await api.enroll(machine, overrides);
  await api.drive(uuid, 'manage');
  return uuid;
}

export async function makeAvailable(api: Operator, machine: LabMachine, overrides?: JsonObject): Promise<string> {
  const uuid = await makeManageable(api, machine, overrides);
  await api.drive(uuid, 'provide');
  return uuid;
}

export async function deploy(api: Operator, uuid: string, image: ImageServer, extra?: JsonObject) {
  await api.set(uuid, 'instance_info', image.instanceInfo);
  return api.drive(uuid, 'active', extra);
}

/** The journal in short: `power-on`, `power-off`, `agent`, `disk` or `boot-failed`. */
export function story(machine: Pick<LabMachine, 'journal'>): string[] {
  return readJournal(machine.journal).map((entry) => (entry.event === 'boot' ? entry.into : entry.event));
}

export function readDisk(machine: LabMachine, position: number, length: number, disk = 0): Buffer {
  const bytes = Buffer.alloc(length);
  const file = openSync(machine.hardware.disks[disk]!.path, 'r');
  readSync(file, bytes, 0, length, position);
  closeSync(file);
  return bytes;
}

/** The disk holds all of a practice image but its partition tables, which a deploy rewrites. */
export function expectPayload(machine: LabMachine, image: Pick<ImageServer, 'bytes'>, disk = 0) {
  const payload = image.bytes.subarray(payloadOffset, -33 * 512);
  const found = readDisk(machine, payloadOffset, payload.length, disk);
  expect(found.equals(payload), `disk ${disk} of ${machine.node.name} holds the image`).toBe(true);
}

/** Puts an image on a disk behind the service's back, as an earlier tenant would have. */
export function plantImage(machine: LabMachine, image: Pick<ImageServer, 'bytes'>, disk = 0) {
  writeFileSync(machine.hardware.disks[disk]!.path, image.bytes, { flag: 'r+' });
}

export const isBootable = (machine: LabMachine, disk = 0) => holdsPartitionTable(machine.hardware.disks[disk]!.path);

export async function expectRunning(machine: LabMachine, image: ImageServer, disk = 0) {
  await expect.poll(() => story(machine).slice(-2), { message: machine.node.name }).toEqual(['power-on', 'disk']);
  expectPayload(machine, image, disk);
}

/** Waits until the machine is on with a CD in its drive, and yields the CD's address. */
export async function insertedMedium({ bmc, machine }: LabMachine): Promise<string> {
  await expect.poll(() => bmc.state.medium !== null && machine.isOn()).toBe(true);
  return bmc.state.medium!;
}

export async function historyOf(api: Operator, uuid: string): Promise<string> {
  const { history } = await api.call<{ history: { event: string }[] }>('GET', `/v1/nodes/${uuid}/history?detail=true`);
  return history.map(({ event }) => event).join('\n');
}

/** Holds something back until the test lets it go on. */
export function gate() {
  let open!: () => void;
  const passed = new Promise<void>((resolve) => (open = resolve));
  return { passed, open };
}
