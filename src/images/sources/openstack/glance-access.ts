// Decides which of Glance's images a node may use. Wrought's own token sees them all, so Glance doesn't decide it.
import { choiceOf, isTenantUrl } from '../../../model/instance/tenant-urls.ts';
import type { Node } from '../../../model/node.ts';
import type { Settings } from '../../../model/settings/index.ts';

export interface Rights {
  /** Whose private images, and images shared with whom, the node may use. */
  projects: string[];
  /** The operator chose the image, and may choose any. */
  anyImage: boolean;
}

/** `ownProject` is the one that Wrought signs in to. */
export function rightsTo(reference: string, node: Node, settings: Settings, ownProject: string | undefined): Rights {
  const { owner, lessee, instance_info, driver_info } = node;
  const inSettings = [settings['conductor.deploy_kernel_by_arch'], settings['conductor.deploy_ramdisk_by_arch']].some(
    (each) => Object.values(each).includes(reference),
  );
  // The agent erases the disks, so its files are never looked for among a lessee's images.
  const forAgent = inSettings || Object.values(driver_info).includes(reference);
  const byTenant = !inSettings && isTenantUrl(node, reference);
  // Nova writes project_id. It counts only where no tenant chose the image, since a tenant can write it too.
  const projects = byTenant
    ? [owner, ...(forAgent ? [] : [lessee])].filter((project) => isTenantUrl(node, choiceOf(project, reference)))
    : [ownProject, owner, ...(forAgent ? [] : [lessee, instance_info.project_id])];
  return {
    projects: projects.filter((each) => typeof each === 'string'),
    anyImage: !byTenant && settings.ignore_project_check_for_admin_tasks,
  };
}
