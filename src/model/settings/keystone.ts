import { flag, integer, list, text } from './kinds.ts';

/** For auth_strategy=keystone. settings/openstack.ts has the options with which Wrought itself signs in. */
export const keystoneSettings = {
  'keystone_authtoken.www_authenticate_uri': text(
    null,
    "Keystone's public URL, which a 401 names. By default the catalogue's, or else auth_url.",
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
};
