// The boot flags (IPMI 2.0, 28.12 and 28.13). They count only while their valid bit is set, and a BMC clears that bit
// when the machine has started, or has not started within a minute.
//
// Guarantee: setBoot() returns only if the device reads back, or the BMC can't report its boot flags.
import { type Way, writeAndCheck } from '../write.ts';
import { type Controller, chassis, makerOf } from './commands.ts';
import { isRefusal } from './errors.ts';
import type { Send } from './ipmitool.ts';

export const bootSelectors = { pxe: 0x04, disk: 0x08, cdrom: 0x14, bios: 0x18, safe: 0x0c } as const;
export type IpmiBootDevice = keyof typeof bootSelectors;
export const bootDevices = Object.keys(bootSelectors) as IpmiBootDevice[];
/** In UEFI mode, Supermicro takes the standard disk value to mean a legacy disk. */
const supermicroUefiDisk = 0x24;

const bits = { valid: 0x80, persistent: 0x40, uefi: 0x20 } as const;
const parameters = { progress: 0, validBitClearing: 3, acknowledge: 4, flags: 5 } as const;

export type IpmiBoot = { device: IpmiBootDevice; persistent: boolean };
type Shown = { flags: number; device: IpmiBootDevice | undefined };

const unlessRefused = <T>(request: Promise<T>): Promise<T | undefined> =>
  request.catch((error: unknown) => (isRefusal(error) ? undefined : Promise.reject(error)));

/** Undefined if the BMC can't report them. */
async function readFlags(read: Send): Promise<Shown | undefined> {
  const [, , flags, second] = (await unlessRefused(read([chassis, 0x09, parameters.flags, 0, 0]))) ?? [];
  if (flags === undefined || second === undefined) return undefined;
  const selector = (second & 0x3c) === supermicroUefiDisk ? bootSelectors.disk : second & 0x3c;
  return { flags, device: bootDevices.find((each) => bootSelectors[each] === selector) };
}

/** Null unless the BMC shows an override that is in force. */
export async function readBoot(read: Send): Promise<IpmiBoot | null> {
  const { flags = 0, device } = (await readFlags(read)) ?? {};
  return device && flags & bits.valid ? { device, persistent: (flags & bits.persistent) !== 0 } : null;
}

export interface WantedBoot extends IpmiBoot {
  /** In IPMI the boot mode is only a flag that is sent with the boot device. */
  uefi: boolean;
  /** Ask the BMC to keep the flags for more than a minute. Some refuse that. */
  stopsTimer: boolean;
}

/**
 * What is wrong with the flags that were read back. Some BMCs never show the UEFI or the persistent bit (pyghmi), and
 * some show no bit at all (OpenIPMI), so a clear valid bit is an error only if another bit is set.
 */
function difference({ flags, device }: Shown, wanted: WantedBoot): string | undefined {
  if (device !== wanted.device) return `it shows ${device ?? 'no boot device'}`;
  if (flags !== 0 && !(flags & bits.valid)) return 'its boot flags are not marked as valid';
  return flags & bits.uefi && !wanted.uefi ? 'it shows the boot mode UEFI' : undefined;
}

/** Returns what was read back. */
export async function setBoot(bmc: Controller, wanted: WantedBoot): Promise<IpmiBoot> {
  const { device, persistent, uefi } = wanted;
  const set = (parameter: number, ...data: number[]): Promise<unknown> =>
    bmc.write([chassis, 0x08, parameter, ...data]);
  const flags = bits.valid | (persistent ? bits.persistent : 0) | (uefi ? bits.uefi : 0);
  const isSupermicroDisk = uefi && device === 'disk' && (await unlessRefused(makerOf(bmc.read))) === 'Supermicro';
  let shown = await readFlags(bmc.read);
  if (wanted.stopsTimer) await unlessRefused(set(parameters.validBitClearing, 0x08));

  // If the BMC shows no flag bits, an earlier boot's device would pass the read-back. So it is cleared first.
  let isLeftOver = shown?.flags === 0 && shown.device === device;
  async function send(selector: number): Promise<undefined> {
    if (isLeftOver) {
      await unlessRefused(set(parameters.flags, 0, 0, 0, 0, 0));
      isLeftOver = (await readFlags(bmc.read))?.device === device;
    }
    await set(parameters.flags, flags, selector, 0, 0, 0);
  }
  // The full sequence of the specification, which `ipmitool chassis bootdev` also sends.
  async function sendLocked(selector: number): Promise<undefined> {
    await unlessRefused(set(parameters.progress, 1));
    try {
      await unlessRefused(set(parameters.acknowledge, 1, 1));
      await send(selector);
      await unlessRefused(set(parameters.progress, 2));
    } finally {
      await unlessRefused(set(parameters.progress, 0));
    }
  }
  async function check(): Promise<string | undefined> {
    shown = await readFlags(bmc.read);
    if (!shown) return 'it no longer shows its boot flags';
    return isLeftOver && shown.flags === 0 ? 'its boot flags have not changed' : difference(shown, wanted);
  }

  const ways = [...(isSupermicroDisk ? [supermicroUefiDisk] : []), bootSelectors[device]].flatMap((selector): Way[] => {
    const name = `boot flags 0x${selector.toString(16)}`;
    return [
      { name, send: () => send(selector) },
      { name: `${name}, with a commit`, send: () => sendLocked(selector) },
    ];
  });
  await writeAndCheck(
    { what: `set the boot device to ${device}`, ways, check: shown && check, settleMs: 3000 },
    bmc.rules,
  );
  return { device, persistent: shown?.flags ? (shown.flags & bits.persistent) !== 0 : persistent };
}

export async function clearBoot(bmc: Controller): Promise<void> {
  const send = (): Promise<undefined> =>
    bmc.write([chassis, 0x08, parameters.flags, 0, 0, 0, 0, 0]).then(() => undefined);
  const check = async (): Promise<string | undefined> => {
    const boot = await readBoot(bmc.read);
    return boot ? `it still shows ${boot.device}` : undefined;
  };
  await writeAndCheck({ what: 'clear the boot device', ways: [{ name: 'empty boot flags', send }], check }, bmc.rules);
}
