import type { JsonObject } from '../../base/json.ts';
import { redactText } from '../../base/redact.ts';
import { TransientError } from '../../base/retry.ts';
import type { BiosAttribute, BmcJob } from '../../interfaces/firmware.ts';
import { done, type Effect, type Outcome, type StepContext, type StepDefinition } from '../../interfaces/step.ts';
import { defineMemo } from '../kit/memo.ts';
import { askedSettings, checkedSettings, isSecretSetting, isWriteOnly, sameValue } from './bios-values.ts';
import { requireAnswer } from './discovery.ts';
import { driverPart, hasEnded, jobState, lookAgain, onRequest, outOfBand } from './jobs.ts';
import { finish, prepareRestart, restartOnce, selfTestIsOver } from './restart.ts';

type Staged = { job: BmcJob; readable: string[] };

const memo = defineMemo<{ staged: Staged | null; applied: boolean }>();
/** A factory reset stages only a job. */
const resetMemo = defineMemo<{ staged: BmcJob }>();

export const biosEffect = (attributes: BiosAttribute[]): Effect => ({
  kind: 'bios-settings',
  settings: attributes.map((each) => ({
    ...each,
    value: isSecretSetting(each) || typeof each.value === 'object' ? null : String(each.value),
  })),
});

async function cache(context: StepContext): Promise<true> {
  const reading = await driverPart(context, 'bios').read(context.signal);
  if (reading.kind === 'unknown') throw new TransientError(reading.reason);
  await context.save(biosEffect(reading.value));
  return true;
}

const askSettings = (context: StepContext) =>
  requireAnswer(context, {
    what: 'the BIOS settings',
    read: () => driverPart(context, 'bios').read(context.signal),
    isEmpty: ({ length }) => length === 0,
  });

function notePlainSettings({ step, operation }: StepContext, attributes: BiosAttribute[]): Effect {
  const asked = askedSettings(step.args);
  const names = attributes.filter((each) => asked.has(each.name) && !isSecretSetting(each)).map(({ name }) => name);
  return {
    kind: 'facts',
    facts: { plain_settings: [...new Set([...(operation.facts.plain_settings ?? []), ...names])] },
  };
}

/** Returns null if there is nothing to change. Only names are remembered, since a value may be a password. */
async function stage(context: StepContext, attributes: BiosAttribute[]): Promise<Staged | null> {
  const { step, signal } = context;
  const bios = driverPart(context, 'bios');
  await context.save(biosEffect(attributes), notePlainSettings(context, attributes));
  const wanted = checkedSettings(askedSettings(step.args), attributes);
  const pending = await bios.readPending(signal);
  const isPending = (name: string): boolean => sameValue(pending.get(name), wanted[name]);
  const changing = attributes.filter(
    (each) =>
      Object.hasOwn(wanted, each.name) &&
      (isWriteOnly(each) ||
        !sameValue(each.value, wanted[each.name]) ||
        ((pending.get(each.name) ?? null) !== null && !isPending(each.name))),
  );
  if (changing.length === 0) return null;
  const names = changing.map(({ name }) => name);
  const readable = changing.filter((each) => !isWriteOnly(each)).map(({ name }) => name);
  const values: JsonObject = Object.fromEntries(names.map((name) => [name, wanted[name]]));
  const secrets = names.filter((name) => !readable.includes(name));
  await prepareRestart(context, 'bios');
  const job = await bios.stage(values, secrets, signal).catch(async (error: unknown) => {
    // Dell refuses a second change while one is pending, and that one may be ours, from an earlier try.
    const now = await bios.readPending(signal);
    if (names.every((name) => sameValue(now.get(name), wanted[name]))) return null;
    throw error;
  });
  return { job, readable };
}

const applying = 'apply the BIOS settings';

/** Restarts the machine unless the job has failed, then waits until the job ends. */
async function restartFor(context: StepContext, job: BmcJob): Promise<Outcome> {
  const state = await jobState(context, job, applying);
  await restartOnce(context, 'bios');
  return hasEnded(state) ? done : lookAgain(context, 'The machine is restarting to apply the BIOS settings.');
}

async function readBack(context: StepContext, names: string[]): Promise<Outcome> {
  const asked = names.length > 0 ? askedSettings(context.step.args) : undefined;
  const values = await driverPart(context, 'bios').readValues(context.signal);
  const fits = (name: string): boolean =>
    sameValue(values.get(name), asked?.get(name)) ||
    (typeof values.get(name) !== 'string' &&
      JSON.stringify(values.get(name)) === String(asked?.get(name)).toLowerCase());
  const missing = names.filter((name) => !fits(name));
  if (names.length > 0 && missing.length === 0) return done;
  if (!(await selfTestIsOver(context, 'bios', missing.length > 0)))
    return lookAgain(context, 'Waiting for the BIOS to take its settings.');
  if (missing.length === 0) return done;
  await cache(context);
  const remarks = await driverPart(context, 'bios').readRemarks(context.signal);
  throw new Error(
    `After a restart, these BIOS settings do not have the values that were asked for: ${missing.join(', ')}. ` +
      (remarks && `The BMC says: ${remarks} `) +
      "They may depend on other settings. Look at the node's /bios, and at the BMC's log.",
  );
}

async function complete(context: StepContext, job: BmcJob, names: string[]): Promise<Outcome> {
  if (!memo.read(context.operation).applied) {
    const restarted = await restartFor(context, job);
    const outcome = restarted.kind === 'wait' ? restarted : await readBack(context, names);
    if (outcome.kind === 'wait') return outcome;
    await memo.once(context, 'applied', () => cache(context));
  }
  return finish(context);
}

async function applySettings(context: StepContext): Promise<Outcome> {
  let { staged } = memo.read(context.operation);
  if (staged === undefined) {
    const attributes = await askSettings(context);
    if (attributes.kind === 'wait') return attributes;
    staged = await memo.once(context, 'staged', () => stage(context, attributes.value));
  }
  return staged ? complete(context, staged.job, staged.readable) : finish(context);
}

/** A BMC may quote a password in its refusal. Every value counts as one, unless the BMC shows that setting's value. */
async function hideSecrets({ step, records }: StepContext, error: unknown): Promise<never> {
  if (!(error instanceof Error)) throw error;
  const shown = new Set((await records.biosSettings()).flatMap(({ name, value }) => (value === null ? [] : name)));
  const secrets = [...askedSettings(step.args)].flatMap(([name, value]) => (shown.has(name) ? [] : String(value)));
  const message = redactText(error.message, secrets);
  throw message === error.message ? error : new (error instanceof TransientError ? TransientError : Error)(message);
}

export const biosSteps: readonly StepDefinition[] = [
  {
    ...outOfBand,
    id: 'bios.apply_configuration',
    summary: 'Checks BIOS settings against the registry, applies them in one restart, and reads them back.',
    priority: onRequest,
    args: {
      settings: {
        description: 'A list of {name, value}.',
        required: true,
        example: [{ name: 'ProcTurboMode', value: 'Disabled' }],
      },
    },
    checkArgs: (args) => void askedSettings(args),
    restarts: true,
    abortable: false,
    run: (context) => applySettings(context).catch((error: unknown) => hideSecrets(context, error)),
  },
  {
    ...outOfBand,
    id: 'bios.factory_reset',
    summary: "Returns the BIOS settings to the maker's defaults, in one restart.",
    priority: onRequest,
    restarts: true,
    abortable: false,
    async run(context) {
      const job = await resetMemo.once(context, 'staged', async () => {
        await prepareRestart(context, 'bios');
        return driverPart(context, 'bios').stageDefaults(context.signal);
      });
      return complete(context, job, []);
    },
  },
  {
    ...outOfBand,
    id: 'bios.cache_bios_settings',
    summary: 'Reads the BIOS settings anew.',
    priority: onRequest,
    patience: 120,
    restarts: true,
    async run(context) {
      if (!memo.read(context.operation).applied) {
        const attributes = await askSettings(context);
        if (attributes.kind === 'wait') return attributes;
        await context.save(biosEffect(attributes.value), memo.set('applied', true));
      }
      return finish(context);
    },
  },
];
