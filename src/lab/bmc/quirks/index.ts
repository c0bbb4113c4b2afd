// Switches that make the lab's BMC depart from the standard in the ways that real ones do.
import type { BmcState } from '../state.ts';
import { actionQuirks } from './actions.ts';
import { bootQuirks } from './boot.ts';
import { dellQuirks } from './dell.ts';
import { deviceQuirks } from './devices.ts';
import { mediaQuirks } from './media.ts';
import { progressQuirks } from './progress.ts';
import type { BmcHandler, Quirk } from './quirk.ts';
import { signInQuirks } from './sign-in.ts';
import { transportQuirks } from './transport.ts';
import { updateQuirks } from './updates.ts';

/** In the order in which they see a request. */
const quirks = {
  ...signInQuirks,
  ...transportQuirks,
  ...bootQuirks,
  ...mediaQuirks,
  ...updateQuirks,
  ...dellQuirks,
  ...deviceQuirks,
  ...progressQuirks,
  ...actionQuirks,
};

export type QuirkName = keyof typeof quirks;
export const quirkNames = Object.keys(quirks) as QuirkName[];

/** No client can deploy a machine behind these. It can only fail with the cause. */
export const fatalQuirks: readonly QuirkName[] = [
  'password-change-required',
  'ignores-override',
  'ignores-boot-mode',
  'ignores-power',
  'action-tasks-fail',
];

export function withQuirks(standard: BmcHandler, state: BmcState, chosen: readonly string[]): BmcHandler {
  const unknown = chosen.find((name) => !Object.hasOwn(quirks, name));
  if (unknown !== undefined) throw new Error(`There is no quirk "${unknown}". The lab has: ${quirkNames.join(', ')}.`);
  return quirkNames
    .filter((name) => chosen.includes(name))
    .map((name): Quirk => quirks[name])
    .reduceRight((pass, quirk) => quirk(pass, state), standard);
}
