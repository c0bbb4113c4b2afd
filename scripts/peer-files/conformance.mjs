// Runs Ironic's conformance suite, unchanged, against a service that asks for no sign-in.
// It prints a line for each test: `pass`, `skip` or `fail`, and the test's name. Reasons go to standard error.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const [address, wanted = ''] = process.argv.slice(2);
const url = address.replace(/(\/v1)?\/*$/, '');
const read = async (path) => (await fetch(url + path)).json();
const [{ default_version }, { drivers }] = await Promise.all([read('/'), read('/v1/drivers')]);

// Tempest always signs in, and takes the service's address from its token.
const someone = { id: 'tempest', name: 'tempest', domain: { id: 'default', name: 'Default' } };
const catalog = [{ type: 'baremetal', endpoints: [{ url, interface: 'public', region: 'RegionOne' }] }];
const token = { user: someone, project: someone, catalog, expires_at: '9999-01-01T00:00:00Z' };
const identity = createServer((_request, response) => {
  response.writeHead(201, { 'content-type': 'application/json', 'x-subject-token': 'none' });
  response.end(JSON.stringify({ token }));
});
await once(identity.listen(0, '127.0.0.1'), 'listening');

const folder = mkdtempSync(join(tmpdir(), 'wrought-conformance-'));
const accounts = [{ project_name: 'tempest' }, { system: 'all' }].map((scope, i) => ({
  ...scope,
  username: `tempest-${i}`,
  password: 'none',
  roles: ['admin'],
}));
writeFileSync(join(folder, 'accounts.yaml'), JSON.stringify(accounts));
writeFileSync(
  join(folder, 'tempest.conf'),
  `[DEFAULT]
log_file = /mnt/tempest.log
[auth]
test_accounts_file = /mnt/accounts.yaml
use_dynamic_credentials = false
[baremetal]
driver = fake-hardware
enabled_hardware_types = ${drivers.map(({ name }) => name).join()}
max_microversion = ${default_version.version}
[enforce_scope]
ironic = false
[identity]
uri_v3 = http://127.0.0.1:${identity.address().port}/v3
[oslo_concurrency]
lock_path = /mnt
[service_available]
ironic = true
neutron = false
nova = false
`,
);
copyFileSync(new URL('report.py', import.meta.url), join(folder, 'report.py'));

const command = ['run', 'env', 'TEMPEST_CONFIG_DIR=/mnt', 'python3', 'report.py', wanted];
const suite = spawn(fileURLToPath(new URL('../peer', import.meta.url)), command, { cwd: folder, stdio: 'inherit' });
const [status] = await once(suite, 'close');
rmSync(folder, { recursive: true });
process.exit(status ?? 1);
