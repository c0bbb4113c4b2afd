// The options with which Wrought signs in to an OpenStack service and finds it. Every such section has the same ones.
import { choice, flag, list, seconds, text } from './kinds.ts';

export const openstackSections = [
  'keystone_authtoken',
  'service_catalog',
  'glance',
  'swift',
  'neutron',
  'cinder',
  'nova',
] as const;
export type OpenStackSection = (typeof openstackSections)[number];

export const authTypes = ['', 'password', 'v3password', 'v3applicationcredential', 'http_basic', 'none'] as const;

export const connectionOptions = {
  auth_type: choice(
    authTypes,
    '',
    'How Wrought signs in: password or v3applicationcredential at Keystone; http_basic or none for a service without Keystone.',
  ),
  auth_section: choice(['', ...openstackSections], '', 'Sign in as this other section says.'),
  auth_url: text(null, "Keystone's URL."),
  username: text(null, "The user's name."),
  user_id: text(null, "The user's ID, in place of a name and a domain."),
  user_domain_name: text(null, "The user's domain."),
  user_domain_id: text(null, 'The same, by its ID.'),
  password: text(null, "The user's password."),
  project_name: text(null, 'The project to work in.'),
  project_id: text(null, 'The same, by its ID.'),
  project_domain_name: text(null, "That project's domain."),
  project_domain_id: text(null, 'The same, by its ID.'),
  default_domain_name: text(null, 'The domain of a user or a project that names none.'),
  default_domain_id: text(null, 'The same, by its ID.'),
  system_scope: text(null, 'With all, work in system scope instead of a project.'),
  domain_name: text(null, 'The domain to work in, instead of a project.'),
  domain_id: text(null, 'The same, by its ID.'),
  trust_id: text(null, 'The trust to work under, instead of a project.'),
  application_credential_id: text(null, "The application credential's ID."),
  application_credential_name: text(null, 'Its name, together with its user, in place of the ID.'),
  application_credential_secret: text(null, 'Its secret.'),

  valid_interfaces: list(['internal', 'public'], "Which of the catalogue's endpoints to use, best first."),
  interface: text(null, 'One interface, in place of valid_interfaces.'),
  region_name: text(null, 'The region of the endpoint. By default any.'),
  service_type: text(null, "The service's type in the catalogue. By default the usual one."),
  service_name: text(null, 'Its name, where the catalogue has several of that type.'),
  endpoint_override: text(null, "The service's URL, in place of the catalogue's."),

  cafile: text(null, "The authorities to trust, in place of the system's."),
  certfile: text(null, 'A client certificate, in PEM.'),
  keyfile: text(null, 'Its private key. By default in certfile.'),
  insecure: flag(false, 'Trust any certificate.'),
  timeout: seconds(60, 'Seconds that the service may stay silent in one call.'),
};

export type ConnectionOption = keyof typeof connectionOptions;
export type Connection = { readonly [Name in ConnectionOption]: (typeof connectionOptions)[Name]['default'] };

type InEverySection = {
  [Name in `${OpenStackSection}.${ConnectionOption}`]: Name extends `${string}.${infer Option extends ConnectionOption}`
    ? (typeof connectionOptions)[Option]
    : never;
};

export const connectionSettings = Object.fromEntries(
  openstackSections.flatMap((section) =>
    Object.entries(connectionOptions).map(([name, setting]) => [`${section}.${name}`, setting]),
  ),
) as InEverySection;

type ConnectionValues = { readonly [Name in keyof InEverySection]: InEverySection[Name]['default'] };

export const connectionOf = (settings: ConnectionValues, section: OpenStackSection): Connection =>
  Object.fromEntries(
    (Object.keys(connectionOptions) as ConnectionOption[]).map((name) => [name, settings[`${section}.${name}`]]),
  ) as Connection;

/** The options with which Wrought signs in to check its callers' tokens. */
export const tokenCheckerOf = (settings: ConnectionValues): Connection =>
  connectionOf(settings, settings['keystone_authtoken.auth_section'] || 'keystone_authtoken');

/** Whether the operator has linked Wrought to this section's service. */
export const isLinked = (settings: ConnectionValues, section: OpenStackSection): boolean =>
  (['auth_type', 'auth_section', 'auth_url', 'endpoint_override'] as const).some(
    (name) => settings[`${section}.${name}`],
  );

export const openstackSettings = {
  ...connectionSettings,
  'openstack.outage_timeout': seconds(900, 'For how long a step waits for an OpenStack service that is down.'),
};
