import { reasonToErase } from '../../model/disk-state.ts';
import type { Node } from '../../model/node.ts';
import type { Settings } from '../../model/settings/index.ts';
import { agentCapableDeploys } from './agent-based.ts';

export const cleansItself = (node: Node, settings: Settings): boolean =>
  node.automated_clean ?? settings['conductor.automated_clean'];

export const canErase = (node: Node, settings: Settings): boolean =>
  cleansItself(node, settings) && agentCapableDeploys.includes(node.deploy_interface);

/** False where the operator has chosen to erase only metadata. */
export const erasesWholly = (settings: Settings): boolean =>
  (settings['conductor.clean_step_priority_override']['deploy.erase_devices'] ??
    settings['deploy.erase_devices_priority']) !== 0;

/** Why a deploy of this node would run automated cleaning first, as the end of a sentence; null if it would not. */
export const erasesFirst = (node: Node, settings: Settings): string | null =>
  canErase(node, settings) ? reasonToErase(node) : null;

/** The steps that destroy data (apart from writing an image), and what each destroys. */
export const erasingSteps: Readonly<Record<string, string>> = {
  'deploy.erase_devices_metadata': 'the partition tables and signatures of every disk',
  'deploy.erase_devices': 'every disk, whole',
  'deploy.erase_devices_express': 'every disk, as far as that is quick',
  'deploy.erase_new_disks': 'the new RAID volumes',
  'deploy.burnin_disk': 'every disk, whole',
  'raid.delete_configuration': 'every RAID volume',
  'raid.create_configuration': 'the disks of the new RAID volumes',
  'raid.apply_configuration': 'the RAID volumes, and the disks of the new ones',
};

/** The two settings that move an erase step. Null leaves the agent's own priority. */
export const erasePriorities = (settings: Settings): Record<string, number | null> => ({
  'deploy.erase_devices': settings['deploy.erase_devices_priority'],
  'deploy.erase_devices_metadata': settings['deploy.erase_devices_metadata_priority'],
});
