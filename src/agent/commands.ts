// Every command of the agent, except `command.cancel`, which the runner handles itself.

import { omit } from '../base/json.ts';
import { flagParam, textParam } from '../wire/params.ts';
import { invalidParams } from '../wire/refusal.ts';
import { contentsOf } from './disk/contents.ts';
import { installBootLoader } from './image/boot-loader.ts';
import { writtenImage } from './image/deployment.ts';
import { finishIscsiTarget, startIscsiTarget, stopIscsiTarget } from './image/iscsi.ts';
import { collectInventory } from './inventory.ts';
import type { Command } from './kit/context.ts';
import { archiveLogs } from './logs.ts';
import { executeStepCommand, listStepsCommand } from './steps/catalogue.ts';

const quick = (run: Command['run']): Command => ({ background: false, run });
const background = (run: Command['run']): Command => ({ background: true, run });

const shutDown = (how: 'power-off' | 'reboot'): Command =>
  background(async (_, { boot, host, signal }) => {
    await host.sync(signal);
    // Wait until the answer has been sent. Skip the shutdown if the power was cut meanwhile.
    setTimeout(() => boot.signal.aborted || host.shutDown(how), 50);
  });

export const commands: Readonly<Record<string, Command>> = {
  'system.identify': quick(async (params, context) => {
    const { host, signal } = context;
    const identity = await host.identify(signal);
    if (!flagParam(params, 'with_disks', false)) return identity;
    const withContents = flagParam(params, 'with_contents', false);
    const disks = (await host.disks(signal)).map(async (disk) => ({
      ...omit(disk, ['path']),
      holds: withContents ? await contentsOf(context, disk) : undefined,
    }));
    return { ...identity, disks: await Promise.all(disks) };
  }),
  'inventory.collect': quick((_, { boot, signal }) => collectInventory(boot, signal)),
  'log.collect_system_logs': quick(async (_, { boot, host, signal }) => ({
    system_logs: await archiveLogs({ journal: boot.logText(), ...(await host.logs(signal)) }),
  })),

  'clean.get_clean_steps': quick(listStepsCommand('clean')),
  'deploy.get_deploy_steps': quick(listStepsCommand('deploy')),
  'service.get_service_steps': quick(listStepsCommand('service')),
  'clean.execute_clean_step': background(executeStepCommand('clean')),
  'deploy.execute_deploy_step': background(executeStepCommand('deploy')),
  'service.execute_service_step': background(executeStepCommand('service')),

  'standby.get_partition_uuids': quick(async (_, { boot }) => writtenImage(boot).uuids),
  'image.install_bootloader': background(installBootLoader),
  'iscsi.start_iscsi_target': background(startIscsiTarget),
  'iscsi.finish_iscsi_target': background(finishIscsiTarget),
  'iscsi.stop_iscsi_target': quick(stopIscsiTarget),

  'standby.sync': quick((_, { host, signal }) => host.sync(signal)),
  'standby.power_off': shutDown('power-off'),
  'standby.run_image': shutDown('reboot'),

  'rescue.finalize_rescue': quick(async (params, { boot, host, signal }) => {
    const password = textParam(params, 'rescue_password');
    if (!/^[^\0\r\n]+$/.test(password)) throw invalidParams('"rescue_password" must be one line, and not empty.');
    await host.enableRescueLogin(password, flagParam(params, 'hashed', false), signal);
    // The machine now moves to its tenant's network, where the agent must accept no commands.
    boot.retire();
  }),
};
