// What an operation's request said beyond its steps, and what earlier steps found out for later ones.
// The keys are stored, so never rename one. Each comment ends with the function that writes the fact.
import type { Json, JsonObject } from '../base/json.ts';
import type { BootTrail } from './boot-trail.ts';
import type { CertificationFacts } from './certification.ts';
import type { RootDisk } from './disk-types.ts';
import type { PowerTarget } from './node.ts';
import type { PreparedImage } from './prepared-image.ts';
import type { StepRequest } from './resources.ts';

/** Uses the field names of an inventory's `system_vendor`. */
export type BootedMachine = Record<'manufacturer' | 'product_name' | 'serial_number' | 'system_uuid', Json>;

export type OperationFacts = {
  /** The id of the request, which calls to OpenStack's services pass on. startOperation(). */
  request_id?: string;
  /** A power change's target, for a retry: a failure drops the remaining steps. powerChange(). */
  target?: PowerTarget;
  /** The steps or the runbook that were asked for, also for a retry. start() in services/transition.ts. */
  request?: { runbook?: string; steps?: StepRequest[]; disable_ramdisk?: boolean };
  /** It includes automated cleaning, so whoever requested it agreed to lose the data. start(). */
  cleans?: boolean;
  /** The disks were clean when it began. start(). */
  was_clean?: boolean;
  /** The user saw its plan, so it must not write a disk that the plan didn't know. start(). */
  as_planned?: boolean;
  /** An earlier operation took the machine from its tenant, and this one must give it back. inheritedFacts(). */
  displaced?: boolean;
  /** The image, once it has passed its checks. noteImage(). */
  image?: PreparedImage;
  /** The boot files of a `ramdisk` deploy from the network are in the cache. checkRamdisk(). */
  tenant_files?: boolean;
  /** The disk for the image, once it is chosen. noteRootDisk(). */
  root_disk?: RootDisk;
  /** A deploy starts with true, which holds until the agent may have changed that disk. noteRootUntouched(). */
  root_untouched?: boolean;
  /** It has booted the machine or taken over its agent, so what ran there before has stopped. noteBooted(). */
  booted?: boolean;
  /** The machine that the agent runs on. noteBootedMachine(). */
  machine?: BootedMachine;
  /** Neutron's addresses for the agent's CD, or for a config drive that has none. noteNetworkData(). */
  agent_network_data?: JsonObject;
  tenant_network_data?: JsonObject;
  /** How far the agent's last boot got. noteTrail(). */
  boot_trail?: Omit<BootTrail, 'current'>;
  /** The BIOS settings in its steps that are no passwords, by the BMC's registry. notePlainSettings(). */
  plain_settings?: string[];
  /** A boot has timed out, and the clean-up waits for its self-test until one of these steady times. spareLateBoot(). */
  late_boot?: { silent_until: number; running_until: number; seen_running: boolean };
  /** A node with disable_power_off was to go off, so its next power-on is a reset. switchPower(). */
  reset_pending?: boolean;
  /** What a certification was asked for, and has found. The step core.certify. */
  certification?: CertificationFacts;
};
