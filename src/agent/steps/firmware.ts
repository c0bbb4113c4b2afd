import type { StepContext } from '../context.ts';
import { invalidParams } from '../errors.ts';
import { textsParam } from '../params.ts';

/** Entries that lead to a disk or a boot loader on one; those of network cards and the firmware's tools stay. */
const diskEntries = ['^HD\\(', 'shim.*\\.efi', 'grub.*\\.efi'];

export async function cleanUefiNvram({ host, args, signal, outcome }: StepContext): Promise<void> {
  const patterns = textsParam(args, 'match_patterns', diskEntries).map((pattern, index) => {
    try {
      return new RegExp(pattern, 'i');
    } catch {
      throw invalidParams(`Item ${index + 1} of "match_patterns" is not a regular expression.`);
    }
  });
  if (host.bootMode !== 'uefi') {
    outcome.history.push('The machine booted in BIOS mode, so it has no UEFI boot entries to remove.');
    return;
  }
  for (const { id, label, devicePath } of await host.firmware.bootEntries(signal)) {
    if (!patterns.some((pattern) => pattern.test(devicePath) || pattern.test(label))) continue;
    await host.firmware.removeBootEntry(id, signal);
    outcome.history.push(`Removed the UEFI boot entry ${id}, "${label}".`);
  }
}

export async function erasePstore({ host, signal, outcome }: StepContext): Promise<void> {
  outcome.history.push(`Crash records erased from the firmware: ${await host.firmware.eraseCrashRecords(signal)}.`);
}
