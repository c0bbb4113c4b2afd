import type { Logger } from '../../base/log.ts';
import type { OnExchange } from '../../base/recording.ts';
import type { OnWrite } from '../../base/write-report.ts';
import type { Management, StorageService } from '../../interfaces/hardware.ts';
import type { NetworkService } from '../../interfaces/network.ts';
import { invalid, type Refusal } from '../../model/errors.ts';
import type { Node } from '../../model/node.ts';
import type { Settings } from '../../model/settings/index.ts';
import type { Wiring } from '../../model/wiring.ts';
import type { SiteHook } from '../../protocols/hook.ts';
import type { RedfishPool } from '../../protocols/redfish/pool.ts';
import type { Turns } from '../../protocols/turns.ts';
import type { FakeMachines } from './fake-machines.ts';

/** Called once for each request to a BMC. */
export type Observe = (protocol: 'redfish' | 'ipmi' | 'snmp', seconds: number, ok: boolean) => void;

/** Resolves once the switch agrees with `wiring`. `before` runs when it is this call's turn. */
export type Switch = (wiring: Wiring, signal: AbortSignal, before?: () => Promise<void>) => Promise<unknown>;

/** What an implementation needs in order to work on one node. */
export interface Binding {
  node: Node;
  settings: Settings;
  log: Logger;
  beforeWrite: () => Promise<void>;
  /** For protocols/write.ts. */
  onWrite: OnWrite;
  observe: Observe;
  onExchange?: OnExchange;
  turns: Turns;
  changeSwitch: Switch;
  driverHook: SiteHook | undefined;
  neutron: NetworkService | undefined;
  cinder: StorageService | undefined;
  fakes: FakeMachines;
  redfish: RedfishPool;
  /** The node's own management interface. */
  management: () => Management;
}

/** One implementation of an interface, such as `ipmitool` for power. */
export interface Implementation {
  /** What is wrong with the node's fields, one sentence per problem. */
  problems?(node: Node, settings: Settings): string[];
  bind?(binding: Binding): unknown;
}

/** An implementation that has a driver object. The others do all their work in step definitions. */
export interface Bindable<T> extends Implementation {
  bind(binding: Binding): T;
}

export function unknownDevice(device: string, known: readonly string[]): Refusal {
  const offer =
    known.length > 0
      ? `This node boots from: ${known.join(', ')}.`
      : 'Its BMC has no boot override: set the boot order by hand, and management_interface to noop.';
  return invalid(`Invalid boot device ${device} specified. ${offer}`);
}
