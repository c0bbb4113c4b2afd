import { writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { imageForTest, machineForTest, randomImage, story } from '../../test/support/lab.ts';
import { readJournal } from './kit/journal.ts';

test('an empty disk does not boot, and the machine stays on', async () => {
  const one = await machineForTest();
  await one.machine.powerOn(() => ({ device: 'disk', mode: 'uefi', medium: null }));
  await expect.poll(() => story(one)).toEqual(['power-on', 'boot-failed']);
  expect(one.machine.isOn()).toBe(true);
});

test('a CD that cannot be read is a failed boot, after which firmware tries every disk', async () => {
  const one = await machineForTest({ disks: [2 ** 30, 2 ** 30] });
  writeFileSync(one.hardware.disks[1]!.path, randomImage());
  const medium = `${(await imageForTest()).url}.missing`;
  await one.machine.powerOn(() => ({ device: 'cd', mode: 'bios', medium }));
  await expect.poll(() => story(one)).toEqual(['power-on', 'boot-failed', 'disk']);
  expect(readJournal(one.journal)[1]).toMatchObject({ reason: expect.stringContaining('404') });
});

test('a power cut ends a boot, and is recorded once', async () => {
  const one = await machineForTest();
  one.faults.selfTest = () => new Promise(() => {});
  await one.machine.powerOn(() => ({ device: 'disk', mode: 'uefi', medium: null }));
  await Promise.all([one.machine.powerOff(), one.machine.powerOff()]);
  expect(story(one)).toEqual(['power-on', 'power-off']);
  expect(one.machine.isOn()).toBe(false);
});
