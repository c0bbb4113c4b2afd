// Boot mode and secure boot, which some BMCs change only as the machine starts.

import { done, type StepContext, type StepDefinition } from '../../interfaces/step.ts';
import type { BootMode } from '../../model/node.ts';
import { defineMemo } from '../kit/memo.ts';
import { awaitShown } from './await-shown.ts';
import { setOnNode } from './changes.ts';
import { restart, switchPower } from './power.ts';
import { refuseSharedMachine } from './shared-machine.ts';

const memo = defineMemo<{ restarting: boolean; override: { device: string; persistent: boolean } | null }>();

/** Starts a machine that is off into its firmware's setup, where no system runs, and leaves it as it was. */
async function whileInSetup(context: StepContext, what: string, work: () => Promise<void>): Promise<void> {
  const { driver, signal } = context;
  const { management } = driver;
  if (!(await management.supportedBootDevices(signal)).includes('bios')) {
    throw new Error(
      `The BMC took the new ${what}, but does not show it. It may do so after a start: power the machine on, and ask again.`,
    );
  }
  await refuseSharedMachine(context);
  const before = await memo.once(context, 'override', () => management.readBootDevice(signal));
  try {
    if ((await driver.power.read(signal)) !== 'power on') {
      const from = await management.setBootDevice({ device: 'bios', persistent: true }, signal);
      await switchPower(context, 'power on', { from });
    }
    await work();
  } finally {
    await switchPower(context, 'power off');
    await (before ? management.setBootDevice(before, signal) : management.clearBootDevice?.(signal));
  }
}

/** Starts or restarts a machine whose BMC doesn't show `wanted` yet, since it may also have ignored the change. */
async function takeEffect<T>(
  context: StepContext,
  what: string,
  wanted: T,
  read: () => Promise<T | null> | undefined,
): Promise<void> {
  const { driver, operation, signal } = context;
  const shown = await read();
  if (shown === null) throw new Error(`This node's BMC has no ${what} to set.`);
  const { restarting, override } = memo.read(operation);
  if (!restarting && override === undefined && shown === wanted) return;
  if (override !== undefined || (!restarting && (await driver.power.read(signal)) === 'power off'))
    return whileInSetup(context, what, () => awaitShown(context, what, wanted, read));
  await context.save(memo.set('restarting', true));
  await restart(context);
  await awaitShown(context, what, wanted, read);
}

export const bootSettingSteps: readonly StepDefinition[] = [
  {
    id: 'core.set_boot_mode',
    summary: 'Sets the boot mode.',
    afterCrash: 'rerun',
    patience: 30,
    async run(context) {
      const { management } = context.driver;
      const mode = context.step.args.mode as BootMode;
      if (!management.setBootMode) throw new Error("This node's management interface cannot set the boot mode.");
      await management.setBootMode(mode, context.signal);
      await takeEffect(context, 'boot mode', mode, () => management.readBootMode?.(context.signal));
      context.record(setOnNode({ boot_mode: mode }));
      return done;
    },
  },
  {
    id: 'core.set_secure_boot',
    summary: 'Turns Secure Boot on or off.',
    afterCrash: 'rerun',
    patience: 30,
    async run(context) {
      const { management } = context.driver;
      const enabled = context.step.args.enabled === true;
      if (!management.setSecureBoot) throw new Error("This node's management interface cannot set Secure Boot.");
      await management.setSecureBoot(enabled, context.signal);
      await takeEffect(context, 'secure boot state', enabled, () => management.readSecureBoot?.(context.signal));
      context.record(setOnNode({ secure_boot: enabled }));
      return done;
    },
  },
];
