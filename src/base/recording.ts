// A record of what was said to one BMC, and what it answered.
import type { Json, JsonObject } from './json.ts';

export type Exchange = {
  /** An HTTP method, `IPMI read` or `IPMI write`. */
  method: string;
  /** With its query. For IPMI: ipmitool's words. */
  path: string;
  body?: Json;
  /** 0 if no answer came. IPMI has 200 and 500. */
  status: number;
  headers?: Record<string, string>;
  /** JSON, or else the text. */
  answer?: Json;
};

export type OnExchange = (exchange: Exchange) => void;

export const recordingFormat = 'wrought-recording/1';

/** The recorded BMC's own address, wherever the BMC named it. */
export const recordedOrigin = 'https://bmc.example';

/** The file that `wrought probe --certify --record` writes, and `wrought lab --replay` reads. */
export type Recording = {
  format: typeof recordingFormat;
  /** The node's fields that decide what is sent, without its address and account. */
  node: JsonObject;
  /** The report's checks. */
  checks: JsonObject[];
  /** The values that stand in for the real ones. */
  stand_ins: string[];
  exchanges: Exchange[];
};
