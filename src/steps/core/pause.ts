import { steadyNow } from '../../base/clock.ts';
import { done, type StepDefinition, waitFor } from '../../interfaces/step.ts';
import { invalid } from '../../model/errors.ts';
import type { Attempt } from '../../model/operation.ts';
import { defineMemo } from '../kit/memo.ts';

type HoldMemo = { released: boolean };
const memo = defineMemo<HoldMemo>();

/** What `unhold` makes of the held step's attempt. */
export function releaseHold(attempt: Attempt): Attempt {
  return { ...attempt, note: null, memo: { ...attempt.memo, released: true } satisfies HoldMemo };
}

const onRequest = { clean: 0, deploy: 0, service: 0 };
const longestWait = 86_400;

export const pauseSteps: readonly StepDefinition[] = [
  {
    id: 'deploy.hold',
    summary: 'Stops until the verb `unhold`.',
    priority: onRequest,
    afterCrash: 'rerun',
    run: async ({ operation }) =>
      memo.read(operation).released
        ? done
        : { kind: 'wait', shows: 'held', ms: null, note: 'Held. Send `unhold` to go on, or `abort`.' },
  },
  {
    id: 'deploy.wait',
    summary: 'Waits for a number of seconds.',
    priority: onRequest,
    args: { seconds: { description: 'How long. Default: 0.' } },
    checkArgs({ seconds = 0 }) {
      if (typeof seconds === 'object' || !/^\d+(\.\d+)?$/.test(String(seconds)) || Number(seconds) > longestWait) {
        throw invalid(`The argument "seconds" of the step wait must be a number from 0 to ${longestWait}.`);
      }
    },
    afterCrash: 'rerun',
    async run({ step, startedAt }) {
      const seconds = Number(step.args.seconds ?? 0);
      const left = startedAt + seconds * 1000 - steadyNow();
      return left > 0 ? waitFor(`Waiting for ${seconds} s.`, left) : done;
    },
  },
];
