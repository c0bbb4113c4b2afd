import type { JournalEntry } from '../kit/journal.ts';

const failed = (reason: string): JournalEntry => ({ event: 'boot-failed', reason });

/** Reads one boot's output line by line, and reports the outcome once. */
export function watchBoot(tell: (entry: JournalEntry) => void): (line: string) => void {
  let biosDevice = '';
  let told = false;

  function outcome(line: string): JournalEntry | undefined {
    if (line.includes('wrought-ramdisk: starting the agent')) return { event: 'boot', into: 'agent' };
    if (line.includes('wrought-ramdisk: the CD could not be read')) return failed('The CD could not be read.');
    if (line.includes('Kernel panic')) return failed(line.trim());
    // SeaBIOS names each device that it tries, and then the address that it jumps to.
    if (line.startsWith('Booting from 0000:7c00') && biosDevice === 'Hard Disk') return { event: 'boot', into: 'disk' };
    biosDevice = /^Booting from (.+)\.\.\./.exec(line)?.[1] ?? biosDevice;
    // OVMF names the entry that it starts. The CD is the first SCSI device.
    if (/BdsDxe: starting .* from .*(HD\(|NVMe\(|Scsi\(0x[^0])/.test(line)) return { event: 'boot', into: 'disk' };
    if (/No bootable (device|option)|BdsDxe: starting .*Shell/.test(line)) return failed('No device could be booted.');
    return undefined;
  }

  return (line) => {
    const entry = told ? undefined : outcome(line);
    if (!entry) return;
    told = true;
    tell(entry);
  };
}
