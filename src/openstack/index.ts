// The one client for Wrought's own calls to OpenStack. interfaces/openstack.ts says how to use it.
import type { OpenStackService } from '../interfaces/openstack.ts';
import type { Settings } from '../model/settings/index.ts';
import { connectionOf, type OpenStackSection } from '../model/settings/openstack.ts';
import { type ServiceKind, serviceKinds } from './catalog.ts';
import { createService } from './service.ts';
import { createSession } from './session.ts';
import { createTransport } from './transport.ts';

const kinds: Record<OpenStackSection, ServiceKind> = {
  ...serviceKinds,
  keystone_authtoken: serviceKinds.keystone,
  service_catalog: serviceKinds.ironic,
};

export interface Link extends OpenStackService {
  close(): void;
}

/** Makes no request, so the OpenStack service may still be down. Throws if the section is incomplete. */
export function linkTo(settings: Settings, section: OpenStackSection): Link {
  const [given, where] = [connectionOf(settings, section), `${section}.`];
  // In keystone_authtoken, service_type names Wrought itself, and not the service to call.
  const connection = section === 'keystone_authtoken' ? { ...given, service_type: null } : given;
  const authSection = connection.auth_section || section;
  const auth = connectionOf(settings, authSection);
  if (authSection !== section && !auth.auth_type)
    throw new Error(`${where}auth_section names ${authSection}, which has no auth_type.`);
  const transport = createTransport(connection, where);
  const session = createSession(auth, `${authSection}.`, transport);
  if (['', 'none', 'http_basic'].includes(auth.auth_type) && !connection.endpoint_override)
    throw new Error(`Set ${where}auth_type to password or v3applicationcredential, or set ${where}endpoint_override.`);
  const service = createService({ kind: kinds[section], connection, where, session, transport });
  return { ...service, close: () => transport.close() };
}
