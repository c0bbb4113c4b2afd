import type { Logger } from '../base/log.ts';
import type { Agent } from '../interfaces/agent.ts';
import type { Drivers } from '../interfaces/drivers.ts';
import type { Images } from '../interfaces/images.ts';
import type { AgentBoot, Operation } from '../model/operation.ts';
import type { Settings } from '../model/settings/index.ts';
import type { Holder } from '../store/leases.ts';
import type { Store } from '../store/store.ts';

/** What a conductor works with. */
export interface Environment {
  store: Store;
  drivers: Drivers;
  images: Images;
  settings: Settings;
  log: Logger;
  self: Holder;
  agentOf(boot: AgentBoot, epoch: number): Agent;
  fileUrl(operation: Operation, name: string): string;
  machinesUrl: string;
  ramdiskIsBuilt(): Promise<boolean>;
  /** For metrics: a step has ended, after so many seconds with its waits. */
  observeStep(step: string, seconds: number, ok: boolean): void;
}
