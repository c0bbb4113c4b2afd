#!/usr/bin/env node
// The same crash on Wrought and on Ironic: kill -9 while every node deploys, a restart, and a count of what came through
// within four times the length of a deploy.
//
//   node scripts/compare-crash.mjs --ironic PROGRAM [--nodes 50] [--seconds 30]
//
// `PROGRAM serve PORT DIR` must run Ironic on 127.0.0.1:PORT without sign-in, keep its state in DIR, and add the settings
// in DIR/extra.conf. Without --ironic, only Wrought is tried.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';

const { values } = parseArgs({
  options: {
    ironic: { type: 'string', default: '' },
    nodes: { type: 'string', default: '50' },
    seconds: { type: 'string', default: '30' },
  },
});
const executable = fileURLToPath(new URL('../dist/wrought.js', import.meta.url));

const commands = {
  Wrought(port, dir) {
    const place = ['--listen', `127.0.0.1:${port}`, '--data-dir', dir];
    return [process.execPath, [executable, 'serve', ...place, '--set', `fake.deploy_delay=${values.seconds}`]];
  },
  Ironic(port, dir) {
    writeFileSync(join(dir, 'extra.conf'), `[fake]\ndeploy_delay = ${values.seconds}\n`);
    return [values.ironic, ['serve', String(port), dir]];
  },
};

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

async function until(what, isSo) {
  for (const deadline = Date.now() + 600_000; !(await isSo().catch(() => false)); await sleep(1000))
    if (Date.now() > deadline) throw new Error(`Gave up waiting until ${what}.`);
}

async function crash(name) {
  const [port, dir] = [await freePort(), mkdtempSync(join(tmpdir(), 'wrought-crash-'))];
  async function call(method, path, body) {
    const headers = { 'X-OpenStack-Ironic-API-Version': '1.81', 'Content-Type': 'application/json' };
    const response = await fetch(`http://127.0.0.1:${port}/v1/${path}`, {
      method,
      headers,
      body: JSON.stringify(body),
    });
    if (!response.ok) throw new Error(`${name}: ${method} ${path}: ${await response.text()}`);
    return JSON.parse((await response.text()) || 'null');
  }
  const list = async () => (await call('GET', 'nodes?fields=uuid,provision_state,reservation,last_error')).nodes;
  const allAre = (state) => (nodes) => nodes.every((node) => node.provision_state === state);
  async function tellAll(target) {
    await until('no node is locked', async () => (await list()).every((node) => !node.reservation));
    for (const { uuid } of await list()) await call('PUT', `nodes/${uuid}/states/provision`, { target });
  }

  // In a process group of its own, so that the kill reaches all of Ironic's processes.
  const start = () => spawn(...commands[name](port, dir), { detached: true, stdio: 'ignore' });
  let service = start();
  const kill = () => process.kill(-service.pid, 'SIGKILL');
  function cleanUp() {
    if (service.exitCode === null && service.signalCode === null) kill();
    rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
  }
  process.once('exit', cleanUp);

  await until(`${name} answers`, async () => (await call('GET', 'drivers')).drivers.length > 0);
  const node = { driver: 'fake-hardware', deploy_interface: 'fake', automated_clean: false };
  for (let made = 0; made < Number(values.nodes); made++) await call('POST', 'nodes', node);
  for (const [verb, state] of Object.entries({ manage: 'manageable', provide: 'available' })) {
    await tellAll(verb);
    await until(`all are ${state}`, () => list().then(allAre(state)));
  }
  await tellAll('active');
  if (!allAre('deploying')(await list())) throw new Error(`${name}: not every node is deploying. Raise --seconds.`);

  kill();
  await once(service, 'close');
  service = start();
  // Ironic leaves some nodes deploying, with nothing working on them.
  const patience = Date.now() + 4000 * Number(values.seconds);
  const hasEnded = (node) => node.provision_state !== 'deploying' || Date.now() > patience;
  await until('no node deploys', async () => (await list()).every(hasEnded));
  const outcomes = new Map();
  for (const { uuid, provision_state, last_error } of await list()) {
    const outcome = [provision_state, last_error?.replaceAll(uuid, 'NODE')].filter(Boolean).join(': ');
    outcomes.set(outcome, (outcomes.get(outcome) ?? 0) + 1);
  }
  for (const [outcome, count] of outcomes) console.log(`${name}: ${count} of ${values.nodes} ${outcome}`);
  process.off('exit', cleanUp);
  cleanUp();
}

for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(1));
await Promise.all(['Wrought', ...(values.ironic ? ['Ironic'] : [])].map(crash));
