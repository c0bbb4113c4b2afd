import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { run } from '../../base/spawn.ts';
import type { BootEntry, Firmware } from '../kit/host.ts';
import { namesIn } from './sysfs.ts';

const pstore = '/sys/fs/pstore';

/** From the output of `efibootmgr --verbose`. */
export function parseBootEntries(listing: string): BootEntry[] {
  return [...listing.matchAll(/^Boot([0-9A-F]{4})[* ] (.*?)(?:\t(.*))?$/gim)].map(
    ([, id = '', label = '', devicePath = '']) => ({
      id,
      label: label.trim(),
      devicePath,
    }),
  );
}

export const linuxFirmware: Firmware = {
  bootEntries: async (signal) => parseBootEntries((await run('efibootmgr', ['--verbose'], { signal })).stdout),
  async addBootEntry(label, disk, { number }, loader, signal) {
    const place = ['--disk', disk.path, '--part', `${number}`, '--loader', loader];
    await run('efibootmgr', ['--quiet', '--create', '--write-signature', '--label', label, ...place], { signal });
  },
  async removeBootEntry(id, signal) {
    await run('efibootmgr', ['--quiet', '--delete-bootnum', '--bootnum', id], { signal });
  },
  async eraseCrashRecords() {
    const records = namesIn(pstore);
    for (const record of records) await rm(join(pstore, record), { force: true });
    return records.length;
  },
};
