import { flag, integer, text } from './kinds.ts';

export const apiSettings = {
  'api.max_limit': integer(1000, 'The most records in one page of a list.', 1),
  'api.project_admin_can_manage_own_nodes': flag(true, "Let a project's admin enroll nodes for it, and delete them."),
  'api.bmc_timeout': integer(120, 'Seconds that a request waits for a BMC, such as to read the boot device.', 1),
  'conductor.allow_deleting_available_nodes': flag(true, 'Let a node be deleted while it is available.'),
  default_conductor_group: text('', 'The conductor group of a new node that names none.'),
  default_resource_class: text(null, 'The resource class of a new node that names none.'),
  default_portgroup_mode: text('active-backup', 'The bonding mode of a new port group that names none.'),
};
