// The steps of the `fake` interfaces. They touch no machine, but take the time that they are told to.

import { steadyNow } from '../../base/clock.ts';
import { isObject, type Json, type JsonObject } from '../../base/json.ts';
import { isSecretEntry } from '../../base/redact.ts';
import { done, type Outcome, type StepContext, type StepDefinition } from '../../interfaces/step.ts';
import { invalid } from '../../model/errors.ts';
import { drawDelayMs } from '../../model/settings/kinds.ts';
import { defineMemo } from '../kit/memo.ts';
import { joinNetwork } from './network.ts';
import { otherTenant } from './shared-machine.ts';

const memo = defineMemo<{ delay: number }>();

async function afterDeployDelay(context: StepContext): Promise<Outcome> {
  const delay = memo.read(context.operation).delay ?? drawDelayMs(context.settings['fake.deploy_delay']);
  const left = context.startedAt + delay - steadyNow();
  if (left <= 0) return done;
  context.record(memo.set('delay', delay));
  return { kind: 'wait', shows: 'running', ms: left, note: 'Taking the time set by fake.deploy_delay.' };
}

function namedEntries({ settings }: JsonObject, key: string): [string, JsonObject][] {
  const entries = Array.isArray(settings) ? settings : [null];
  return entries.map((entry) => {
    const name = isObject(entry) ? entry[key] : undefined;
    if (isObject(entry) && typeof name === 'string' && name.length <= 255) return [name, entry];
    throw invalid(`The argument "settings" must be a list of objects, each with a "${key}" of up to 255 characters.`);
  });
}

const fake = { offeredBy: ['fake'], afterCrash: 'rerun' } as const;
const nothing = async (): Promise<Outcome> => done;
const asText = (value: Json | undefined): Json =>
  typeof value === 'number' || typeof value === 'boolean' ? String(value) : (value ?? null);

export const fakeSteps: readonly StepDefinition[] = [
  { ...fake, id: 'deploy.deploy', summary: 'Pretends to deploy.', priority: { deploy: 100 }, run: afterDeployDelay },
  {
    id: 'core.fake_tear_down',
    summary: "Pretends to tear down, but ejects the tenant's media.",
    afterCrash: 'rerun',
    async run(context) {
      const outcome = await afterDeployDelay(context);
      if (outcome.kind === 'wait' || (await otherTenant(context))) return outcome;
      await context.driver.management.media?.ejectAll(context.signal);
      // A VIF that was attached to the active node is really bound.
      if (context.driver.network?.vifs) await joinNetwork(context, 'idle');
      return outcome;
    },
  },
  { id: 'core.fake_rescue', summary: 'Pretends to enter or leave rescue.', afterCrash: 'rerun', run: nothing },
  {
    ...fake,
    id: 'bios.apply_configuration',
    summary: 'Records BIOS settings.',
    priority: { clean: 0, service: 0 },
    args: {
      settings: { description: 'A list of {name, value}.', required: true, example: [{ name: 'Quiet', value: 'On' }] },
    },
    checkArgs: (args) => void namedEntries(args, 'name'),
    async run({ step, record }) {
      const wanted = [...new Map(namedEntries(step.args, 'name'))];
      record({
        kind: 'bios-settings',
        settings: wanted.map(([name, entry]) => ({
          name,
          value: isSecretEntry(entry, 'value') ? null : asText(entry.value),
          registry: {},
        })),
      });
      return done;
    },
  },
  {
    ...fake,
    id: 'bios.factory_reset',
    summary: 'Forgets the recorded BIOS settings.',
    priority: { clean: 0, service: 0 },
    async run({ record }) {
      record({ kind: 'bios-settings', settings: [] });
      return done;
    },
  },
  {
    ...fake,
    id: 'bios.cache_bios_settings',
    summary: 'Pretends to read BIOS settings.',
    priority: { clean: 0, service: 0 },
    run: nothing,
  },
  {
    ...fake,
    id: 'firmware.update',
    summary: 'Pretends to update firmware.',
    priority: { clean: 0, service: 0 },
    args: {
      settings: {
        description: 'A list of {component, url}.',
        required: true,
        example: [{ component: 'bmc', url: 'https://example.com/bmc.bin' }],
      },
    },
    run: nothing,
  },
];
