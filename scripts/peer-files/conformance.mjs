// Runs Ironic's conformance suite, unchanged, against a service that asks for no sign-in. Under `scripts/cloud net`,
// it signs in at that cloud's Keystone instead, and also runs the tests of roles.
// It prints a line for each test: `pass`, `skip` or `fail`, and the test's name. Reasons go to standard error.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const [address, wanted = ''] = process.argv.slice(2);
const url = address.replace(/(\/v1)?\/*$/, '');
const folder = mkdtempSync(join(tmpdir(), 'wrought-conformance-'));

/** Tempest always signs in, and takes the service's address from its token. */
async function withoutSignIn() {
  const someone = { id: 'tempest', name: 'tempest', domain: { id: 'default', name: 'Default' } };
  const catalog = [{ type: 'baremetal', endpoints: [{ url, interface: 'public', region: 'RegionOne' }] }];
  const token = { user: someone, project: someone, catalog, expires_at: '9999-01-01T00:00:00Z' };
  const identity = createServer((_request, response) => {
    response.writeHead(201, { 'content-type': 'application/json', 'x-subject-token': 'none' });
    response.end(JSON.stringify({ token }));
  });
  await once(identity.listen(0, '127.0.0.1'), 'listening');
  const accounts = [{ project_name: 'tempest' }, { system: 'all' }].map((scope, i) => ({
    ...scope,
    username: `tempest-${i}`,
    password: 'none',
    roles: ['admin'],
  }));
  writeFileSync(join(folder, 'accounts.yaml'), JSON.stringify(accounts));
  return {
    authUrl: `http://127.0.0.1:${identity.address().port}/v3`,
    auth: 'test_accounts_file = /mnt/accounts.yaml\nuse_dynamic_credentials = false',
  };
}

/** Tempest makes its own users and projects, as the cloud's admin. */
async function withKeystone({ auth_url, admin: { username, password, project_name } }) {
  const body = JSON.stringify({ username, password, scope: 'system' });
  const { token } = await (await fetch(`${url}/wrought/v1/sign-in/keystone`, { method: 'POST', body })).json();
  const admin = Object.entries({ username, password, project_name, domain_name: 'Default' });
  return {
    authUrl: auth_url,
    auth: ['create_isolated_networks = false', ...admin.map(([key, value]) => `admin_${key} = ${value}`)].join('\n'),
    headers: { 'x-auth-token': token },
  };
}

const cloud =
  process.env.WROUGHT_CLOUD && JSON.parse(readFileSync(join(process.env.WROUGHT_CLOUD, 'cloud.json'), 'utf8'));
const { authUrl, auth, headers } = await (cloud ? withKeystone(cloud) : withoutSignIn());
const read = async (path) => (await fetch(url + path, { headers })).json();
const [{ default_version }, { drivers }] = await Promise.all([read('/'), read('/v1/drivers')]);

writeFileSync(
  join(folder, 'tempest.conf'),
  `[DEFAULT]
log_file = /mnt/tempest.log
[auth]
${auth}
[baremetal]
driver = fake-hardware
enabled_hardware_types = ${drivers.map(({ name }) => name).join()}
max_microversion = ${default_version.version}
[enforce_scope]
ironic = ${Boolean(cloud)}
[identity]
uri_v3 = ${authUrl}
[oslo_concurrency]
lock_path = /mnt
[service_available]
ironic = true
neutron = ${Boolean(cloud?.endpoints?.neutron)}
nova = false
`,
);
copyFileSync(new URL('report.py', import.meta.url), join(folder, 'report.py'));

const command = ['run', 'env', 'TEMPEST_CONFIG_DIR=/mnt', 'python3', 'report.py', wanted];
const suite = spawn(fileURLToPath(new URL('../peer', import.meta.url)), command, { cwd: folder, stdio: 'inherit' });
const [status] = await once(suite, 'close');
rmSync(folder, { recursive: true });
process.exit(status ?? 1);
