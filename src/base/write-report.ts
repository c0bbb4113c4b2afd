/** How one write to a BMC went; see protocols/write.ts. */
export interface WriteReport {
  /** Such as `set the boot device to Pxe`. */
  what: string;
  /**
   * `confirmed`: it was read back. `accepted`: the BMC took it, and can't show it before a restart, or at all.
   */
  result: 'confirmed' | 'accepted' | 'failed';
  /** The way that worked; null if none did. */
  way: string | null;
  seconds: number;
  /** The ways that did not work, each with the BMC's own words. */
  failures: { way: string; reason: string }[];
}

export type OnWrite = (report: WriteReport) => void;
