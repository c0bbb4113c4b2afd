// A BMC that misbehaves at random, on top of its quirks. One seed always gives the same habits.
import { hash } from 'node:crypto';
import { type BmcReply, type BmcRequest, hangUp, noContent, problem } from '../../src/lab/bmc/exchange.ts';
import type { BmcFaults, BmcState } from '../../src/lab/bmc/state.ts';
import { beginTask, completeTask } from '../../src/lab/bmc/tasks.ts';

export function dice(seed: string) {
  let count = 0;
  const next = () => hash('sha256', `${seed} ${count++}`, 'buffer').readUInt32BE() / 2 ** 32;
  const pick = <T>(all: readonly T[]): T => all[Math.floor(next() * all.length)]!;
  return { pick, chance: (share: number) => next() < share };
}

export const mishaps = [
  'ignored',
  'shown late',
  'late task',
  'idle task',
  'failed task',
  'lost request',
  'lost answer',
  'error after the change',
  'busy',
] as const;
export type Mishap = (typeof mishaps)[number];

const failure = problem(500, 'InternalError', 'The request failed.');

/** `share` of the writes meet one of `chosen`. Late writes keep their order, as in a BMC's queue. */
export function misbehaving(state: BmcState, seed: string, chosen: readonly Mishap[], share: number) {
  const [writes, reads] = [dice(`${seed} writes`), dice(`${seed} reads`)];
  const met: string[] = [];
  let late: { reads: number; apply: () => Promise<unknown> } | undefined;
  async function catchUp() {
    const due = late;
    late = undefined;
    await due?.apply();
  }

  async function write(mishap: Mishap, apply: () => Promise<BmcReply>): Promise<BmcReply> {
    if (mishap === 'ignored') return noContent;
    if (mishap === 'lost request') return hangUp;
    if (mishap === 'lost answer') return apply().then(() => hangUp);
    if (mishap === 'error after the change') return apply().then(() => failure);
    if (mishap === 'busy') return problem(503, 'ServiceTemporarilyUnavailable', 'The BMC is busy.');
    const { task, accepted } = mishap === 'shown late' ? { task: undefined, accepted: noContent } : beginTask(state);
    late = {
      reads: writes.pick([1, 2, 3]),
      async apply() {
        const reply = mishap === 'failed task' ? failure : mishap === 'idle task' ? noContent : await apply();
        if (task && reply.status < 300) completeTask(task);
        else if (task) Object.assign(task, { state: 'Exception', message: 'The backplane does not answer.' });
      },
    };
    return accepted;
  }

  const intercept: BmcFaults['intercept'] = async (request: BmcRequest, pass) => {
    if (/Sessions|Logins/.test(request.path)) return pass(request);
    if (request.method === 'GET') {
      if (late && late.reads-- === 0) await catchUp();
      return chosen.includes('lost answer') && reads.chance(share / 10) ? hangUp : pass(request);
    }
    await catchUp();
    const mishap = writes.chance(share) ? writes.pick(chosen) : undefined;
    met.push(`${request.method} ${request.path.split('/').at(-1)} ${JSON.stringify(request.body)} ${mishap ?? ''}`);
    return mishap ? write(mishap, () => pass(request)) : pass(request);
  };
  return { intercept, catchUp, met };
}
