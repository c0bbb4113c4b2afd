import { withDeadline } from '../../base/clock.ts';
import { isObject } from '../../base/json.ts';
import { messageOf } from '../../base/text.ts';
import { done, type StepContext, type StepDefinition } from '../../interfaces/step.ts';
import { Refusal } from '../../model/errors.ts';
import { runningBootKind, wantedBootKind } from '../../model/instance/tenant-boot.ts';
import { agentBasedDeploys } from '../kit/agent-based.ts';
import { defineMemo } from '../kit/memo.ts';
import { runningAgent } from './agent-command.ts';
import { askAgent, usesFastTrack } from './boot-agent.ts';
import { clearBoot } from './boot-files.ts';
import { noteBooted, warning } from './changes.ts';
import { awaitLateBoot, stopLateBoot } from './late-boot.ts';
import { isOnPhaseNetwork, leaveAgentNetwork } from './network.ts';
import { switchPower } from './power.ts';
import { otherTenant } from './shared-machine.ts';
import { deployedNode, startInstance } from './start-instance.ts';
import { runsStockAgent } from './stock-agent.ts';

const memo = defineMemo<{ stopped: boolean }>();

/** Runs optional work with a deadline. A failure becomes a warning. */
async function tryOrWarn(
  context: StepContext,
  what: string,
  seconds: number,
  work: (context: StepContext) => Promise<unknown>,
): Promise<void> {
  const late = (): Error => new Error(`no answer within ${seconds} s`);
  try {
    await withDeadline(seconds * 1000, context.signal, late, (signal) => work({ ...context, signal }));
  } catch (error) {
    context.signal.throwIfAborted();
    // The database was unreachable, so the work was never tried. The step runs again when the database is back.
    if (error instanceof Refusal && error.kind === 'unavailable') throw error;
    context.record(warning(`Could not ${what}: ${messageOf(error)}`));
  }
}

async function collectLogs(context: StepContext): Promise<void> {
  const result = await (await runningAgent(context)).call('log.collect_system_logs', {}, context.signal);
  if (isObject(result) && typeof result.system_logs === 'string')
    context.record({ kind: 'agent-log', archive: result.system_logs });
}

/** Off before the eject: some BMCs refuse to eject a medium that is in use. */
async function powerOffAndEject(context: StepContext): Promise<void> {
  await switchPower(context, 'power off');
  await clearBoot(context);
  await leaveAgentNetwork(context);
}

async function stopAgent(context: StepContext): Promise<void> {
  if ((await context.records.boot())?.callback_url) {
    if (context.settings['agent.deploy_logs_collect'] === 'always')
      await tryOrWarn(context, "fetch the agent's logs", 60, collectLogs);
    // This must succeed: the power goes off next, and unflushed writes would be lost.
    await (await runningAgent(context)).call('standby.sync', {}, context.signal);
  }
  await powerOffAndEject(context);
}

/** A machine that stays on without its agent may have fallen back to the tenant's disk. */
async function leaveUnlessAgentAnswers(context: StepContext): Promise<void> {
  const boot = await context.records.boot();
  if (!boot?.callback_url || !(await askAgent(context, boot))) await leaveAgentNetwork(context);
}

/** Whether this servicing, or an unfinished one before it, has stopped the tenant's system. */
async function tenantIsDisplaced({ operation, records, driver, signal }: StepContext): Promise<boolean> {
  if (operation.facts.booted || operation.facts.displaced || (await records.boot())) return true;
  // Servicing may have failed just after the power-off. An unreadable BMC must not block the abort.
  return operation.verb === 'abort' && (await driver.power.read(signal).catch(() => null)) === 'power off';
}

export const agentEndSteps: readonly StepDefinition[] = [
  {
    id: 'core.stop_agent',
    summary: 'Switches the machine off and takes its medium away, unless fast track keeps the agent for later.',
    afterCrash: 'rerun',
    async run(context) {
      // A deploy that erases first continues on another network, so it can't keep this agent.
      const isLast = context.operation.goal !== 'active';
      // Nor is it kept on a port in Neutron that later work could not use.
      const mayStay = isLast && (!context.driver.network?.vifs || isOnPhaseNetwork(context));
      const keep =
        mayStay && usesFastTrack(context.node, context.settings) && (await context.records.boot())?.callback_url;
      // The medium's URL expires with the operation, and a running ramdisk no longer needs it.
      if (keep) await tryOrWarn(context, 'eject the boot medium', 60, clearBoot);
      else await stopAgent(context);
      return done;
    },
  },
  {
    id: 'deploy.tear_down_agent',
    summary: "Flushes the disks, switches the machine off and takes the agent's medium away.",
    offeredBy: agentBasedDeploys,
    priority: { deploy: 40 },
    afterCrash: 'rerun',
    async run(context) {
      await stopAgent(context);
      return done;
    },
  },
  {
    id: 'deploy.boot_instance',
    summary: 'Starts the deployed system: from the disk, the network or its volume.',
    offeredBy: agentBasedDeploys,
    priority: { deploy: 20 },
    afterCrash: 'rerun',
    async run(context) {
      await startInstance(context, wantedBootKind(deployedNode(context)));
      return done;
    },
  },
  {
    id: 'core.resume_instance',
    summary: "Gives the machine back to its tenant's system, if servicing booted the agent.",
    afterCrash: 'rerun',
    async run(context) {
      const { operation } = context;
      if (!memo.read(operation).stopped) {
        if (!(await tenantIsDisplaced(context))) return done;
        await context.save(noteBooted());
        // After a failure the agent may be dead, so an abort doesn't wait for it to flush the disks.
        await (operation.verb === 'abort' ? powerOffAndEject : stopAgent)(context);
        await context.save(memo.set('stopped', true));
      }
      // A tenant that runs from its CD has no disk to go back to.
      if (context.node.deploy_interface === 'ramdisk') {
        return {
          kind: 'done',
          replan: (rest) => [{ ...context.step, interface: 'deploy', step: 'boot_ramdisk' }, ...rest],
        };
      }
      await startInstance(context, runningBootKind(context.node, await context.records.volumes()));
      return done;
    },
  },
  {
    id: 'core.clean_up',
    summary: 'After a failure: stops what the agent is doing, keeps its logs, and switches the machine off.',
    afterCrash: 'rerun',
    async run(context) {
      const { step, settings } = context;
      const selfTest = await awaitLateBoot(context);
      if (selfTest) return selfTest;
      if ((await context.records.boot())?.callback_url) {
        if (!(await runsStockAgent(context)))
          await tryOrWarn(context, "stop the agent's command", 10, async ({ signal }) =>
            (await runningAgent(context)).call('command.cancel', { key: step.args.failed_key }, signal),
          );
        if (settings['agent.deploy_logs_collect'] !== 'never')
          await tryOrWarn(context, "fetch the agent's logs", 20, collectLogs);
      }
      if (step.args.power_off) {
        await tryOrWarn(
          context,
          'switch the machine off, eject its medium and take it off the network',
          120,
          async (bounded) => {
            await stopLateBoot(bounded).finally(() => context.save({ kind: 'end-boot' }));
            if (!(await otherTenant(bounded))) await powerOffAndEject(bounded);
          },
        );
      } else if (context.driver.network)
        await tryOrWarn(context, "take the machine off the agent's network", 120, leaveUnlessAgentAnswers);
      return done;
    },
  },
];
