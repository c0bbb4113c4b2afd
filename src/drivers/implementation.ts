import type { Logger } from '../base/log.ts';
import type { Node } from '../model/node.ts';
import type { Settings } from '../model/settings/index.ts';
import type { FakeMachines } from './fake.ts';

/** Called once for each request to a BMC. */
export type Observe = (protocol: 'redfish' | 'ipmi', seconds: number, ok: boolean) => void;

/** What the implementations get to work with one node. */
export interface Binding {
  node: Node;
  settings: Settings;
  log: Logger;
  beforeWrite(): Promise<void>;
  observe: Observe;
  fakes: FakeMachines;
}

/** One implementation of an interface, such as `ipmitool` for power. */
export interface Implementation {
  /** What is wrong with the node's own fields, a sentence each. */
  problems?(node: Node, settings: Settings): string[];
  bind?(binding: Binding): unknown;
}

/** An implementation that has a driver object. The behaviour of the others is their step definitions. */
export interface Bindable<T> extends Implementation {
  bind(binding: Binding): T;
}
