import type { Duplex } from 'node:stream';
import type { JsonObject } from '../base/json.ts';
import type { OnExchange } from '../base/recording.ts';
import type { OnWrite } from '../base/write-report.ts';
import type { InterfaceFields, InterfaceKind, Node } from '../model/node.ts';
import type { Probe } from '../model/probe.ts';
import type { Driver, VendorMethod } from './hardware.ts';

export interface HardwareType {
  name: string;
  /** The enabled implementations of each interface; the first is the default. */
  interfaces: Readonly<Record<InterfaceKind, readonly string[]>>;
  /**
   * The interfaces that a node may choose, if there are more: as in Ironic, `fake-hardware` accepts any enabled one.
   */
  tolerated?: HardwareType['interfaces'];
  /** The driver_info keys that it reads, with their descriptions. */
  properties: Readonly<Record<string, string>>;
  /** Vendor methods that need no node. */
  vendor: Readonly<Record<string, VendorMethod>>;
}

/** `result` is null for an interface that the node does not have, such as `no-raid`. */
export type Validation = { result: boolean | null; reason?: string };

export interface Drivers {
  /** The enabled hardware types. */
  types: readonly HardwareType[];
  /** Fills in the interfaces that are missing or null. Refuses an unknown driver, or an interface that doesn't fit it. */
  resolveInterfaces(driver: string, chosen: { [K in keyof InterfaceFields]?: string | null }): InterfaceFields;
  /** The value for Node.bmc_address; null when driver_info names no usable address. */
  bmcAddress(node: Pick<Node, 'driver' | 'driver_info'> & { power_interface?: string }): string | null;
  /** Checks the node's own fields, with no I/O. */
  validate(node: Node, kind: InterfaceKind): Validation;
  /**
   * Cheap, and never throws: bad driver_info surfaces from the first call. `beforeWrite` runs before each request that
   * changes the machine, and `onWrite` learns how each change went.
   */
  bind(node: Node, beforeWrite?: () => Promise<void>, onWrite?: OnWrite): Driver;
  /** The same drivers with sessions of their own, so that `onExchange` sees all that they send. Close them after use. */
  apart(onExchange: OnExchange): Drivers;
  /** Sends a request to the site's step_hook. `before` runs just ahead of it. */
  callStepHook(request: JsonObject, signal: AbortSignal, before?: () => Promise<void>): Promise<JsonObject>;
  /** Tests the BMC in a separate session. A failure is returned, not thrown. */
  probe(node: Node, wantsMacs: boolean, signal: AbortSignal): Promise<Probe>;
  /** Refuses a node whose hardware type has no way to its serial port. */
  requireSerial(node: Node): void;
  /** The machine's serial port, whatever its console_interface. `signal` limits only the opening. */
  openSerial(node: Node, signal: AbortSignal): Promise<Duplex>;
  /** Logs out of a deleted node's BMC, unless another node uses that session. */
  forget(nodeUuid: string): Promise<void>;
  /** Logs out of every BMC. */
  close(): Promise<void>;
}
