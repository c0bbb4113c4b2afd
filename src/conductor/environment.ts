import type { Logger } from '../base/log.ts';
import type { Agent } from '../interfaces/agent.ts';
import type { Drivers } from '../interfaces/drivers.ts';
import type { Images } from '../interfaces/images.ts';
import type { Dhcp } from '../interfaces/network.ts';
import type { Cloud } from '../interfaces/openstack.ts';
import type { BootSource } from '../model/instance/boot-source.ts';
import type { MachineEndpoint } from '../model/machine-endpoint.ts';
import type { Node } from '../model/node.ts';
import type { AgentBoot } from '../model/operation.ts';
import type { Settings } from '../model/settings/index.ts';
import type { Holder } from '../store/leases.ts';
import type { Store } from '../store/store.ts';

/** A conductor's dependencies. */
export interface Environment {
  store: Store;
  drivers: Drivers;
  images: Images;
  dhcp?: readonly Dhcp[];
  cloud: Cloud;
  settings: Settings;
  log: Logger;
  self: Holder;
  agentOf(boot: AgentBoot, epoch: number): Agent;
  endpoint: MachineEndpoint;
  cdHasRoom(node: Node, source: BootSource, signal: AbortSignal): Promise<boolean>;
  ramdiskIsBuilt(): Promise<boolean>;
  /** For metrics: called when a step ends, with its duration including waits. */
  observeStep(step: string, seconds: number, ok: boolean): void;
}
