// BIOS settings and firmware, as a BMC offers them.
import type { Json, JsonObject } from '../base/json.ts';
import type { Reading } from '../base/reading.ts';

/** The id of work that the BMC has accepted and may not have finished; null if it gave none. */
export type BmcJob = string | null;

/**
 * `staged` waits for the machine to restart, and `starting` does if it stays so. `vanished`: the BMC no longer lists
 * it, so its result is unknown.
 */
export type JobProgress =
  { state: 'starting' | 'running' | 'staged' | 'done' | 'vanished' } | { state: 'failed'; reason: string };

export interface FollowsJobs {
  readJob(job: string, signal: AbortSignal): Promise<JobProgress>;
}

export interface BiosAttribute {
  name: string;
  value: Json;
  /** attribute_type, allowable_values, bounds, read_only and the like, as far as the BMC says. */
  registry: JsonObject;
}

/** Changes take effect as the machine starts. */
export interface Bios extends FollowsJobs {
  read(signal: AbortSignal): Promise<Reading<BiosAttribute[]>>;
  /** Without the registry, which can have megabytes. */
  readValues(signal: AbortSignal): Promise<Map<string, Json>>;
  /** What the firmware said when it last applied settings; empty if nothing. */
  readRemarks(signal: AbortSignal): Promise<string>;
  /** What the next start will apply. Some BMCs list every setting here. */
  readPending(signal: AbortSignal): Promise<Map<string, Json>>;
  /** `secrets` names the settings that can't be read back. */
  stage(values: JsonObject, secrets: readonly string[], signal: AbortSignal): Promise<BmcJob>;
  stageDefaults(signal: AbortSignal): Promise<BmcJob>;
}

export interface Component {
  /** `bios`, `bmc` or `nic:ID`. */
  name: string;
  version: string | null;
  vendor: string | null;
  model: string | null;
  serial: string | null;
}

export interface Components {
  /** The BIOS and the BMC. */
  onBoard: Component[];
  cards: Reading<Component[]>;
}

export interface LocalFile {
  path: string;
  name: string;
  size: number;
}

/** An update cannot be repeated safely. */
export interface FirmwareInterface extends FollowsJobs {
  read(signal: AbortSignal): Promise<Components>;
  readWays(signal: AbortSignal): Promise<{ url: boolean; push: boolean }>;
  updateFromUrl(component: string, url: string, signal: AbortSignal): Promise<BmcJob>;
  updateFromFile(component: string, file: LocalFile, signal: AbortSignal): Promise<BmcJob>;
}
