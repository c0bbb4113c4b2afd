import type { JsonObject } from '../base/json.ts';
import type { PowerState } from './node.ts';

/** The body of `POST /wrought/v1/probes`: either `node` alone, or the fields of a node that isn't saved yet. */
export interface ProbeRequest {
  /** The name or UUID of a stored node. */
  node?: string;
  /** An address, in any form that the `bmc` column of a sheet takes. */
  bmc?: string;
  username?: string;
  password?: string;
  driver?: string;
  /** Laid over what the other fields give, such as `redfish_fingerprint`. */
  driver_info?: JsonObject;
}

export const probeStages = ['settings', 'reach', 'tls', 'sign-in', 'system', 'macs'] as const;
export type ProbeStage = (typeof probeStages)[number];

export interface ProbeCheck {
  name: ProbeStage;
  /** `skipped` follows a failure, or is something that this kind of BMC doesn't have. */
  result: 'passed' | 'warning' | 'failed' | 'skipped';
  /** What was found; for a failure, also the fix. */
  message: string;
}

export interface ProbedSystem {
  /** The value for `redfish_system_id`; null for other protocols. */
  path: string | null;
  vendor: string | null;
  model: string | null;
  serial: string | null;
  power_state: PowerState | null;
}

/** What a BMC answered just now. A probe changes nothing, on the machine or in the records. */
export interface Probe {
  /** No check failed. */
  ok: boolean;
  /** One for each of `probeStages`, in that order. */
  checks: ProbeCheck[];
  /** The SHA-256 of a certificate that was not trusted. As `redfish_fingerprint` it pins that certificate. */
  fingerprint: string | null;
  system: ProbedSystem | null;
  macs: string[];
}

/** Why the probe failed, with the fix; null if it didn't. */
export const failureOf = ({ checks }: Probe): string | null =>
  checks.find(({ result }) => result === 'failed')?.message ?? null;
