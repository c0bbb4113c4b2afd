import { choice, flag, integer, list, text } from './kinds.ts';

/** For auth_strategy=keystone. settings/openstack.ts has the options with which Wrought itself signs in. */
export const keystoneSettings = {
  'keystone_authtoken.www_authenticate_uri': text(
    null,
    "Keystone's public URL, which a 401 names. By default auth_url.",
  ),
  'keystone_authtoken.token_cache_time': integer(
    300,
    "Seconds for which Keystone's word on a token is kept, so a revoked token may work for that long. With -1 or 0, every request asks.",
    -1,
  ),
  'keystone_authtoken.service_token_roles': list(['service'], 'The roles that make an X-Service-Token count.'),
  'keystone_authtoken.service_token_roles_required': flag(false, 'Refuse an X-Service-Token with none of those roles.'),
  rbac_service_role_elevated_access: flag(
    false,
    'Give the role service in rbac_service_project_name the rights of a system member, on every node. Nova and Neutron need it, unless they use system scope.',
  ),
  rbac_service_project_name: text('service', "The project of OpenStack's own users."),
  'oslo_policy.policy_file': text(
    null,
    "Rules for Keystone's users that replace the default ones. By default policy.yaml, if there is one beside the settings file.",
  ),
  'oslo_policy.policy_dirs': list(
    [],
    'Folders with more such files, read after it. By default policy.d in the same place.',
  ),
  'oslo_policy.enforce_scope': choice(['true'], 'true', "Always true: a token's scope counts."),
  'oslo_policy.enforce_new_defaults': choice(
    ['true'],
    'true',
    "Always true: Ironic's roles of before 2021, such as baremetal_admin, count only where the policy file names them.",
  ),
};
