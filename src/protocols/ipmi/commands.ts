// The requests of the IPMI 2.0 specification that control a chassis (chapters 20 and 28).
import { IpmiError, type Send } from './ipmitool.ts';

const chassis = 0x00;
const application = 0x06;

const controls = { off: 0, on: 1, restart: 3, nmi: 4, shutdown: 5 } as const;
export type Control = keyof typeof controls;

export const bootSelectors = { pxe: 0x04, disk: 0x08, cdrom: 0x14, bios: 0x18, safe: 0x0c } as const;
export type IpmiBootDevice = keyof typeof bootSelectors;
/** In UEFI mode, Supermicro takes the standard disk value to mean a legacy disk. */
const supermicroUefiDisk = 0x24;

const bootFlags = { valid: 0x80, persistent: 0x40, uefi: 0x20 } as const;

/** By IANA enterprise number. */
const makers = new Map([
  [11, 'HPE'],
  [343, 'Intel'],
  [674, 'Dell'],
  [5771, 'Cisco'],
  [10368, 'Fujitsu'],
  [10876, 'Supermicro'],
  [19046, 'Lenovo'],
  [47196, 'HPE'],
]);

/** Undefined when the BMC sends no state. */
export async function isOn(send: Send): Promise<boolean | undefined> {
  const [state] = await send([chassis, 0x01]);
  return state === undefined ? undefined : (state & 1) === 1;
}

export async function control(send: Send, what: Control): Promise<void> {
  await send([chassis, 0x02, controls[what]]);
}

export async function makerOf(send: Send): Promise<string | undefined> {
  const [low = 0, middle = 0, high = 0] = (await send([application, 0x01])).slice(6);
  return makers.get(low | (middle << 8) | ((high & 0x0f) << 16));
}

export async function readBoot(send: Send): Promise<{ target: IpmiBootDevice; persistent: boolean } | undefined> {
  const [, , flags = 0, device = 0] = await send([chassis, 0x09, 0x05, 0, 0]);
  const selector = (device & 0x3c) === supermicroUefiDisk ? bootSelectors.disk : device & 0x3c;
  const target = (Object.keys(bootSelectors) as IpmiBootDevice[]).find((each) => bootSelectors[each] === selector);
  return target ? { target, persistent: (flags & bootFlags.persistent) !== 0 } : undefined;
}

/** Without this, a BMC forgets the boot device unless the machine starts within a minute. Some BMCs refuse it. */
export async function keepBootFlags(send: Send): Promise<void> {
  await send([chassis, 0x08, 0x03, 0x08]).catch((error: unknown) => {
    if (!(error instanceof IpmiError) || error.problem !== 'refused') throw error;
  });
}

export async function setBoot(
  send: Send,
  target: IpmiBootDevice,
  how: { persistent: boolean; uefi: boolean; maker?: string },
): Promise<void> {
  const flags = bootFlags.valid | (how.persistent ? bootFlags.persistent : 0) | (how.uefi ? bootFlags.uefi : 0);
  const selector =
    target === 'disk' && how.uefi && how.maker === 'Supermicro' ? supermicroUefiDisk : bootSelectors[target];
  await send([chassis, 0x08, 0x05, flags, selector, 0, 0, 0]);
}

/** A BMC may restart before it answers. So check first that it is reachable, and then treat silence as success. */
export async function resetBmc(read: Send, write: Send, warm: boolean): Promise<void> {
  await read([application, 0x01]);
  await write([application, warm ? 0x03 : 0x02]).catch((error: unknown) => {
    if (!(error instanceof IpmiError) || error.problem !== 'unreachable') throw error;
  });
}
