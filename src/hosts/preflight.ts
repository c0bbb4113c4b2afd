// The checks of a host that use the network: its BMC and its image's server. No transaction may be open.

import { createChecker, type PlannedWork } from '../actions/plan-checks.ts';
import { realTimeout } from '../base/clock.ts';
import { createLimiter, type Limiter } from '../base/limiter.ts';
import type { Caller } from '../model/caller.ts';
import type { HostCheck } from '../model/host.ts';
import type { App } from '../services/app.ts';
import { changesDisks } from './forecast.ts';
import type { Prospect } from './prospect.ts';

export interface Checked {
  basis: Prospect['basis'];
  checks: HostCheck[];
}

export type HostPreflight = (prospect: Prospect) => Promise<HostCheck[]>;

export const createPreflightLimiter = (): Limiter => createLimiter(32);

/** A slower check is waiting for a dead BMC or a download, so it frees its slot for the next. */
const briefMs = 1000;

function workOf({ requests, signsIn, work, checksFirst }: Prospect): PlannedWork | undefined {
  const last = requests.at(-1);
  if (!last || (!checksFirst && work.steps.length === 0)) return undefined;
  const earlier = requests.slice(0, -1).flatMap(({ steps }) => steps);
  return {
    node: signsIn ? last.node : { ...last.node, bmc_address: null },
    steps: last.verb === 'deploy' ? [...earlier.filter(changesDisks), ...last.steps] : [...earlier, ...last.steps],
    configDrive: last.configDrive?.(),
  };
}

/** Hosts that share a preflight share one check of each image. */
export function createHostPreflight(
  app: App,
  caller: Caller,
  signal: AbortSignal,
  limiter = createPreflightLimiter(),
): HostPreflight {
  const checker = createChecker(app, caller, signal);
  return async (prospect) => {
    const { problems } = prospect;
    const found = await limiter.run(async (stepAside) => {
      const [work, timer] = [workOf(prospect), realTimeout(stepAside, briefMs)];
      return Promise.resolve(work ? checker(work) : []).finally(() => clearTimeout(timer));
    }, signal);
    return [...found.filter(({ message }) => !problems.some((each) => message.includes(each.message))), ...problems];
  };
}
