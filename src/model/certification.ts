// A certification tries every operation of a BMC on one spare machine.
import type { WriteReport } from '../base/write-report.ts';
import { holdsData, isErased } from './disk-state.ts';
import { type Node, nodeLabel } from './node.ts';
import { isRestored } from './restore.ts';
import type { ProvisionState } from './states.ts';
import { holdsTenant } from './tenancy.ts';

export interface CertificationOptions {
  /** Also make and delete a RAID volume, which destroys what its drives hold. */
  raid?: boolean;
  /** Keep the whole exchange with the BMC. */
  record?: boolean;
}

export type CheckOutcome = {
  /**
   * `works`: it was read back. `accepted`: the BMC took it, and has no way to show it. `absent`: the BMC does not offer
   * it. `skipped`: it was not tried.
   */
  result: 'works' | 'accepted' | 'failed' | 'absent' | 'skipped';
  /** The way of writing that worked. */
  way: string | null;
  seconds: number;
  /** What was found, or why it failed. */
  message: string;
  /** The ways that were tried first, with the BMC's words. */
  failed_ways: WriteReport['failures'];
};

export type CertificationCheck = { name: string } & CheckOutcome;

/** What a certification has found so far. */
export type CertificationFacts = {
  raid: boolean;
  record: boolean;
  /** The machine before the first change. Missing until the BMC has answered. */
  before?: { device: { device: string; persistent: boolean } | null; hasMedium: boolean };
  checks: CertificationCheck[];
  not_put_back: string[];
};

export interface Certification {
  uuid: string;
  node: string;
  status: 'running' | 'ended' | 'aborted';
  /** It has ended, no check failed, and everything was put back. */
  ok: boolean;
  checks: CertificationCheck[];
  /** The checks still to come. The first is running. */
  pending: string[];
  /** If this is not empty, the node was put in maintenance. */
  not_put_back: string[];
  error: string | null;
}

export interface CertificationPlan {
  node: string;
  /** What will be done, in sentences. */
  plan: string[];
}

const spareStates: readonly ProvisionState[] = ['enroll', 'manageable', 'available'];

export const mayHaveTenant = (node: Node): boolean => holdsTenant(node) || holdsData(node) || isRestored(node);

export const runningNotice = (node: Node): string =>
  `its machine is on, and may run somebody's system. If it does not, run: wrought power off ${nodeLabel(node)}`;

/** Completes "Node N is not spare: "; undefined if it is. */
export function whyNotSpare(node: Node): string | undefined {
  const reasons: [boolean, string][] = [
    [holdsTenant(node), 'it has a tenant.'],
    [!spareStates.includes(node.provision_state), `it is "${node.provision_state}", not ${spareStates.join(' or ')}.`],
    [node.allocation_uuid !== null, 'it has an allocation.'],
    [node.instance_uuid !== null, 'it is reserved for an instance.'],
    [node.lessee !== null, 'it is leased to a project.'],
    [holdsData(node), "its disks still hold a tenant's data."],
    [isRestored(node) || node.fault === 'held after import', 'it is on hold, and may have a tenant.'],
    [node.machine_doubt !== null, `it may be another machine. ${node.machine_doubt}`],
    [node.disable_power_off, 'it has disable_power_off set.'],
    [node.power_state === 'power on' && !isErased(node), runningNotice(node)],
  ];
  return reasons.find(([applies]) => applies)?.[1];
}

export function describeCertification(node: Node, { raid }: CertificationOptions): string[] {
  return [
    `This holds node ${nodeLabel(node)} as "cleaning", for up to an hour on a real server, and erases no disk. Where its BMC can, it will:`,
    '- set each boot device, mount and eject a virtual CD, and change the locator light and the asset tag;',
    "- power the machine on, restart it, send an NMI, shut it down and cut its power. It starts into the firmware's setup, or else the agent, and never from a disk;",
    '- read the inventory, firmware versions, BIOS settings and RAID volumes, and open the serial console;',
    '- change the boot mode, Secure Boot and one harmless BIOS setting, with restarts where they are needed;',
    raid
      ? '- make one RAID volume of drives that are in no volume, and delete it. WHAT THOSE DRIVES HOLD IS LOST;'
      : '- leave RAID as it is;',
    `- put back each change, and leave the machine off and the node "${node.provision_state}".`,
  ];
}
