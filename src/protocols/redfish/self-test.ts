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
export function bootProgressOf(
  machine: Machine,
): { selfTest: 'running' | 'over'; stage: string; isOfThisStart: boolean } | null {
  const { body } = machine.system;
  if (powerOf(machine) !== 'on') return null;
  const standard = textAt(body, 'BootProgress', 'LastState');
  // The vendor's own property comes first: an iLO's BootProgress can say OSRunning all through the self-test.
  const vendors = textAt(hpeOf(machine), 'PostState') ?? textAt(body, 'Oem', 'Lenovo', 'SystemStatus');
  const words = [textAt(body, 'PowerState'), vendors, standard].filter((word) => word !== undefined);
  const stage = words.find((word) => selfTestSigns.running.test(word) || selfTestSigns.over.test(word));
  if (!stage) return null;
  if (selfTestSigns.running.test(stage)) return { selfTest: 'running', stage, isOfThisStart: true };
  const timeAt = (...path: string[]): number => Date.parse(textAt(body, ...path) ?? '');
  const isDated = timeAt('BootProgress', 'LastStateTime') >= timeAt('LastResetTime');
  return { selfTest: 'over', stage, isOfThisStart: stage === vendors || isDated };
}

export const selfTestOf = (machine: Machine): 'running' | 'over' | null => bootProgressOf(machine)?.selfTest ?? null;

/** Why the BMC may not list every device now; undefined if there is no such reason. */
export function doubtAbout(machine: Machine): string | undefined {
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

/**
 * Reads what the BMC learns from the running machine, and tells "there is none" from "can't tell now". `what` completes
 * "The BMC shows no ...".
 */
export async function readFromMachine<T>(
  machine: Machine,
  what: string,
  read: () => Promise<T>,
  showsNone: (value: T) => boolean,
): Promise<Reading<T>> {
  try {
    const value = await read();
    const doubt = showsNone(value) && doubtAbout(machine);
    return doubt ? unknown(`The BMC shows no ${what}. ${doubt}`) : known(value);
  } catch (error) {
    if (isNotReady(machine, error)) return unknown(messageOf(error));
    throw error;
  }
}

/** The same for drives and cards, of which the BMC may have found only some. */
export async function readDevices<T>(...args: Parameters<typeof readFromMachine<T>>): Promise<Reading<T>> {
  const notice = discoveryNotice(args[0]);
  return notice ? unknown(notice) : readFromMachine(...args);
}
