import type { Json, JsonObject } from '../../base/json.ts';
import type { Logger } from '../../base/log.ts';
import type { PartitionUuids } from '../../wire/deploy.ts';
import type { DiskFacts } from '../../wire/disk-results.ts';
import type { AgentNode } from '../../wire/params.ts';
import type { AgentStep, StepOutcome } from '../../wire/protocol.ts';
import type { AgentHost, Disk, OpenDisk, Region, RunningTarget } from './host.ts';

/** What the agent knows and keeps for the length of one boot. */
export interface BootState {
  host: AgentHost;
  log: Logger;
  /** The agent's own recent log. */
  logText(): string;
  /** Stops listening and heartbeating for good, once the answers under way are sent. */
  retire(): void;
  /** Fires when the power is cut. */
  signal: AbortSignal;
  /** Extra CA certificates to trust, from the boot settings. */
  ca?: string;
  /** The service's own CA certificate. If the boot settings hold only its pin, it is fetched before the lookup. */
  authority?: string;
  /** The node, as the lookup returned it. */
  node?: AgentNode;
  written?: { disk: Disk; uuids: PartitionUuids; needsBootLoader: boolean };
  iscsi?: { target: RunningTarget; deployment: Deployment };
}

export interface CommandContext {
  boot: BootState;
  host: AgentHost;
  signal: AbortSignal;
  /** The address that the request came from. */
  caller: string;
  progress: (message: string, fraction?: number) => void;
  /** Sets the result that the command has even if it then fails. */
  keep: (result: Json) => void;
}

export interface Command {
  /** A background command answers at once, runs alone, and is followed by a heartbeat. */
  background: boolean;
  run(params: JsonObject, context: CommandContext): Promise<Json | void>;
}

export interface AgentStepContext extends CommandContext {
  node: AgentNode;
  args: JsonObject;
  /** The only disks that may be erased. Ironic names none, and leaves the choice to the agent. */
  named?: DiskFacts[];
  outcome: StepOutcome;
}

export interface ImagePlacement {
  region: Region;
  /** The region's name, for error messages. */
  place: string;
  /** Makes the first change to the disk. After this, the old system no longer boots. */
  prepare(open: OpenDisk): Promise<void>;
  finish(context: CommandContext): Promise<PartitionUuids>;
  /** Makes what was written unbootable. */
  makeUnbootable(open: OpenDisk): Promise<void>;
}

export interface Deployment extends ImagePlacement {
  disk: Disk;
  wholeDisk: boolean;
}

export interface RunnableStep {
  listing: AgentStep;
  run: (context: AgentStepContext) => Promise<void>;
}
