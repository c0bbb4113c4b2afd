// What the tests on QEMU machines share: a service with the real ramdisk, images, and the guest's serial output.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { expect, onTestFailed, onTestFinished } from 'vitest';
import type { LabOptions } from '../../src/lab/index.ts';
import { serialLogOf } from '../../src/lab/qemu/index.ts';
import type { RamdiskOptions } from '../../src/ramdisk/build.ts';
import { buildTenantImage, ensureRamdisk } from '../../src/ramdisk/index.ts';
import { imageForTest, machineForTest, operate, story } from '../support/lab.ts';
import { folderForTest, type ServiceOptions, serviceForTest } from '../support/service.ts';

/** Boots are slow, so some scenarios run only on request. */
export const onlySomeGuests = process.env.WROUGHT_ALL_GUESTS !== '1';

export const gib = 1024 ** 3;
export const metadataOnly = { 'deploy.erase_devices_priority': 0 };
export const fastTrack = { 'deploy.fast_track': true };

export async function guestForTest(
  lab: Partial<LabOptions>,
  set: ServiceOptions['set'],
  ramdisk?: RamdiskOptions,
  listen?: string,
) {
  const service = await serviceForTest({ set, listen });
  await ensureRamdisk(service.dataDir, ramdisk);
  const machine = await machineForTest({ qemu: true, disks: [4 * gib], ...lab });
  const log = serialLogOf(machine.hardware);
  let output = '';
  let seen = 0;
  /** The folder is gone by the time a failure is reported, so the last reading is kept. */
  const serial = () => (output = existsSync(log) ? stripVTControlCharacters(readFileSync(log, 'utf8')) : output);
  onTestFinished(() => void serial());
  onTestFailed(() => console.error(`Service:\n${service.log().slice(-1500)}\nSerial port:\n${output.slice(-8000)}`));

  /** The lines that the guest has printed since the last call, once `last` is among them. */
  async function linesUpTo(last: string) {
    const hasEnded = () => serial().includes(last, seen) || story(machine).includes('boot-failed');
    await expect.poll(hasEnded, { timeout: 400_000, interval: 250 }).toBe(true);
    expect(story(machine)).not.toContain('boot-failed');
    const text = output.slice(seen);
    seen = output.length;
    return text.split(/[\r\n]+/);
  }

  /** What the practice image has said in its next boot. */
  async function tenantReport() {
    const lines = await linesUpTo('wrought-tenant: ready');
    return lines.flatMap((line) => /wrought-tenant: (.*)/.exec(line)?.[1] ?? []);
  }

  return { service, api: operate(service.url), machine, linesUpTo, tenantReport };
}

export async function tenantImageForTest(kind: 'whole-disk' | 'partition') {
  const file = join(folderForTest(), 'tenant.qcow2');
  await buildTenantImage(file, { kind });
  return imageForTest(readFileSync(file), 'tenant.qcow2');
}
