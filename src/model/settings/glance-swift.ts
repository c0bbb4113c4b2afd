// settings/openstack.ts has the options with which Wrought signs in to these services.
import { choice, flag, integer, text } from './kinds.ts';

export const glanceSwiftSettings = {
  ignore_project_check_for_admin_tasks: flag(
    true,
    "Let a system user or a service name any image in Glance. If false, the node's project must see that image too.",
  ),
  'glance.swift_temp_url_key': text(null, "The key that signs temporary URLs. By default that of Swift's account."),
  'glance.swift_temp_url_duration': integer(1200, 'Seconds for which a temporary URL works.', 1),
  'glance.swift_temp_url_cache_enabled': flag(
    false,
    'Give machines the same temporary URL for a while, for a caching proxy. It then works for up to twice as long.',
  ),
  'glance.swift_endpoint_url': text(null, "Swift's URL for machines, without the version. By default the catalogue's."),
  'glance.swift_api_version': text('v1', 'The version in a temporary URL.'),
  'glance.swift_account': text(null, "The account that holds Glance's images. By default that of swift.project_name."),
  'glance.swift_account_prefix': text('AUTH', "What comes before the project's ID in that default."),
  'glance.swift_container': text('glance', "The container that holds Glance's images."),
  'glance.swift_store_multiple_containers_seed': integer(0, "As in Glance's own settings.", 0, 32),

  'inventory.data_backend': choice(
    ['database', 'swift'],
    'database',
    "With swift, each node's newest inventory is kept in Swift too.",
  ),
  'inventory.swift_data_container': text('introspection_data_container', 'The container for inventories.'),
  'deploy.configdrive_use_object_store': flag(
    false,
    "Keep a deploy's config drive in Swift too, until its tenant goes.",
  ),
  'conductor.configdrive_swift_container': text('ironic_configdrive_container', 'The container for config drives.'),
  'agent.deploy_logs_storage_backend': choice(
    ['local', 'swift'],
    'local',
    "With swift, the agent's logs are kept in Swift too.",
  ),
  'agent.deploy_logs_swift_container': text('ironic_deploy_logs_container', "The container for the agent's logs."),
  'agent.deploy_logs_swift_days_to_expire': integer(30, 'Days after which Swift deletes those logs.', 1),
};
