// A clock that runs fast. Limits on I/O and the conductors' heartbeats stay in real time.
//
//   const service = await serviceForTest({ env: fastClock(3600) });  // an hour takes the service one second
//   const service = await serviceForTest({ env: clockForTest(60) }); // this process too, and so the lab in it
import { onTestFinished } from 'vitest';
import { setClock } from '../../src/base/clock.ts';

/** The environment of a process. Processes that get the same one agree on the time, also after a restart. */
export const fastClock = (speed: number, since = Date.now()) => ({ WROUGHT_TEST_CLOCK: `${speed}@${since}` });

/** Like fastClock(), and this process is on the same clock until the running test ends. */
export function clockForTest(speed: number) {
  const since = Date.now();
  setClock({ speed, since });
  onTestFinished(() => setClock({ speed: 1 }));
  return fastClock(speed, since);
}
