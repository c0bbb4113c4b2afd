// Takes one machine from racked to running, through the public API alone.
import { readFileSync } from 'node:fs';
import { sleep } from '../../base/clock.ts';
import { isObject, type JsonObject } from '../../base/json.ts';
import { messageOf } from '../../base/text.ts';
import type { LabMachine } from '../index.ts';
import { readJournal } from '../kit/journal.ts';
import type { NodeView, Operator } from '../operator.ts';
import { serialLogOf } from '../qemu/index.ts';
import type { Status } from './board.ts';

export interface ProvisionJob {
  api: Operator;
  machine: LabMachine;
  /** Where the web page draws it. */
  place: { rack: string; unit: number };
  instanceInfo: JsonObject;
  /** True for the built-in image of virtual machines, which prints its host name once it runs. */
  greets: boolean;
  show: (status: Status) => void;
  signal: AbortSignal;
}

const longestBootMs = 10 * 60_000;
// Waiting states are shown as their running state, or the display would flicker at every step.
const phases: Record<string, string> = {
  'inspect wait': 'inspecting',
  'clean wait': 'cleaning',
  'wait call-back': 'deploying',
};

/** Returns why it failed, or undefined once the machine has booted its image. */
export async function provision({
  api,
  machine,
  place,
  instanceInfo,
  greets,
  show,
  signal,
}: ProvisionJob): Promise<string | undefined> {
  let state = 'racked';
  function look(node: NodeView): void {
    state = phases[node.provision_state] ?? node.provision_state;
    show({ state, detail: describe(node, machine) });
  }
  try {
    const uuid = await api.enroll(machine, { resource_class: 'demo', extra: place });
    for (const verb of ['manage', 'inspect', 'provide'] as const) await api.drive(uuid, verb, {}, look);
    await api.set(uuid, 'instance_info', instanceInfo);
    await api.drive(uuid, 'active', { configdrive: { meta_data: { hostname: machine.node.name } } }, look);
    show({ state, detail: 'starting from its disk' });
    await bootsFromDisk(machine, greets, signal);
    show({ state, detail: 'booted its image', outcome: 'done' });
    return undefined;
  } catch (error) {
    show({ state, detail: 'failed', outcome: 'failed' });
    return messageOf(error);
  }
}

function describe(node: NodeView, machine: LabMachine): string {
  const step = [node.deploy_step, node.clean_step].filter(isObject).find((each) => each.step)?.step;
  const last = readJournal(machine.journal).at(-1);
  if (last?.event === 'power-on') return 'booting';
  if (typeof step === 'string') return step.replaceAll('_', ' ');
  return last?.event === 'boot' && last.into === 'agent' ? 'running the agent' : '';
}

async function bootsFromDisk(machine: LabMachine, greets: boolean, signal: AbortSignal): Promise<void> {
  const hasGreeted = (): boolean =>
    readFileSync(serialLogOf(machine.hardware), 'latin1').includes(`wrought-tenant: hostname=${machine.node.name}`);
  for (const deadline = Date.now() + longestBootMs; Date.now() < deadline; await sleep(100, signal)) {
    const last = readJournal(machine.journal).at(-1);
    if (last?.event === 'boot' && last.into === 'disk' && (!greets || hasGreeted())) return;
    if (last?.event === 'boot-failed') throw new Error(`The image was written, but does not boot. ${last.reason}`);
  }
  throw new Error(`The image was written, but did not boot within ${longestBootMs / 60_000} minutes.`);
}
