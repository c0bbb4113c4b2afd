// A certification is one step for each check, and ends with the step that puts the machine back.
//
// Guarantees:
// - A check that fails is a result. It never fails the operation, so the others still run.
// - A check is not interrupted by an abort, and remembers what it must undo before it changes anything.
// - Whatever could not be put back is named, and the node goes into maintenance.
import { steadyNow } from '../../base/clock.ts';
import { omit } from '../../base/json.ts';
import type { Exchange } from '../../base/recording.ts';
import { retry } from '../../base/retry.ts';
import { messageOf } from '../../base/text.ts';
import type { WriteReport } from '../../base/write-report.ts';
import { done, type StepContext, type StepDefinition } from '../../interfaces/step.ts';
import type { CheckOutcome } from '../../model/certification.ts';
import { Refusal } from '../../model/errors.ts';
import type { Node } from '../../model/node.ts';
import { type PlannedStep, plannedStep } from '../../model/operation.ts';
import { setOnNode } from '../core/changes.ts';
import { defineMemo } from '../kit/memo.ts';
import { bootChecks, firstLook, powerOffChecks, powerOnChecks, putBack, readingChecks } from './machine-checks.ts';
import { quickSettingChecks, restartingChecks } from './setting-checks.ts';
import { type Check, factsOf, Skipped, type Trial } from './trial.ts';

/** The readings come while the machine is on, since some BMCs see no devices otherwise. */
const checks: readonly Check[] = [
  firstLook,
  ...quickSettingChecks,
  ...bootChecks,
  ...powerOnChecks,
  ...readingChecks,
  ...powerOffChecks,
  ...restartingChecks,
  putBack,
];

const stepFor = ({ name }: Check): PlannedStep => plannedStep('clean', 'core.certify', { check: name });

export const certificationPlan = (): PlannedStep[] => checks.map(stepFor);
export const certificationCleanUp = (): PlannedStep[] => [stepFor(putBack)];

const memo = defineMemo<{ prepared: boolean; outcome: CheckOutcome }>();

/** About two minutes, as for other steps. */
const patience = { attempts: 15, firstMs: 500, longestMs: 10_000 };

/** Returns an error of the machine or its BMC. An error of the service is thrown, and the step runs again. */
async function attempt<T>(trial: Trial, attempts: number, work: () => Promise<T>): Promise<T | Error> {
  try {
    return await retry({ ...patience, attempts, signal: trial.signal }, work);
  } catch (error) {
    trial.signal.throwIfAborted();
    if (error instanceof Refusal && error.kind === 'unavailable') throw error;
    return error instanceof Error ? error : new Error(messageOf(error));
  }
}

function resultOf(found: unknown, last: WriteReport | undefined, check: Check): CheckOutcome['result'] {
  if (found instanceof Skipped) return 'skipped';
  if (found instanceof Error) return found instanceof Refusal && found.kind === 'unsupported' ? 'absent' : 'failed';
  // A check with `undo` reads its change back itself, so it counts as working.
  return last?.result === 'accepted' && !check.undo ? 'accepted' : 'works';
}

async function outcomeOf(check: Check, trial: Trial, writes: WriteReport[]): Promise<CheckOutcome> {
  let started: number | undefined;
  const found = await attempt(trial, check === putBack ? patience.attempts : 3, async () => {
    if (check !== firstLook && !factsOf(trial).before) throw new Skipped('The first check failed.');
    await memo.once(trial, 'prepared', async () => (await check.prepare?.(trial), true));
    started ??= steadyNow();
    return check.run(trial);
  });
  const result = resultOf(found, writes.at(-1), check);
  return {
    result,
    way: found instanceof Error ? null : (writes.findLast(({ way }) => way)?.way ?? null),
    seconds: started === undefined ? 0 : Math.round((steadyNow() - started) / 100) / 10,
    message: found instanceof Error ? found.message : (found ?? ''),
    failed_ways: writes.flatMap(({ failures }) => failures).slice(0, 20),
  };
}

/** Drops the node's wanted boot mode, so that setting a boot device does not also change the BMC's mode. */
function withoutBootMode(node: Node): Node {
  const instance_info = omit(node.instance_info, ['capabilities', 'deploy_boot_mode']);
  return { ...node, boot_mode: null, instance_info, properties: omit(node.properties, ['capabilities']) };
}

/** Uses the BMC's interfaces even where the node uses the agent's or none, because the BMC is what is tested. */
function withBmcInterfaces({ node, drivers }: StepContext): Node {
  return (['inspect', 'bios', 'raid', 'firmware'] as const).reduce((chosen, kind) => {
    const other = { ...chosen, [`${kind}_interface`]: node.power_interface };
    return drivers.validate(other, kind).result ? other : chosen;
  }, node);
}

function trialOf(context: StepContext, own: ReturnType<StepContext['driversApart']>, writes: WriteReport[]): Trial {
  const whole = withBmcInterfaces(context);
  const node = context.driver.management.setBootMode ? withoutBootMode(whole) : whole;
  const driver = { ...own.bind(node), network: context.driver.network };
  return { ...context, node, driver, tested: own.bind(node, (report) => writes.push(report)) };
}

async function runCheck(check: Check, trial: Trial, writes: WriteReport[]): Promise<void> {
  const { name } = check;
  await trial.save({ kind: 'activity', note: `Certifying: ${name}.` });
  const outcome = await memo.once(trial, 'outcome', () => outcomeOf(check, trial, writes));
  const undone = await attempt(trial, patience.attempts, async () => check.undo?.(trial));
  const lastFailure =
    check === putBack && outcome.result === 'failed' ? [`power and boot source: ${outcome.message}`] : [];
  const left = undone instanceof Error ? [`${name}: ${undone.message}`] : lastFailure;
  const facts = factsOf(trial);
  const certification = {
    ...facts,
    checks: [...facts.checks, { name, ...outcome }],
    not_put_back: [...facts.not_put_back, ...left],
  };
  trial.record({ kind: 'facts', facts: { certification } });
  if (check === putBack) trial.record({ kind: 'end-boot' });
  for (const each of left) {
    const reason = `A certification could not put back the ${name === putBack.name ? 'power and boot source' : name}.`;
    trial.record(setOnNode({ maintenance: true, maintenance_reason: trial.node.maintenance_reason ?? reason }), {
      kind: 'history',
      severity: 'ERROR',
      event: `A certification could not put back the ${each}`,
    });
  }
}

export const certifyStep: StepDefinition = {
  id: 'core.certify',
  summary: 'Tries one operation of the BMC, and puts back what it changed.',
  afterCrash: 'rerun',
  abortable: false,
  async run(context) {
    const check = checks.find(({ name }) => name === context.step.args.check);
    if (!check) throw new Error(`There is no check ${JSON.stringify(context.step.args.check)}.`);
    const [exchanges, writes]: [Exchange[], WriteReport[]] = [[], []];
    const { record } = factsOf(context);
    const own = context.driversApart((exchange) => record && exchanges.push(exchange));
    try {
      await runCheck(check, trialOf(context, own, writes), writes);
    } finally {
      await own.close();
    }
    if (record) context.record({ kind: 'recording', exchanges });
    return done;
  },
};
