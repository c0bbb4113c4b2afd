// A certification tries every operation of a BMC on one spare machine.
import type { WriteReport } from '../base/write-report.ts';

export interface CertificationOptions {
  /** Also make and delete a RAID volume, which destroys what its drives hold. */
  raid?: boolean;
  /** Keep the whole exchange with the BMC. */
  record?: boolean;
}

export type CheckOutcome = {
  /**
   * `works`: it was read back. `accepted`: the BMC took it, and has no way to show it. `absent`: the BMC does not offer
   * it. `skipped`: it was not tried.
   */
  result: 'works' | 'accepted' | 'failed' | 'absent' | 'skipped';
  /** The way of writing that worked. */
  way: string | null;
  seconds: number;
  /** What was found, or why it failed. */
  message: string;
  /** The ways that were tried first, with the BMC's words. */
  failed_ways: WriteReport['failures'];
};

export type CertificationCheck = { name: string } & CheckOutcome;

/** What a certification has found so far. */
export type CertificationFacts = {
  raid: boolean;
  record: boolean;
  /** The machine before the first change. Missing until the BMC has answered. */
  before?: { device: { device: string; persistent: boolean } | null; hasMedium: boolean };
  checks: CertificationCheck[];
  not_put_back: string[];
};

export interface Certification {
  uuid: string;
  node: string;
  status: 'running' | 'ended' | 'aborted';
  /** It has ended, no check failed, and everything was put back. */
  ok: boolean;
  checks: CertificationCheck[];
  /** The checks still to come. The first is running. */
  pending: string[];
  /** If this is not empty, the node was put in maintenance. */
  not_put_back: string[];
  error: string | null;
}

export interface CertificationPlan {
  node: string;
  /** What will be done, in sentences. */
  plan: string[];
}
