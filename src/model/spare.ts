// Which machines may be certified, and what is then done to them.
import type { CertificationOptions } from './certification.ts';
import { holdsData, isErased } from './disk-state.ts';
import { type Node, nodeLabel } from './node.ts';
import { isRestored } from './restore.ts';
import type { ProvisionState } from './states.ts';
import { holdsTenant } from './tenancy.ts';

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
