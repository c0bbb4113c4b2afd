import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { clockForTest } from '../../test/support/clock.ts';
import { onBothDatabases } from '../../test/support/databases.ts';
import { folderForTest } from '../../test/support/service.ts';
import { steadyNow } from '../base/clock.ts';
import { silentLogger } from '../base/log.ts';
import type { HeldJob, JobHandler } from '../store/job-handler.ts';
import { openStore } from '../store/open.ts';
import { LeaseLost } from '../store/sql/errors.ts';
import type { Environment } from './environment.ts';
import { createJobs } from './jobs.ts';

const hour = 3_600_000;

onBothDatabases((newDatabase) => {
  /** Two conductors. Wake-ups go to the first. */
  async function open(run: JobHandler['run']) {
    const store = await openStore({ url: await newDatabase(), keyFile: join(folderForTest(), 'key') });
    async function conductor(hostname: string) {
      const self = { uuid: randomUUID(), hostname, alive: true };
      await store.transaction((tx) => tx.conductors.insert(self));
      return createJobs({ store, self, log: silentLogger } as unknown as Environment, [{ kind: 'test', run }]);
    }
    const [first, second] = [await conductor('first'), await conductor('second')];
    const stop = await store.deliverWakeups('', (job) => first.deliver(job));
    onTestFinished(async () => {
      await Promise.all([stop(), first.handOver(), second.handOver()]);
      await store.close();
    });
    const wake = (key: string, inMs?: number) => store.transaction((tx) => tx.jobs.wake('test', key, inMs));
    return { store, first, second, wake };
  }

  test('a job runs when it is due, and only if its wake-up was committed', async () => {
    clockForTest(20_000);
    const runs: [key: string, hours: number][] = [];
    const { store, wake } = await open(async (key) => (runs.push([key, steadyNow() / hour]) === 1 ? hour : undefined));
    const undone = store.transaction((tx) =>
      tx.jobs.wake('test', 'undone').then(() => Promise.reject(new Error('no'))),
    );
    await expect(undone).rejects.toThrow('no');
    const began = steadyNow() / hour;
    await wake('a:b', hour);
    await expect.poll(() => runs.map(([key]) => key)).toEqual(['a:b', 'a:b']);
    expect(runs[0]![1] - began).toBeGreaterThan(0.98);
    expect(runs[1]![1] - runs[0]![1]).toBeGreaterThan(0.98);
  });

  test('a job that throws is tried again after growing pauses, however often it is found', async () => {
    clockForTest(20);
    const times: number[] = [];
    const { first, wake } = await open(async () => {
      if (times.push(steadyNow()) < 4) throw new Error('Not yet.');
    });
    await wake('a');
    await expect.poll(() => times.length).toBeGreaterThan(0);
    await expect
      .poll(() => (times.length < 3 && first.deliver('test:a', true), times.length), { interval: 10 })
      .toBe(4);
    for (const [index, least] of [650, 1400, 2900].entries())
      expect(times[index + 1]! - times[index]!).toBeGreaterThan(least);
  });

  test("one conductor holds a job, another takes a dead one's, and the dead one stores nothing more", async () => {
    const held: HeldJob[] = [];
    const { store, first, second, wake } = await open(async (_key, job) => {
      held.push(job);
      await job.wait();
    });
    await wake('a');
    await expect.poll(() => held).toHaveLength(1);
    expect(await store.transaction((tx) => tx.jobs.claim('test:a', 'another', true))).toBeUndefined();
    await store.transaction((tx) => tx.conductors.updateWhere({ hostname: 'first' }, { alive: false }));
    await second.sweep();
    await expect.poll(() => held).toHaveLength(2);
    await expect(held[0]!.transaction(async () => {})).rejects.toThrow(LeaseLost);
    await first.handOver();
    await expect(held[1]!.transaction(async () => 'stored')).resolves.toBe('stored');
    expect(await store.jobs.due('another')).toEqual([]);
    await second.handOver();
    expect(await store.jobs.due('another')).toEqual(['test:a']);
  });

  test('a wake-up during a run is not lost, and jobs that wait block no other', async () => {
    const runs: string[] = [];
    const { store, wake } = await open(async (key, job) => {
      runs.push(key);
      if (key !== 'last') await job.wait();
      else if (runs.indexOf(key) === runs.length - 1) await wake(key);
    });
    await store.transaction(async (tx) => {
      for (let key = 0; key < 70; key++) await tx.jobs.wake('test', String(key));
    });
    await expect.poll(() => runs).toHaveLength(70);
    await wake('last');
    await expect.poll(() => runs.slice(70)).toEqual(['last', 'last']);
  });
});
