// A site's own steps on the service, named `vendor.hook_NAME`. The hook is asked whether the work is done before and
// after it is told to do it, so the step ends only on what was read back, and can run again after a crash.

import { pick } from '../base/json.ts';
import { done, type StepDefinition, waitFor } from '../interfaces/step.ts';
import { stepId } from '../model/operation.ts';
import type { Settings } from '../model/settings/index.ts';
import { defineMemo } from './kit/memo.ts';

const prefix = 'vendor.hook_';
const memo = defineMemo<{ started: boolean; waitsSince: number }>();

export const isHookStep = (id: string): boolean => id.startsWith(prefix);

export const hookStep: StepDefinition = {
  id: prefix,
  summary: "A step of the site's step_hook.",
  priority: { clean: 0, deploy: 0, service: 0 },
  afterCrash: 'rerun',
  async run(context) {
    const { node, step, key, settings, signal } = context;
    const about = pick(node, ['uuid', 'name', 'owner', 'lessee', 'instance_uuid', 'properties', 'extra']);
    const short = stepId(step).slice(prefix.length);
    const request = { step: short, phase: step.phase, key, args: step.args, node: about };
    async function isDone(): Promise<boolean> {
      const answer = await context.callStepHook({ action: 'check', ...request }, signal);
      if (typeof answer.done === 'boolean') return answer.done;
      throw new Error('The step_hook must answer check with {"done": true} or {"done": false}.');
    }
    if (await isDone()) return done;
    if (!memo.read(context.operation).started) {
      await context.callStepHook({ action: 'run', ...request }, signal);
      await context.save(memo.set('started', true));
      if (await isDone()) return done;
    }
    const [waited, limit] = [await memo.secondsSince(context, 'waitsSince'), settings['step_hook.step_timeout']];
    if (waited > limit) throw new Error(`The step_hook did not finish within ${limit} s (step_hook.step_timeout).`);
    return waitFor(`Waiting for the step_hook to finish ${short}.`, Math.min(500 + waited * 250, 10_000));
  },
};

export const hookSteps = (settings: Settings): StepDefinition[] =>
  settings['step_hook.steps'].map((name) => ({ ...hookStep, id: `${prefix}${name}` }));
