import { sleep } from '../../base/clock.ts';
import { known, unknown } from '../../base/reading.ts';
import { configuredHooks } from '../../inspection/hooks/index.ts';
import { readAgentReport } from '../../inspection/report.ts';
import type { BmcInventory } from '../../interfaces/hardware.ts';
import { done, type StepContext, type StepDefinition, type Wait } from '../../interfaces/step.ts';
import { unsupported } from '../../model/errors.ts';
import { type Node, nodeLabel } from '../../model/node.ts';
import { isStockAgent } from '../../model/operation.ts';
import { drawDelayMs } from '../../model/settings/kinds.ts';
import { readSeenDisks } from '../../wire/disk-reading.ts';
import { agentDisks, bmcStorage, noteSighting } from '../disks/look.ts';
import { discover, hasStartedMachine } from '../hardware/discovery.ts';
import { finish } from '../hardware/restart.ts';
import { defineMemo } from '../kit/memo.ts';
import { hooksArgument, phaseArgument, readHooks, readPhase, readStoring, storingArguments } from './arguments.ts';
import { reprocess, takeReport } from './processing.ts';

export { checkInspectionSettings } from './site-files.ts';

/** The inspect interfaces that ask the BMC. */
export const outOfBandInterfaces: readonly string[] = ['redfish', 'idrac-redfish', 'ipmitool'];

const memo = defineMemo<{ inspected: boolean }>();

function collect({ driver, node, signal }: StepContext): Promise<BmcInventory> {
  if (driver.inspect.collect) return driver.inspect.collect(signal);
  throw unsupported(`The inspect interface ${node.inspect_interface} cannot ask the BMC.`);
}

/** If the BMC never shows all devices, its report says so, and counts as incomplete. */
async function askBmc(context: StepContext): Promise<BmcInventory | Wait> {
  let last: BmcInventory = { inventory: {}, plugin_data: {}, warnings: [] };
  const answer = await discover(context, {
    what: 'its drives and NICs',
    async read() {
      last = await collect(context);
      return last.notYet ? unknown(last.notYet) : known(last);
    },
    isEmpty: ({ inventory }) =>
      hasStartedMachine(context) &&
      [inventory.disks, inventory.interfaces].some((list) => !Array.isArray(list) || list.length === 0),
    prefersSetup: true,
    isOptional: true,
  });
  if (answer.kind === 'unknown') return { ...last, warnings: [...last.warnings, answer.reason] };
  return answer.kind === 'wait' ? answer : last;
}

const inspect: StepDefinition = {
  id: 'inspect.inspect',
  summary: 'Reads the inventory from the BMC, runs hooks and rules, and stores it.',
  offeredBy: outOfBandInterfaces,
  priority: { verify: 0, clean: 0, deploy: 0, service: 0 },
  args: storingArguments,
  checkArgs: readStoring,
  afterCrash: 'rerun',
  patience: 20,
  // Only if the BMC shows nothing while the machine is off.
  restarts: true,
  async run(context) {
    if (!memo.read(context.operation).inspected) {
      // A scheduled refresh has no phase. It never starts a machine, and keeps the last inventory instead.
      const report = await (context.step.phase ? askBmc : collect)(context);
      if ('kind' in report) return report;
      if (!context.step.phase && report.notYet) return done;
      await noteSighting(context, { during: 'inspection', storage: await bmcStorage(context) });
      await takeReport(context, 'bmc', report);
      context.record(memo.set('inspected', true));
    }
    return finish(context);
  },
};

const inspectInBand: StepDefinition = {
  id: 'inspect.inspect_in_band',
  summary: 'Has the agent collect the inventory, runs hooks and rules, and stores it.',
  offeredBy: ['agent', ...outOfBandInterfaces],
  priority: { clean: 0 },
  args: storingArguments,
  checkArgs: readStoring,
  needsAgent: true,
  afterCrash: 'rerun',
  async run(context) {
    const boot = await context.records.boot();
    if (!boot) throw new Error('The agent is not running, so it cannot collect an inventory.');
    // Anyone could have sent an inventory that we didn't ask for, so use it only if the agent can't give another.
    const sent = boot.inspect || isStockAgent(boot) ? boot.inspection : null;
    if (!sent && isStockAgent(boot))
      throw new Error(
        'ironic-python-agent sends one inventory, as it starts, and none is here. Its kernel needs ipa-inspection-collectors=default.',
      );
    const body = sent ?? (await context.agentOf(boot).call('inventory.collect', {}, context.signal));
    const report = readAgentReport(body);
    const seen = (await agentDisks(context)) ?? readSeenDisks(report.inventory.disks);
    await noteSighting(context, { during: 'inspection', seen, storage: await bmcStorage(context) });
    await takeReport(context, 'agent', report);
    // Keep ironic-python-agent's inventory: it is that agent's only list of disks in this boot.
    if (!isStockAgent(boot)) context.record({ kind: 'update-boot', change: { inspection: null } });
    return done;
  },
};

const runHooks: StepDefinition = {
  id: 'inspect.run_hooks',
  summary: 'Runs the inspection hooks again on the stored data.',
  offline: true,
  offeredBy: ['agent', ...outOfBandInterfaces],
  priority: { clean: 0, service: 0 },
  args: hooksArgument,
  checkArgs: readHooks,
  afterCrash: 'rerun',
  async run(context) {
    const chosen = readHooks(context.step.args, context.node, context.settings);
    await reprocess(context, ({ source, incomplete }) => ({
      hooks: { chosen, source, incomplete, previous: undefined },
    }));
    return done;
  },
};

const applyRules: StepDefinition = {
  id: 'inspect.apply_rules',
  summary: 'Runs the inspection rules on the stored data.',
  offline: true,
  offeredBy: ['agent', 'fake', ...outOfBandInterfaces],
  priority: { clean: 0, service: 0 },
  args: phaseArgument,
  checkArgs: readPhase,
  afterCrash: 'rerun',
  async run(context) {
    await reprocess(context, () => ({ rulePhases: [readPhase(context.step.args)] }));
    return done;
  },
};

const discovered: StepDefinition = {
  id: 'inspect.discovered',
  summary: 'Runs hooks and rules on what a discovered machine sent.',
  afterCrash: 'rerun',
  async run(context) {
    const chosen = configuredHooks('agent', context.settings);
    await reprocess(context, () => ({
      hooks: { chosen, source: 'agent', incomplete: false, previous: undefined },
      rulePhases: ['main'],
    }));
    return done;
  },
};

const fake: StepDefinition = {
  id: 'inspect.fake',
  summary: 'Takes as long as fake.inspect_delay says, and finds nothing.',
  offeredBy: ['fake'],
  afterCrash: 'rerun',
  async run({ settings, signal }) {
    await sleep(drawDelayMs(settings['fake.inspect_delay']), signal);
    return done;
  },
};

export const inspectSteps: readonly StepDefinition[] = [inspect, inspectInBand, runHooks, applyRules, discovered, fake];

/** The steps of the verb `inspect`. */
export function inspectPlan(node: Node): string[] {
  const name = node.inspect_interface;
  if (outOfBandInterfaces.includes(name)) return [inspect.id];
  if (name === 'agent') return [inspectInBand.id];
  if (name === 'fake') return [fake.id];
  throw unsupported(
    `Driver ${node.driver} does not support inspect (disabled or not implemented). Node ${nodeLabel(node)} has the inspect_interface ${name}; set it to agent or redfish.`,
  );
}
