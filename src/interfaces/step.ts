// The contract of a step. It checks the current state, acts if needed, and returns `done` or a wait. It is called again
// after every wait, transient error and crash, so it must never assume that a call is its first.

import type { Json, JsonObject } from '../base/json.ts';
import type { Logger } from '../base/log.ts';
import type { Exchange, OnExchange } from '../base/recording.ts';
import type { OnWrite } from '../base/write-report.ts';
import type { BootTimes } from '../model/boot-time.ts';
import type { BootSource } from '../model/instance/boot-source.ts';
import type { NodeVolumes } from '../model/iscsi-volume.ts';
import type { MachineEndpoint } from '../model/machine-endpoint.ts';
import type { NetworkPurpose } from '../model/network-purpose.ts';
import type { Node } from '../model/node.ts';
import type { AgentBoot, Operation, PlannedStep } from '../model/operation.ts';
import type { OperationFacts } from '../model/operation-facts.ts';
import type {
  BiosSetting,
  FirmwareComponent,
  HistoryEvent,
  InspectionRule,
  InventoryRecord,
  Port,
  Portgroup,
} from '../model/resources.ts';
import type { Settings } from '../model/settings/index.ts';
import type { Stored } from '../model/stored.ts';
import type { DiskReport } from '../wire/disk-results.ts';
import type { Agent } from './agent.ts';
import type { Drivers } from './drivers.ts';
import type { Driver } from './hardware.ts';
import type { Images } from './images.ts';
import type { Dhcp } from './network.ts';
import type { Cloud } from './openstack.ts';

/** The lease is released until `ms` have passed, or something wakes the node. */
export type Wait = { kind: 'wait'; shows: 'running' | 'waiting' | 'held'; ms: number | null; note: string };

/** `replan` rewrites the steps after this one, as part of the same checkpoint. */
export type Outcome = { kind: 'done'; replan?: (remaining: PlannedStep[]) => PlannedStep[] } | Wait;

export const done: Outcome = { kind: 'done' };

/** The node shows its phase's waiting state, such as `clean wait`. */
export function waitFor(note: string, ms: number): Wait {
  return { kind: 'wait', shows: 'waiting', ms, note };
}

type Fields<T> = Omit<T, keyof Stored | 'node_uuid'>;

/** A change to what is stored about the node. */
export type Effect =
  /** A function of the node as it is at that moment, so that an edit made during the step is kept. */
  | { kind: 'node'; change: (node: Node) => Partial<Node> }
  /** A new port whose address another node has is skipped, with a warning in history. */
  | { kind: 'add-port'; port: Partial<Fields<Port>> & { address: string } }
  | { kind: 'update-port'; uuid: string; change: Partial<Fields<Port>> }
  | { kind: 'delete-port'; uuid: string }
  /** Replaces the agent's VIFs in the ports' `internal_info`. `vifs` is by the port's UUID. */
  | { kind: 'agent-vifs'; purpose: NetworkPurpose; vifs: Record<string, string> }
  | { kind: 'update-volume-target'; uuid: string; properties: JsonObject }
  | { kind: 'inventory'; record: Fields<InventoryRecord> }
  /** Changes the newest inventory in place. */
  | { kind: 'amend-inventory'; plugin_data: JsonObject }
  /** Once for each run of an erase or a disk's burn-in, also a failed one. After a crash the same report may come again. */
  | { kind: 'disk-report'; report: DiskReport }
  | { kind: 'bios-settings'; settings: Fields<BiosSetting>[] }
  /** With `keepsOthers`, a stored component that is not listed stays. */
  | { kind: 'firmware'; components: Fields<FirmwareComponent>[]; keepsOthers: boolean }
  | { kind: 'history'; severity: HistoryEvent['severity']; event: string; event_type?: string }
  /** What the node's `activity` says while the step goes on. */
  | { kind: 'activity'; note: string }
  /** Merged into what this step remembers between its calls. Make it with defineMemo(). */
  | { kind: 'memo'; memo: JsonObject }
  /** Merged into the operation's facts, for later steps. */
  | { kind: 'facts'; facts: OperationFacts }
  | { kind: 'begin-boot'; boot: Pick<AgentBoot, 'token' | 'token_given_by' | 'nonce' | 'inspect'> }
  | { kind: 'update-boot'; change: Partial<Fields<AgentBoot>> }
  | { kind: 'end-boot' }
  /** How long an ordinary boot of the agent took. */
  | { kind: 'boot-time'; model: string | null; seconds: number }
  /** Starts an operation on a child node or the parent, which runs it under its own lease. */
  | { kind: 'start-on-child'; operation: Pick<Operation, 'uuid' | 'node_uuid' | 'steps'> }
  | { kind: 'agent-log'; archive: string }
  /** The next part of the operation's exchange with the BMC. */
  | { kind: 'recording'; exchanges: Exchange[] }
  /** Removes the tenant's allocation, config drive, volume targets and VIFs. */
  | { kind: 'release-tenant' };

/** What a step may read. */
export interface StepRecords {
  ports(): Promise<Port[]>;
  portgroups(): Promise<Portgroup[]>;
  inventory(): Promise<InventoryRecord | undefined>;
  inspectionRules(): Promise<InspectionRule[]>;
  biosSettings(): Promise<BiosSetting[]>;
  volumes(): Promise<NodeVolumes>;
  configDrive(): Promise<Json | undefined>;
  boot(): Promise<AgentBoot | undefined>;
  bootTimes(): Promise<BootTimes | undefined>;
  /** In seconds: the latest boots of some other nodes of that model. */
  bootTimesOfOthers(model: string): Promise<number[]>;
  parent(): Promise<Node | undefined>;
  children(): Promise<Node[]>;
  operation(uuid: string): Promise<Operation | undefined>;
  /** The other nodes with this node's BMC address. */
  bmcNeighbours(): Promise<Node[]>;
}

export interface StepContext {
  node: Node;
  operation: Operation;
  step: PlannedStep;
  /** Names this step of this operation; the agent starts one command per key. */
  key: string;
  /** When the step was first called, on the steady clock. */
  startedAt: number;
  /** Fires on abort, shutdown and loss of the lease. */
  signal: AbortSignal;
  settings: Settings;
  log: Logger;
  driver: Driver;
  images: Images;
  /** Empty where the site runs its own DHCP server. */
  dhcp: readonly Dhcp[];
  callStepHook(request: JsonObject, signal: AbortSignal): Promise<JsonObject>;
  cloud: Cloud;
  /** Of the request that started the operation, for calls to the cloud. */
  requestId: string | undefined;
  records: StepRecords;
  /** `bind` is for another node, such as a child. */
  drivers: Pick<Drivers, 'bind' | 'validate' | 'resolveInterfaces' | 'bmcAddress' | 'openSerial'>;
  /** Drivers with sessions of their own, which tell of every request and write. The step must close them. */
  driversApart(onExchange: OnExchange): { bind(node: Node, onWrite?: OnWrite): Driver; close(): Promise<void> };
  /** The agent of a boot that has sent a heartbeat. */
  agentOf(boot: AgentBoot): Agent;
  /** Where machines reach this conductor. */
  endpoint: MachineEndpoint;
  /** Whether a CD that the node names has room for the agent's settings. One from `wrought ramdisk build` has. */
  cdHasRoom(source: BootSource): Promise<boolean>;
  /** False while machines get the stand-in CD, which only simulated machines can boot. */
  ramdiskIsBuilt(): Promise<boolean>;
  /** Queues effects. They are stored with the step's outcome, all or none, and dropped if it throws. */
  record: (...effects: Effect[]) => void;
  /** Stores effects now: before an action that a later call must know about, or so that they survive a failure. */
  save: (...effects: Effect[]) => Promise<void>;
}

/** The phases in which a user can name a step. */
export type StepPhase = 'verify' | 'clean' | 'deploy' | 'service';

export interface StepDefinition {
  /** `interface.step`. */
  id: `${string}.${string}`;
  summary: string;
  /** The implementations of that interface which offer it; all of them when left out. */
  offeredBy?: readonly string[];
  /** Where it can run, and with which priority; 0 is only on request. Left out for a step that only the planner places. */
  priority?: Partial<Record<StepPhase, number>>;
  /** A required argument has an example, with which the crash test runs the step. */
  args?: Readonly<Record<string, { description: string; required?: boolean; example?: Json }>>;
  /** Refuses bad values before the node changes state. Names and required arguments are checked already. */
  checkArgs?(args: JsonObject, node: Node, settings: Settings): void;
  needsAgent?: boolean;
  /** It uses only stored data, so it runs even if the BMC is dead. */
  offline?: boolean;
  /** It may restart the machine, into the agent unless the request has disable_ramdisk. */
  restarts?: boolean;
  /** False if it must not be interrupted: an abort then takes effect after it. */
  abortable?: boolean;
  /** `fail` is for a step whose result can't be checked afterwards, so that it is not safe to repeat. */
  afterCrash: 'rerun' | 'fail';
  /** For how many seconds transient errors are tried again; by default 120, or as long as an agent may be silent. */
  patience?: number;
  run(context: StepContext): Promise<Outcome>;
}
