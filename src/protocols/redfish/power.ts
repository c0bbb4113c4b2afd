import { allowedValues } from './collection.ts';
import { RedfishError } from './errors.ts';
import { refusals, resetTypes } from './quirks.ts';
import { actionOf, textAt } from './resource.ts';
import { type Machine, reread } from './system.ts';
import { type RedfishWay, write } from './write.ts';

export type Reset = keyof typeof resetTypes;

/** Undefined while the machine is going down: it is not off yet, and it will not stay on. */
export function powerOf({ system }: Machine): 'on' | 'off' | undefined {
  const state = textAt(system.body, 'PowerState')?.toLowerCase() ?? '';
  if (['on', 'poweringon', 'paused'].includes(state)) return 'on';
  return state === 'off' ? 'off' : undefined;
}

async function resetWays({ client, system }: Machine, reset: Reset): Promise<RedfishWay[]> {
  const action = actionOf(system, '#ComputerSystem.Reset');
  const target = textAt(action, 'target');
  const lacks = (what: string): RedfishError =>
    new RedfishError('unsupported', `The system ${system.path} of the BMC at ${client.origin} has no ${what}.`);
  if (!target) throw lacks('power control');
  const allowed = await allowedValues(client, action, 'ResetType');
  const types = resetTypes[reset].filter((each) => allowed.length === 0 || allowed.includes(each));
  if (types.length === 0) throw lacks(`reset type ${resetTypes[reset][0]}, only ${allowed.join(', ')}`);
  return types.map((ResetType) => ({
    name: `Reset ${ResetType}`,
    send: () => client.post(system, target, { ResetType }),
  }));
}

/** Does nothing if the machine is already in that state. Fails unless it gets there within `limitMs`. */
export async function switchPower(machine: Machine, reset: 'on' | 'off' | 'shutdown', limitMs: number): Promise<void> {
  const goal = reset === 'on' ? 'on' : 'off';
  if (powerOf(machine) === goal) return;
  await write(machine, {
    what: reset === 'shutdown' ? 'shut the machine down' : `power the machine ${goal}`,
    ways: await resetWays(machine, reset),
    async check() {
      const now = await reread(machine);
      const shown = textAt(now.system.body, 'PowerState') ?? 'no power state';
      return powerOf(now) === goal
        ? undefined
        : `the machine did not reach "power ${goal}" within ${limitMs / 1000} s (it shows ${shown})`;
    },
    isEarly: refusals.powerState,
    showsDuringTask: true,
    once: reset === 'shutdown',
    settleMs: limitMs / 3,
    limitMs,
  });
}

/** A restart or an NMI can't be read back, so one that may have arrived is not sent again. */
export async function sendResetOnce(machine: Machine, reset: 'restart' | 'nmi'): Promise<void> {
  const what = reset === 'nmi' ? 'send an NMI' : 'restart the machine';
  await write(machine, { what, ways: await resetWays(machine, reset) });
}
