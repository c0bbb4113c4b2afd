import { expect, test } from 'vitest';
import type { WriteReport } from '../base/write-report.ts';
import { type Write, writeAndCheck } from './write.ts';

class Refused extends Error {}

/** What a way does each time that it is sent. The last entry repeats. */
type Conduct = ('works' | 'ignores' | 'refuses' | 'is lost' | 'task fails')[];

test.each<[string, Conduct[], Partial<Write>, sent: string, outcome: string]>([
  ['the first way works', [['works'], ['works']], {}, 'a', 'confirmed a'],
  ['a refusal leads to the next way', [['refuses'], ['works']], {}, 'ab', 'confirmed b'],
  ['so does an ignored request', [['ignores'], ['works']], {}, 'ab', 'confirmed b'],
  ['an ignored request is sent once more', [['ignores', 'works'], ['refuses']], {}, 'aba', 'confirmed a, sent twice'],
  [
    'nothing works',
    [['ignores'], ['refuses']],
    {},
    'aba',
    'failed: The BMC could not do it, in 3 tries. It accepted the request, but nothing changed. No.',
  ],
  ['a lost answer ends the write', [['is lost'], ['works']], {}, 'a', 'failed: Lost.'],
  ['so does a failed task', [['task fails'], ['works']], {}, 'a', 'failed: The task failed.'],
  [
    'a write with `once` is not repeated',
    [['ignores'], ['works']],
    { once: true },
    'a',
    'failed: The BMC could not do it. It accepted the request, but nothing changed.',
  ],
  ['a change that may show later is only accepted', [['ignores']], { mayShowLater: true }, 'aa', 'accepted a'],
  ['so is one that cannot be read', [['refuses'], ['ignores'], ['works']], { check: undefined }, 'ab', 'accepted b'],
])('%s', async (_what, conducts, options, expectedSent, outcome) => {
  let [sent, isDone] = ['', false];
  const ways = conducts.map((conduct, index) => ({
    name: 'abc'.charAt(index),
    async send() {
      sent += this.name;
      const now = conduct.length > 1 ? conduct.shift() : conduct[0];
      if (now === 'refuses') throw new Refused('No.');
      if (now === 'is lost') throw new Error('Lost.');
      isDone = now === 'works';
      return now === 'task fails' ? { task: () => Promise.reject(new Error('The task failed.')) } : undefined;
    },
  }));
  const reports: WriteReport[] = [];
  const ending = await writeAndCheck(
    { what: 'do it', ways, check: async () => (isDone ? undefined : 'nothing changed'), ...options },
    {
      signal: new AbortController().signal,
      isRefusal: (error) => error instanceof Refused,
      report: (each) => reports.push(each),
    },
  ).then(
    ({ result, way }) => `${result} ${way}`,
    (error: Error) => `failed: ${error.message}`,
  );
  expect([sent, ending]).toEqual([expectedSent, outcome]);
  expect(reports.map(({ result }) => result)).toEqual([/^\w+/.exec(outcome)![0]]);
});
