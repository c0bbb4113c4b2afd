import { randomUUID } from 'node:crypto';
import { sleep, steadyNow } from '../../base/clock.ts';
import { isTrue } from '../../base/json.ts';
import { backoff } from '../../base/retry.ts';
import type { BootDevice, Power } from '../../interfaces/hardware.ts';
import { done, type StepContext, type StepDefinition } from '../../interfaces/step.ts';
import type { Node, PowerState } from '../../model/node.ts';
import { holdsTenant } from '../../model/tenancy.ts';
import { defineMemo } from '../kit/memo.ts';
import { grantVolumeBoot } from './boot-proof.ts';
import { confirmSource } from './boot-source.ts';
import { setOnNode } from './changes.ts';
import { connectForStart, leaveAgentNetwork } from './network.ts';
import { attachVolumes, detachAfterPowerOff } from './volumes.ts';

async function requestAndWait(
  context: StepContext,
  power: Power,
  state: PowerState,
  how: 'hard' | 'soft',
  seconds?: number,
): Promise<void> {
  const { settings, signal } = context;
  const setting = how === 'soft' ? 'conductor.soft_power_off_timeout' : 'conductor.power_state_change_timeout';
  const limit = seconds ?? settings[setting];
  await power.request(state, how, signal, limit * 1000);
  const deadline = steadyNow() + limit * 1000;
  for (let attempt = 0; (await power.read(signal)) !== state; attempt++) {
    if (steadyNow() > deadline) {
      throw new Error(
        `The machine did not reach "${state}" within ${limit} s. Look at its BMC's log, or raise ${setting}.`,
      );
    }
    await sleep(backoff(attempt, 100, 3000), signal);
  }
}

const isPoweredByParent = (child: Node): boolean =>
  child.parent_node !== null && !isTrue(child.driver_info.has_dedicated_power_supply);

/** A device inside a machine, such as a DPU, starts after the machine and stops before it. */
async function relativesToSwitchFirst({ node, records }: StepContext, state: PowerState): Promise<Node[]> {
  if (state === 'power off')
    return (await records.children()).filter((child) => isPoweredByParent(child) && !child.disable_power_off);
  const parent = isPoweredByParent(node) ? await records.parent() : undefined;
  return parent ? [parent] : [];
}

async function bringToState(
  context: StepContext,
  state: PowerState,
  how: 'hard' | 'soft',
  seconds?: number,
): Promise<void> {
  for (const relative of await relativesToSwitchFirst(context, state)) {
    const { power } = context.drivers.bind(relative);
    if ((await power.read(context.signal)) !== state) await requestAndWait(context, power, state, how, seconds);
    if (relative.power_state === state) continue;
    const steps = [{ phase: null, interface: 'core', step: 'note_power', args: { state }, priority: 0 }];
    context.record({ kind: 'start-on-child', operation: { uuid: randomUUID(), node_uuid: relative.uuid, steps } });
  }
  await requestAndWait(context, context.driver.power, state, how, seconds);
  context.record(setOnNode({ power_state: state }));
}

async function reset(context: StepContext): Promise<void> {
  const { power } = context.driver;
  if (!power.reset)
    throw new Error(
      'This node has disable_power_off set, but its power interface cannot restart it without switching it off.',
    );
  await power.reset(context.signal);
}

export interface Start {
  /** Decides the network that the ports join first. The firmware's `setup` needs none. */
  into?: 'agent' | 'setup';
  /** The boot source that was set for this start. It is confirmed last. */
  from?: BootDevice;
}

/** Resolves once the machine is in that state. With disable_power_off it stays on, and the next "power on" resets it. */
export async function switchPower(context: StepContext, state: PowerState, { into, from }: Start = {}): Promise<void> {
  const { node, operation } = context;
  if (state === 'power on') await (into === 'setup' ? leaveAgentNetwork(context) : connectForStart(context, into));
  if (state === 'power on' && !into) await grantVolumeBoot(context, operation.facts.reset_pending === true);
  if (from) await confirmSource(context, from);
  // Stored before the power goes, so that no later code assumes the agent is still running.
  if (state === 'power off' && (await context.records.boot())) await context.save({ kind: 'end-boot' });
  if (!node.disable_power_off) return bringToState(context, state, 'hard');
  if (state === 'power off') return context.save({ kind: 'facts', facts: { reset_pending: true } });
  if (operation.facts.reset_pending && (await context.driver.power.read(context.signal)) === 'power on')
    await reset(context);
  await bringToState(context, state, 'hard');
  context.record({ kind: 'facts', facts: { reset_pending: false } });
}

const memo = defineMemo<{ stopped: boolean }>();

/** Powers off, then on. When repeated after a crash, it doesn't power off a machine that is already starting again. */
export async function restart(context: StepContext): Promise<void> {
  if (!memo.read(context.operation).stopped) {
    await switchPower(context, 'power off');
    await context.save(memo.set('stopped', true));
  }
  await switchPower(context, 'power on');
}

const onRequest = { clean: 0, deploy: 0, service: 0 };

const thenDone =
  (work: (context: StepContext) => Promise<void>): StepDefinition['run'] =>
  async (context) => {
    await work(context);
    return done;
  };

export const powerSteps: readonly StepDefinition[] = [
  {
    id: 'power.power_on',
    summary: 'Switches the machine on.',
    priority: onRequest,
    afterCrash: 'rerun',
    run: thenDone((context) => switchPower(context, 'power on')),
  },
  {
    id: 'power.power_off',
    summary: 'Switches the machine off.',
    priority: onRequest,
    afterCrash: 'rerun',
    run: thenDone((context) => switchPower(context, 'power off')),
  },
  {
    id: 'power.reboot',
    summary: 'Switches the machine off and on.',
    priority: onRequest,
    afterCrash: 'rerun',
    run: thenDone(restart),
  },
  {
    id: 'core.set_power',
    summary: 'Brings the machine to a power state.',
    afterCrash: 'rerun',
    patience: 30,
    run: thenDone(async (context) => {
      const { state, how, timeout } = context.step.args as {
        state: PowerState;
        how: 'hard' | 'soft';
        timeout?: number;
      };
      // A reboot keeps its volumes, and waits for their service while the machine still runs.
      const endsOn = context.operation.steps.at(-1)?.args.state === 'power on';
      if (endsOn && holdsTenant(context.node)) await attachVolumes(context);
      if (state === 'power on') {
        await connectForStart(context);
        await grantVolumeBoot(context);
      }
      await bringToState(context, state, how, timeout);
      if (!endsOn && holdsTenant(context.node)) await detachAfterPowerOff(context);
    }),
  },
  {
    id: 'core.note_power',
    summary: 'Records the power state that its parent or child brought the machine to.',
    afterCrash: 'rerun',
    run: thenDone(async ({ step, record }) => record(setOnNode({ power_state: step.args.state as PowerState }))),
  },
  {
    id: 'core.reset',
    summary: 'Restarts a machine that must never be off.',
    afterCrash: 'fail',
    patience: 30,
    run: thenDone(async (context) => {
      await leaveAgentNetwork(context);
      await grantVolumeBoot(context, true);
      if ((await context.driver.power.read(context.signal)) === 'power on') await reset(context);
      await bringToState(context, 'power on', 'hard');
    }),
  },
];
