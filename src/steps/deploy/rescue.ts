// Rescue boots the agent's ramdisk and hands it to the tenant. Adoption takes over a running host, and only looks.

import { omit } from '../../base/json.ts';
import {
  diskInstanceOf,
  expectsVolume,
  layoutRecord,
  validateInstance,
  writesImage,
} from '../../interfaces/instance.ts';
import { done, type StepDefinition } from '../../interfaces/step.ts';
import { runningBootKind } from '../../interfaces/tenant-boot.ts';
import { bootsFromNetwork } from '../../model/network-boot.ts';
import { runningAgent } from '../core/agent-command.ts';
import { setInternal, setOnNode } from '../core/changes.ts';
import { joinNetwork } from '../core/network.ts';
import { switchPower } from '../core/power.ts';
import { recordBootKind, requireTenantBoot } from '../core/start-instance.ts';

/** bcrypt reads no more. */
const longestPassword = 72;

const checkPassword: StepDefinition = {
  id: 'rescue.check_password',
  summary: "Checks the rescue password, before the tenant's system is stopped.",
  afterCrash: 'rerun',
  async run({ node }) {
    const password = node.instance_info.rescue_password;
    if (
      typeof password !== 'string' ||
      !password.trim() ||
      /\p{Cc}/u.test(password) ||
      Buffer.byteLength(password) > longestPassword
    )
      throw new Error(`The rescue_password must be one line of 1 to ${longestPassword} bytes.`);
    return done;
  },
};

const handOver: StepDefinition = {
  id: 'rescue.hand_over',
  summary: 'Lets the user `rescue` sign in to the ramdisk. The agent takes no command afterwards.',
  needsAgent: true,
  afterCrash: 'rerun',
  async run(context) {
    const { node, operation, signal } = context;
    if (operation.attempt.crashes > 0) {
      // An agent that got the command answers no more, so there is no telling whether it did. Start afresh.
      await switchPower(context, 'power off');
      return {
        kind: 'done',
        replan: (remaining) => [...operation.steps.slice(operation.cursor - 1, operation.cursor + 1), ...remaining],
      };
    }
    const { hash } = await import('bcryptjs');
    const rescue_password = await hash(node.instance_info.rescue_password as string, 8);
    await (await runningAgent(context)).call('rescue.finalize_rescue', { rescue_password, hashed: true }, signal);
    context.record(
      { kind: 'end-boot' },
      { kind: 'node', change: ({ instance_info }) => ({ instance_info: omit(instance_info, ['rescue_password']) }) },
    );
    return done;
  },
};

const eject: StepDefinition = {
  id: 'rescue.eject',
  summary: "Moves the running ramdisk to its tenant's network, and takes away the medium, which it needs no more.",
  afterCrash: 'rerun',
  async run(context) {
    await joinNetwork(context, 'tenant');
    await context.driver.boot.cleanUp(context.signal);
    return done;
  },
};

const leave: StepDefinition = {
  id: 'rescue.leave',
  summary: 'Switches the rescue system off.',
  afterCrash: 'rerun',
  async run(context) {
    await switchPower(context, 'power off');
    // Tells the next step that the tenant's system is not the one that last booted.
    context.record({ kind: 'facts', facts: { booted: true } });
    return done;
  },
};

const takeOver: StepDefinition = {
  id: 'deploy.take_over',
  summary: 'Records what is known of a running host. It sends the BMC no command.',
  afterCrash: 'rerun',
  async run(context) {
    const { node, settings, driver, signal, record } = context;
    // A machine with any other boot interface has its own way to boot, and is never given a script.
    const kind = bootsFromNetwork(node) ? runningBootKind(node, await context.records.volumes()) : 'disk';
    await requireTenantBoot(context, kind);
    record(recordBootKind(node, kind));
    // Where the BMC has no boot device set, the driver names this one before each start.
    if (kind !== 'disk') record(setInternal({ redfish_boot_device: await driver.boot.networkDevice?.(signal) }));
    const power = await driver.power.read(signal);
    if (power !== 'unknown') record(setOnNode({ power_state: power }));
    // An adopted host needs no image. One that is named tells a later rebuild what it must keep.
    if (writesImage(node) && !expectsVolume(node) && validateInstance(node, settings).length === 0) {
      record(setInternal(layoutRecord(diskInstanceOf(node, settings))));
    }
    return done;
  },
};

export const rescueSteps: readonly StepDefinition[] = [checkPassword, handOver, eject, leave, takeOver];

export const rescuePlan: readonly string[] = [checkPassword.id, handOver.id, eject.id];
export const unrescuePlan: readonly string[] = [leave.id, 'core.resume_instance'];
export const adoptPlan: readonly string[] = [takeOver.id];
