import { readEntryPatterns } from '../../wire/step-arguments.ts';
import type { AgentStepContext } from '../kit/context.ts';

export async function cleanUefiNvram(context: AgentStepContext): Promise<void> {
  const { host, signal, outcome } = context;
  const patterns = readEntryPatterns(context);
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

export async function erasePstore({ host, signal, outcome }: AgentStepContext): Promise<void> {
  outcome.history.push(`Crash records erased from the firmware: ${await host.firmware.eraseCrashRecords(signal)}.`);
}
