#!/usr/bin/env node
// Deploys one image to simulated machines, and prints the downloads, the time and the peak memory. Linux only.
//
//   node scripts/bench-images.mjs --mib 10240                (needs twice that much free disk)
//   node scripts/bench-images.mjs --mib 16 --machines 50
import { spawn } from 'node:child_process';
import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createReadStream, existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';

const text = (fallback) => ({ type: 'string', default: fallback });
const { values } = parseArgs({ options: { mib: text('1024'), machines: text('1'), deploy: text('direct') } });
const mib = Number(values.mib);
const executable = fileURLToPath(new URL('../dist/wrought.js', import.meta.url));
const folder = mkdtempSync(join(tmpdir(), 'wrought-bench-'));

// No block is zeros, so nothing along the way can skip it. The first holds an MBR with one partition.
const block = randomBytes(2 ** 20);
const head = Buffer.from(block).fill(0, 0, 4096);
head[450] = 0x83;
head.writeUInt32LE(2048, 454);
head.writeUInt32LE((mib - 1) * 2048, 458);
head.writeUInt16LE(0xaa55, 510);
function* image() {
  for (let index = 0; index < mib; index++) yield index === 0 ? head : block;
}

async function sha256(chunks) {
  const hash = createHash('sha256');
  for await (const chunk of chunks) hash.update(chunk);
  return hash.digest('hex');
}

const start = (...args) => spawn(process.execPath, [executable, ...args], { stdio: ['ignore', 'pipe', 'inherit'] });
const peakMib = ({ pid }) => Math.round(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1] / 1024);

let downloads = 0;
const origin = createServer((_, response) => {
  downloads++;
  pipeline(image(), response.writeHead(200, { 'content-length': mib * 2 ** 20 })).catch(() => {});
}).listen(0, '127.0.0.1');

const settings = [
  'conductor.automated_clean=false',
  'log_level=error',
  'machines.listen=127.0.0.1:0',
  `pxe.image_cache_size=${mib + 1}`,
];
const service = start(
  'serve',
  '--data-dir',
  join(folder, 'data'),
  '--listen',
  '127.0.0.1:0',
  ...settings.flatMap((each) => ['--set', each]),
);
const disks = `${Math.ceil(mib / 1024) + 4}G`;
const lab = start(
  'lab',
  '--machines',
  values.machines,
  '--dir',
  join(folder, 'lab'),
  '--disks',
  disks,
  '--boot-mode',
  'bios',
);

try {
  lab.stdout.resume();
  const [, url] = /listening on (\S+),/.exec(await once(service.stdout, 'data'));
  const description = join(folder, 'lab', 'lab.json');
  while (!existsSync(description) && lab.exitCode === null) await sleep(100);
  const { machines } = JSON.parse(readFileSync(description, 'utf8'));

  async function call(method, path, body) {
    const headers = { 'content-type': 'application/json', 'x-openstack-ironic-api-version': 'latest' };
    const answer = await fetch(`${url}/v1/${path}`, { method, headers, ...(body && { body: JSON.stringify(body) }) });
    if (!answer.ok) throw new Error(await answer.text());
    return answer.status === 202 ? null : answer.json();
  }
  async function drive({ node: { name } }, target, goal) {
    await call('PUT', `nodes/${name}/states/provision`, { target });
    for (;;) {
      const node = await call('GET', `nodes/${name}?fields=provision_state,last_error`);
      if (node.last_error) throw new Error(node.last_error);
      if (node.provision_state === goal) return;
      // Looking must not be most of what the service does.
      await sleep(Math.max(250, 30 * machines.length));
    }
  }

  const checksum = await sha256(image());
  const instance_info = {
    image_source: `http://127.0.0.1:${origin.address().port}/disk.raw`,
    image_checksum: checksum,
  };
  for (const { node } of machines)
    await call('POST', 'nodes', { ...node, instance_info, deploy_interface: values.deploy });
  await Promise.all(
    machines.map((machine) =>
      drive(machine, 'manage', 'manageable').then(() => drive(machine, 'provide', 'available')),
    ),
  );

  const began = performance.now();
  await Promise.all(machines.map((machine) => drive(machine, 'active', 'active')));
  const seconds = ((performance.now() - began) / 1000).toFixed(1);
  for (const {
    disks: [disk],
  } of machines) {
    const found = await sha256(createReadStream(disk, { end: mib * 2 ** 20 - 1, highWaterMark: 2 ** 20 }));
    if (found !== checksum) throw new Error(`${disk} does not hold the image.`);
  }
  console.log(
    `${machines.length} x ${mib} MiB over ${values.deploy}: ${downloads} download(s), ${seconds} s, ` +
      `peak memory ${peakMib(service)} MiB in the service and ${peakMib(lab)} MiB in the lab with its agents`,
  );
} finally {
  origin.close().closeAllConnections();
  const running = [service, lab].filter((child) => child.kill());
  await Promise.all(running.map((child) => once(child, 'exit')));
  rmSync(folder, { recursive: true, force: true });
}
