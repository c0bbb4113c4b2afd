import { expect, test } from 'vitest';
import { spareTime } from './background.ts';

test('all waiting work runs, in order, and the event loop turns in between', async () => {
  const ran: number[] = [];
  let turns = 0;
  const count = () => ++turns && ran.length < 40 && setImmediate(count);
  setImmediate(count);
  const work = async (index: number) => {
    await spareTime();
    for (const until = performance.now() + 1; performance.now() < until; );
    ran.push(index);
    if (index < 20) await work(index + 20);
  };
  await Promise.all(Array.from({ length: 20 }, (_, index) => work(index)));
  expect(ran).toEqual(Array.from({ length: 40 }, (_, index) => index));
  expect(turns).toBeGreaterThanOrEqual(20);
});
