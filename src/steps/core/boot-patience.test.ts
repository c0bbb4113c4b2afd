import { expect, test } from 'vitest';
import { usualBoot } from '../../model/boot-time.ts';
import { type BootSigns, retryOf } from './boot-patience.ts';

const min = 60_000;
const silent: BootSigns = {
  poweredOnAt: 0,
  progressAt: 0,
  loaderAt: null,
  selfTest: { isRunning: false, runningAt: null, overAt: null },
  cutOffAt: null,
  usual: null,
  appliesChanges: false,
  deadline: 30 * min,
};
const running = { selfTest: { isRunning: true, runningAt: min, overAt: null } };
const overAt = (ms: number) => ({ selfTest: { isRunning: false, runningAt: ms - 1000, overAt: ms } });
const usually = (minutes: number, isProven = true) => ({ usual: { seconds: minutes * 60, isProven } });

test.each<[string, Partial<BootSigns>, number | null, number?]>([
  ['nothing is known', {}, null],
  ['a read of the CD proves nothing', { progressAt: min }, null],
  ['in its self-test', { ...running, ...usually(3) }, null],
  ['in its self-test, whatever the settings say', { ...running, cutOffAt: 2 * min }, null, 5],
  ['silent after its self-test', overAt(4 * min), 14],
  ['still reading its CD', { ...overAt(4 * min), progressAt: 9 * min }, 19],
  ['silent after its boot script', { loaderAt: 5 * min, progressAt: 5 * min }, 15],
  ['no time for a second self-test', overAt(15 * min), null],
  ['a quick model', usually(5), 20],
  ['a quick model, but this machine is new', usually(5, false), null],
  ['a quick model that applies changes', { ...usually(5), appliesChanges: true }, null],
  ['a slow model', { ...usually(17), deadline: Infinity }, 34],
  ["the operator's limit", {}, 5, 300],
  ["the operator's limit, on a slower model", usually(6, false), 12, 300],
  ['a restart of the service, and nothing known', { cutOffAt: min }, 30],
  ['a restart of the service, and a known model', { cutOffAt: min, ...usually(5) }, 21],
  ['a restart during the self-test', { cutOffAt: min, ...overAt(4 * min) }, 14],
  ['a restart after the self-test', { cutOffAt: 4 * min, ...overAt(3 * min) }, 10],
  ['a restart, and a virtual machine', { cutOffAt: 40_000, ...overAt(2000) }, 1],
])('%s', (_name, signs, minutes, setting) => {
  const limits = { 'agent.boot_stall_timeout': setting ?? null, 'agent.boot_restart_grace': setting ?? null };
  const retry = retryOf({ ...silent, ...signs }, limits);
  expect(retry && retry.at / min).toBe(minutes);
});

test.each([
  [[], [], null],
  [[], [300, 310, 320], { seconds: 310, isProven: false }],
  [[300, 310], [], { seconds: 310, isProven: false }],
  [[300, 5, 310], [], { seconds: 300, isProven: true }],
  [[300, 3000, 310], [], { seconds: 310, isProven: true }],
  [[5], [300, 310], { seconds: 300, isProven: true }],
  [[1200], [300, 310, 320], { seconds: 1200, isProven: true }],
])('own boots %j, and %j of the same model', (own, others, usual) => {
  expect(usualBoot(own, others)).toEqual(usual);
});
