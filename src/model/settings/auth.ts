import { choice, flag, integer, list, type Setting, seconds, text } from './kinds.ts';

const signInMethods = ['local', 'http_basic', 'token', 'oidc', 'keystone'] as const;
export type SignInMethod = (typeof signInMethods)[number];

const isMethod = (name: string): name is SignInMethod => signInMethods.some((method) => method === name);

const authStrategy: Setting<readonly (SignInMethod | 'noauth')[]> = {
  default: ['local'],
  help: "How callers sign in: noauth, or any of local, http_basic, token, oidc and keystone. With local, the service's own user and root need nothing, and others need a token.",
  parse(value) {
    const names: readonly string[] = list([], '')
      .parse(value)
      .map((name) => name.toLowerCase());
    if (names.length === 1 && names[0] === 'noauth') return ['noauth'];
    if (names.length > 0 && names.every(isMethod)) return names;
    throw new Error(`must be noauth, or one or more of ${signInMethods.join(', ')}`);
  },
};

export const authSettings = {
  auth_strategy: authStrategy,
  http_basic_auth_user_file: text(null, 'The htpasswd file for http_basic, with bcrypt hashes.'),
  'auth.max_failures': integer(10, 'Failed sign-ins that one address may make in auth.failure_window.', 1),
  'auth.failure_window': seconds(60, 'For how long failed sign-ins count.'),

  'oidc.issuer': text(null, 'The URL of the OpenID Connect provider, exactly as in the iss claim of its tokens.'),
  'oidc.audience': text(null, 'The value that the aud claim must have.'),
  'oidc.client_id': text(null, 'A public client of the provider, with which the web page signs its users in.'),
  'oidc.scope': text('openid profile', 'The scopes that the web page asks the provider for.'),
  'oidc.user_claim': text('sub', 'The claim that names the user in history.'),
  'oidc.roles_claim': text('roles', 'The claim that lists roles. Dots lead into objects: realm_access.roles.'),
  'oidc.project_claim': text('project_id', 'The claim that names the project.'),
  'oidc.default_scope': choice(
    ['none', 'system'],
    'none',
    'The scope of a token that has neither a project nor the claim system_scope=all. With none it is refused.',
  ),

  'api.allow_anyone_on_the_network_without_sign_in': flag(
    false,
    'Listen beyond loopback, and ask nobody to sign in unless auth_strategy names token, http_basic, oidc or keystone. Whoever reaches the port can then wipe every machine.',
  ),
  'api.public_endpoint': text(
    null,
    'The URL under which clients reach the API, for links. By default that of the request.',
  ),
  'api.allowed_hosts': list([], 'More names that the Host header may have; *.example.org and * work.'),
  'oslo_middleware.enable_proxy_headers_parsing': flag(
    false,
    'Believe X-Forwarded-For, -Host and -Proto from api.trusted_proxies.',
  ),
  'api.trusted_proxies': list(['127.0.0.0/8', '::1'], 'The addresses or networks of reverse proxies.'),

  'api.enable_ssl_api': flag(false, 'Serve the API over TLS.'),
  'api.cert_file': text(null, "The API's certificate and its chain, in PEM."),
  'api.key_file': text(null, 'The private key of api.cert_file.'),
  'api.client_ca_file': text(null, 'If set, API clients need a certificate from one of these authorities.'),
  'api.tls_minimum_version': choice(['1.2', '1.3'], '1.2', 'The oldest TLS version that either listener speaks.'),
  'api.tls_ciphers': text(null, "The ciphers of both listeners, in OpenSSL's syntax."),
  'machines.enable_tls': flag(
    false,
    "Show machines.cert_file to BMCs and firmware, and take no call-back over plain HTTP. Wrought's agent uses TLS without it.",
  ),
  'machines.cert_file': text(null, 'The certificate of the listener for machines. By default api.cert_file.'),
  'machines.key_file': text(null, 'The private key of machines.cert_file. By default api.key_file.'),
  'machines.client_ca_file': text(null, 'If set, machines need a certificate from one of these authorities.'),
};
