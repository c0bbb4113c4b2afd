// Whether the BMC can see the machine's devices now. Many see them only while it is on, and has finished its self-test.
import { known, type Reading, unknown } from '../../base/reading.ts';
import { messageOf } from '../../base/text.ts';
import { isRefusal, RedfishError } from './errors.ts';
import { powerOf } from './power.ts';
import { selfTestSigns } from './quirks.ts';
import { objectAt, textAt } from './resource.ts';
import type { Machine } from './system.ts';

const hpeOf = ({ system: { body } }: Machine) => ({ ...objectAt(body, 'Oem', 'Hp'), ...objectAt(body, 'Oem', 'Hpe') });

/** Null while the machine is off, or if the BMC does not say. */
export function selfTestOf(machine: Machine): 'running' | 'over' | null {
  const { body } = machine.system;
  if (powerOf(machine) !== 'on') return null;
  const signs = [textAt(hpeOf(machine), 'PostState') ?? '', textAt(body, 'BootProgress', 'LastState') ?? ''];
  if (signs.some((sign) => selfTestSigns.over.test(sign))) return 'over';
  return body.PowerState === 'PoweringOn' || signs.some((sign) => selfTestSigns.running.test(sign)) ? 'running' : null;
}

/** Why a missing device proves nothing now; undefined if there is no such reason. */
function doubtAbout(machine: Machine): string | undefined {
  if (powerOf(machine) !== 'on') return 'The machine is off.';
  return selfTestOf(machine) === 'running' ? 'The machine is in its self-test.' : undefined;
}

/** Set where the BMC itself says that its lists of devices are not complete. */
export function discoveryNotice(machine: Machine): string | undefined {
  const state = textAt(hpeOf(machine), 'DeviceDiscoveryComplete', 'DeviceDiscovery') ?? '';
  if (!selfTestSigns.discovering.test(state)) return undefined;
  return `The BMC has not found all devices yet (${state}). ${doubtAbout(machine) ?? ''}`.trim();
}

/** Whether a read failed only because the BMC can't see the device now. */
export const isNotReady = (machine: Machine, error: unknown): boolean =>
  (error instanceof RedfishError && error.problem === 'not-ready') ||
  (isRefusal(error, 400, 409, 500, 503) && doubtAbout(machine) !== undefined);

/** `what` completes "The BMC shows no ...". Unknown if it shows none while it may not be able to see them. */
export function unlessBlind<T>(machine: Machine, what: string, value: T, showsNone: boolean): Reading<T> {
  const doubt = showsNone ? doubtAbout(machine) : undefined;
  return doubt ? unknown(`The BMC shows no ${what}. ${doubt}`) : known(value);
}

/** Reads a list of devices, and tells "there are none" from "can't tell now". */
export async function readDevices<T>(
  machine: Machine,
  what: string,
  read: () => Promise<T>,
  showsNone: (value: T) => boolean,
): Promise<Reading<T>> {
  const notice = discoveryNotice(machine);
  if (notice) return unknown(notice);
  try {
    const value = await read();
    return unlessBlind(machine, what, value, showsNone(value));
  } catch (error) {
    if (isNotReady(machine, error)) return unknown(messageOf(error));
    throw error;
  }
}
