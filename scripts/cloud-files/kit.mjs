// What the services' modules share. The current folder is the cloud's, and its programs see it as /mnt.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, copyFileSync, cpSync, existsSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

export const debianRoot = fileURLToPath(new URL('../debian-root', import.meta.url));
export const authUrl = 'http://127.0.0.1:5000/v3';
export const region = 'RegionOne';
export const password = 'password';

/** How a service's own user signs in. */
export const signInOptions = (username) => ({
  auth_type: 'password',
  auth_url: authUrl,
  username,
  password,
  project_name: 'service',
  user_domain_id: 'default',
  project_domain_id: 'default',
});

/** A service's section [keystone_authtoken]. */
export const authtoken = (username) => ({
  ...signInOptions(username),
  www_authenticate_uri: authUrl,
  service_token_roles_required: true,
});

/** Writes etc/NAME.conf, with NAME.extra.conf after it, and returns the flag that names it. */
export function configure(name, sections) {
  const lines = Object.entries(sections).flatMap(([section, options]) => [
    `[${section}]`,
    ...Object.entries(options).map(([key, value]) => `${key} = ${value}`),
  ]);
  const extra = existsSync(`${name}.extra.conf`) ? readFileSync(`${name}.extra.conf`, 'utf8') : '';
  writeFileSync(`etc/${name}.conf`, `${lines.join('\n')}\n${extra}`);
  return `--config-file=/mnt/etc/${name}.conf`;
}

function launch(name, command) {
  const log = openSync(`log/${name}.log`, 'a');
  const inRoot = ['run', readFileSync('root', 'utf8'), 'env', 'PYTHONWARNINGS=ignore', ...command];
  const child = spawn(debianRoot, inRoot, { detached: true, stdio: ['ignore', log, log] });
  closeSync(log);
  return child;
}

const failure = (name) => new Error(`${name} failed:\n${readFileSync(`log/${name}.log`, 'utf8').slice(-2000)}`);

/** Runs the commands in turn, unless they succeeded at an earlier start in this folder. */
export async function prepare(name, ...commands) {
  if (existsSync(`data/${name}.prepared`)) return;
  for (const command of commands) if ((await once(launch(name, command), 'exit'))[0] !== 0) throw failure(name);
  writeFileSync(`data/${name}.prepared`, '');
}

/** Runs the command while NAME.off does not exist. `onEnd` is called if it ends by itself. */
function supervise(name, command, { mayStart = () => true, mayRun = () => true, onEnd = () => {} }) {
  let child;
  setInterval(() => {
    if (child && (child.exitCode ?? child.signalCode) !== null) child = onEnd();
    if (!existsSync(`${name}.off`) && mayRun()) child ??= mayStart() ? launch(name, command) : undefined;
    else if (child) {
      process.kill(-Number(child.pid), 'SIGKILL');
      child = undefined;
    }
  }, 100);
}

/** Keeps a daemon running, except while NAME.off exists. If it ends by itself, so does the cloud. */
export function keepRunning(name, command) {
  supervise(name, command, {
    onEnd() {
      throw failure(name);
    },
  });
}

/**
 * For a client of the bare-metal API. It starts once that answers, and again if it gives up.
 * With `endsWithSeat` it also starts anew after each time that the API was gone.
 */
export function keepRunningWithSeat(name, command, { endsWithSeat = false } = {}) {
  let isTaken = false;
  setInterval(async () => (isTaken = await isOpen(6385)), 250);
  supervise(name, command, { mayStart: () => isTaken, mayRun: () => isTaken || !endsWithSeat });
}

async function isOpen(port) {
  const socket = connect(port, '127.0.0.1');
  return once(socket, 'connect').then(
    () => Boolean(socket.destroy()),
    () => false,
  );
}

export const awaitPort = (port) => until(`Port ${port}`, () => isOpen(port));

/** The command that calls a Python module's main(). Debian has the launchers in packages that set up system services. */
export const program = (module, ...words) => [
  'EVENTLET_NO_GREENDNS=yes',
  'python3',
  '-c',
  `import sys; sys.argv[0] = '${module.split('.')[0]}-${module.split('.').at(-1)}'; from ${module} import main; sys.exit(main())`,
  ...words,
];

/** Lets the command import the modules in plugins/. */
export function withPlugins(command) {
  cpSync(new URL('plugins', import.meta.url), 'etc/plugins', { recursive: true });
  return ['PYTHONPATH=/mnt/etc/plugins', ...command];
}

/** The command that serves the WSGI application of a Python module. */
export function wsgi(module, port) {
  copyFileSync(new URL('wsgi.py', import.meta.url), 'etc/wsgi.py');
  return ['python3', '/mnt/etc/wsgi.py', module, String(port)];
}

/** Waits until `check` yields something, and returns that. An error counts as "not yet". */
export async function until(what, check) {
  for (const deadline = Date.now() + 600_000; Date.now() < deadline; await sleep(100)) {
    const result = await check().catch(() => undefined);
    if (result) return result;
  }
  throw new Error(`${what} did not come within ten minutes. See log/.`);
}

async function send(method, url, body, headers) {
  const isBytes = Buffer.isBuffer(body);
  const answer = await fetch(url, {
    method,
    headers: { ...(body && { 'content-type': `application/${isBytes ? 'octet-stream' : 'json'}` }), ...headers },
    ...(body && { body: isBytes ? body : JSON.stringify(body) }),
  });
  const text = await answer.text();
  if (!answer.ok) throw new Error(`${method} ${url} answered ${answer.status}: ${text}`);
  return { headers: answer.headers, body: /^[[{]/.test(text) ? JSON.parse(text) : text };
}

/** Waits for the service at `url`, and returns a function that calls it, by default as the admin. */
export async function apiAt(url, { username = 'admin', project = 'admin', headers = {} } = {}) {
  await until(url, () => fetch(url).then((answer) => answer.arrayBuffer()));
  const domain = { id: 'default' };
  const identity = { methods: ['password'], password: { user: { name: username, password, domain } } };
  const auth = { identity, scope: { project: { name: project, domain } } };
  const token = (await send('POST', `${authUrl}/auth/tokens`, { auth })).headers.get('x-subject-token');
  return async (method, path, body) =>
    (await send(method, url + path, body, { 'x-auth-token': token, ...headers })).body;
}

/** The record of that kind and name, which is created if there is none. For APIs that wrap a record in its kind. */
export async function findOrCreate(api, kind, fields) {
  const found = (await api('GET', `/${kind}s?name=${fields.name}`))[`${kind}s`].find(
    ({ name }) => name === fields.name,
  );
  return found ?? (await api('POST', `/${kind}s`, { [kind]: fields }))[kind];
}
