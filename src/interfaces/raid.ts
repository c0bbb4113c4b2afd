// Hardware RAID, as a BMC offers it. Levels have Ironic's names, such as `1` and `1+0`.
import type { Reading } from '../base/reading.ts';
import type { BmcJob, FollowsJobs } from './firmware.ts';

export interface RaidControllerDrive {
  id: string;
  bytes: number;
  /** `hdd` or `ssd`. */
  type: string | null;
  protocol: string | null;
  /** `plain` must be converted first; `foreign` holds another controller's volume. */
  state: 'ready' | 'plain' | 'foreign' | 'failed';
}

export interface Volume {
  id: string;
  name: string;
  level: string;
  bytes: number;
  drives: string[];
  wwn: string | null;
}

export interface Controller {
  id: string;
  /** Null when it does not say. */
  levels: string[] | null;
  /** It must be switched to RAID mode first. */
  isHba: boolean;
  drives: RaidControllerDrive[];
  volumes: Volume[];
}

/** Plain data, since a step remembers its list of them. */
export type RaidChange = { controller: string } & (
  | { kind: 'delete'; volume: string }
  | { kind: 'clear-foreign' }
  | { kind: 'raid-mode' }
  | { kind: 'convert'; drives: string[] }
  /** `bytes: null` takes all the space that is left. */
  | { kind: 'create'; name: string | null; level: string; bytes: number | null; drives: string[]; isRoot: boolean }
);

export interface Raid extends FollowsJobs {
  read(signal: AbortSignal): Promise<Reading<Controller[]>>;
  /** Cannot be repeated safely. */
  apply(change: RaidChange, signal: AbortSignal): Promise<BmcJob>;
}
