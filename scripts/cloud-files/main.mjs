// Installs and runs the services for scripts/cloud. Each is a module in services/, which exports:
//   packages   Debian's packages for it
//   needs      other services that must be ready before it starts
//   catalog    its type and URL; it then also gets a user with its name
//   seat       more of Wrought's settings; left out if Wrought has no section for it
//   start()    prepares and starts it, fills it, and returns facts for cloud.json
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, renameSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { rootCertificates } from 'node:tls';
import { authtoken, debianRoot, signInOptions } from './kit.mjs';

const [action, ...asked] = process.argv.slice(2);
const services = {};

async function include(name) {
  const file = new URL(`services/${name}.mjs`, import.meta.url);
  if (!existsSync(file)) {
    const known = readdirSync(new URL('.', file)).map((each) => each.replace('.mjs', ''));
    throw new Error(`there is no service ${name}, only ${known.join(', ')}.`);
  }
  services[name] = await import(file);
  for (const other of services[name].needs ?? []) await include(other);
}

function writeSeatFlags() {
  const linked = Object.keys(services).filter((name) => services[name].seat);
  const sections = {
    keystone_authtoken: authtoken('ironic'),
    service_catalog: signInOptions('ironic'),
    ...Object.fromEntries(linked.map((name) => [name, { ...signInOptions('ironic'), ...services[name].seat }])),
  };
  const settings = Object.entries(sections).flatMap(([section, options]) =>
    Object.entries(options).map(([name, value]) => `${section}.${name}=${value}`),
  );
  const all = ['auth_strategy=keystone', 'rbac_service_role_elevated_access=true', ...settings];
  writeFileSync('seat.flags', all.map((each) => `--set=${each}\n`).join(''));
}

function install(root, packages) {
  execFileSync(debianRoot, ['unpack', root, 'trixie', ...packages], { stdio: 'inherit' });
  // A package's script would make this file, and Python's HTTP client does not load without it.
  const bundle = join(root, 'etc/ssl/certs/ca-certificates.crt');
  if (!existsSync(bundle)) writeFileSync(bundle, rootCertificates.join('\n'));
}

async function up(root) {
  writeFileSync('root', root);
  for (const folder of ['etc', 'log', 'data']) mkdirSync(folder, { recursive: true });
  execFileSync('ip', ['link', 'set', 'lo', 'up']);
  const facts = {};
  const starts = {};
  // A service may start beside Keystone. It waits for `identity` before its first call.
  const start = (name) =>
    (starts[name] ??= Promise.all((services[name].needs ?? []).map(start)).then(async () => {
      Object.assign(
        facts,
        await services[name].start({ services, facts, identity: () => start('keystone'), ready: start }),
      );
      console.log(`${name} is ready after ${process.uptime().toFixed(0)} s`);
    }));
  await Promise.all(Object.keys(services).map(start));
  writeSeatFlags();
  writeFileSync('cloud.json.part', `${JSON.stringify(facts, null, 2)}\n`);
  renameSync('cloud.json.part', 'cloud.json');
}

process.on('uncaughtException', (error) => {
  console.error(`scripts/cloud: ${error.message}`);
  process.exit(1);
});

for (const name of ['keystone', ...asked]) await include(name);
const names = Object.keys(services).sort();
const root = join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'wrought', `cloud-${names.join('-')}`);
const packages = names.flatMap((name) => services[name].packages);
if (action === 'up') await up(root);
else install(root, packages);
