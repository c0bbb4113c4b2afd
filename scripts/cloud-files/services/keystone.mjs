// Keystone, with the catalogue, a user for each service, and the tenants alice and bob.
import { writeFileSync } from 'node:fs';
import { apiAt, authUrl, configure, findOrCreate, keepRunning, password, prepare, region, wsgi } from '../kit.mjs';

export const packages = ['python3-keystone'];

const interfaces = ['public', 'internal', 'admin'];
const seat = { type: 'baremetal', url: 'http://127.0.0.1:6385' };

async function createAccount(api, username, project_name, ...roles) {
  const project = await findOrCreate(api, 'project', { name: project_name, domain_id: 'default' });
  const user = await findOrCreate(api, 'user', { name: username, domain_id: 'default', password });
  for (const name of roles)
    await api(
      'PUT',
      `/projects/${project.id}/users/${user.id}/roles/${(await findOrCreate(api, 'role', { name })).id}`,
    );
  return { username, password, user_id: user.id, project_name, project_id: project.id };
}

async function register(api, name, { type, url }) {
  const { id: service_id } = await findOrCreate(api, 'service', { name, type });
  if ((await api('GET', `/endpoints?service_id=${service_id}`)).endpoints.length > 0) return;
  for (const each of interfaces)
    await api('POST', '/endpoints', { endpoint: { service_id, interface: each, region_id: region, url } });
}

function writeCloudsYaml(accounts) {
  const cloudOf = (username, scope) => ({
    region_name: region,
    auth: { auth_url: authUrl, username, password, user_domain_id: 'default', ...scope },
  });
  const clouds = { system: cloudOf('admin', { system_scope: 'all' }) };
  for (const { username, project_id } of accounts) clouds[username] = cloudOf(username, { project_id });
  writeFileSync('clouds.yaml', `${JSON.stringify({ clouds }, null, 2)}\n`);
}

export async function start({ services }) {
  const keys = { key_repository: '/mnt/data/keystone-keys' };
  const settings = configure('keystone', {
    database: { connection: 'sqlite:////mnt/data/keystone.db', sqlite_synchronous: false },
    // One process, so a cache in its memory is never stale.
    cache: { enabled: true, backend: 'dogpile.cache.memory' },
    identity: { password_hash_rounds: 4 },
    fernet_tokens: keys,
    fernet_receipts: keys,
    credential: keys,
  });
  const manage = (...words) => ['keystone-manage', settings, ...words];
  await prepare(
    'keystone',
    manage('db_sync'),
    manage('fernet_setup', '--keystone-user=root', '--keystone-group=root'),
    manage(
      'bootstrap',
      `--bootstrap-password=${password}`,
      `--bootstrap-region-id=${region}`,
      ...interfaces.map((each) => `--bootstrap-${each}-url=${authUrl}`),
    ),
  );
  // On SQLite, two first sign-ins at once fail with "database is locked".
  keepRunning('keystone', ['ONE_AT_A_TIME=1', 'OS_KEYSTONE_CONFIG_DIR=/mnt/etc', ...wsgi('keystone.wsgi.api', 5000)]);

  const api = await apiAt(authUrl);
  const listed = Object.entries(services).flatMap(([name, { catalog }]) => (catalog ? [[name, catalog]] : []));
  const [endpoints, users] = [{}, {}];
  for (const [name, catalog] of [['ironic', seat], ...listed]) {
    await register(api, name, catalog);
    users[name] = await createAccount(api, name, 'service', 'admin', 'service');
    endpoints[name] = catalog.url;
  }
  const admin = await createAccount(api, 'admin', 'admin');
  const tenants = [
    await createAccount(api, 'alice', 'alice', 'member'),
    await createAccount(api, 'bob', 'bob', 'member'),
  ];
  writeCloudsYaml([admin, users.ironic, ...tenants]);
  return { auth_url: authUrl, region, endpoints, admin, service: users.ironic, tenants };
}
