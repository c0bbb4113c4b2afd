// The requests of the IPMI 2.0 specification that control a chassis (chapters 20 and 28).
import { sleep } from '../../base/clock.ts';
import { type Way, type WriteRules, writeAndCheck } from '../write.ts';
import { IpmiError } from './errors.ts';
import type { Send } from './ipmitool.ts';

/** One BMC. `write` is for a request that changes something. */
export interface Controller {
  read: Send;
  write: Send;
  rules: WriteRules;
}

export const chassis = 0x00;
const application = 0x06;

const controls = { off: 0, on: 1, restart: 3, nmi: 4, shutdown: 5 } as const;
type Control = keyof typeof controls;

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

const lostAnswer = (error: unknown): undefined => {
  if (!(error instanceof IpmiError) || error.problem !== 'unknown') throw error;
};

function control({ write }: Controller, what: Control): Way {
  const once = what !== 'on' && what !== 'off';
  return {
    name: `Chassis Control ${what}`,
    send: () => write([chassis, 0x02, controls[what]], once).then(() => undefined),
  };
}

/** Does nothing if the machine is already in that state. Fails unless it gets there within `limitMs`. */
export async function switchPower(bmc: Controller, what: 'on' | 'off' | 'shutdown', limitMs: number): Promise<void> {
  const goal = what === 'on' ? 'on' : 'off';
  const check = async (): Promise<string | undefined> =>
    (await isOn(bmc.read)) === (goal === 'on')
      ? undefined
      : `the machine did not reach "power ${goal}" within ${limitMs / 1000} s`;
  // Many BMCs would refuse, and a soft power-off would press the power button.
  if ((await check()) === undefined) return;
  const way = control(bmc, what);
  const send: Way['send'] = () => way.send().catch(lostAnswer);
  // Just after one power change, a BMC may refuse the next as "not supported in present state".
  const later: Way = {
    name: `${way.name}, after a pause`,
    fits: (failures) => failures.some(({ reason }) => reason.includes('rsp=0xd5')),
    send: () => sleep(limitMs / 6, bmc.rules.signal).then(send),
  };
  await writeAndCheck(
    {
      what: what === 'shutdown' ? 'shut the machine down' : `power the machine ${goal}`,
      ways: [{ ...way, send }, later],
      check,
      once: what === 'shutdown',
      settleMs: limitMs / 3,
      limitMs,
    },
    bmc.rules,
  );
}

/** A restart or an NMI can't be read back, so one that may have arrived is not sent again. */
export async function controlOnce(bmc: Controller, what: 'restart' | 'nmi'): Promise<void> {
  const write = { what: what === 'nmi' ? 'send an NMI' : 'restart the machine', ways: [control(bmc, what)] };
  await writeAndCheck(write, bmc.rules);
}

export async function makerOf(send: Send): Promise<string | undefined> {
  const [low = 0, middle = 0, high = 0] = (await send([application, 0x01])).slice(6);
  return makers.get(low | (middle << 8) | ((high & 0x0f) << 16));
}

/** A BMC may restart before it answers. So check first that it is reachable, and then treat silence as success. */
export async function resetBmc({ read, write }: Controller, warm: boolean): Promise<void> {
  await read([application, 0x01]);
  await write([application, warm ? 0x03 : 0x02], true).catch(lostAnswer);
}
