// One QEMU machine from `enroll` to a booted guest: Wrought with its own agent, and the peer with Debian's.
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { createServer, request as httpRequest } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { sleep } from '../../src/base/clock.ts';
import type { JsonObject } from '../../src/base/json.ts';
import { run } from '../../src/base/spawn.ts';
import { buildBootCd } from '../../src/images/cache/boot-cd.ts';
import { serveImage } from '../../src/lab/image-server.ts';
import { type LabMachine, startLab } from '../../src/lab/index.ts';
import { readJournal } from '../../src/lab/kit/journal.ts';
import { ApiRefused, operate } from '../../src/lab/operator.ts';
import { serialLogOf } from '../../src/lab/qemu/index.ts';
import { openCd, serveVirtualCd } from '../../src/ramdisk/cd.ts';
import { cached } from '../../src/ramdisk/debian.ts';
import { buildTenantImage, ensureRamdisk } from '../../src/ramdisk/index.ts';
import { ramdiskKernelArgs } from '../../src/wire/kernel-line.ts';
import { stockRamdisk } from '../../test/support/stock-ramdisk.ts';
import { type Bench, type Row, type Scope, secondsOf, withScope } from '../row.ts';
import { startPeer, startWrought } from '../services.ts';

const pollMs = 100;
const longestRunMs = 1_800_000;

/** Quicker than its defaults: the agent heartbeats about every 5 s, and neither the CD nor the image is copied first. */
const peerSettings = `[api]
ramdisk_heartbeat_timeout = 10
[deploy]
fast_track = true
erase_devices_priority = 0
ramdisk_image_download_source = http
[agent]
image_download_source = http
deploy_logs_collect = on_failure
[inspector]
power_off = false
# It wants an address, although the one on the finished CD is what counts.
[service_catalog]
endpoint_override = http://127.0.0.1
`;

/** The peer refuses a request while it holds the node's lock. */
async function unlessLocked<T>(call: () => Promise<T>): Promise<T> {
  for (; ; await sleep(pollMs)) {
    try {
      return await call();
    } catch (error) {
      if (!(error instanceof ApiRefused) || error.status !== 409) throw error;
    }
  }
}

async function guestIsReady({ hardware, journal }: LabMachine, signal: AbortSignal): Promise<void> {
  const log = serialLogOf(hardware);
  while (!existsSync(log) || !readFileSync(log, 'latin1').includes('wrought-tenant: ready')) {
    if (readJournal(journal).some(({ event }) => event === 'boot-failed')) throw new Error('The guest did not boot.');
    await sleep(pollMs, signal);
  }
}

interface Side {
  name: string;
  url: string;
  driverInfo?: JsonObject;
  instanceInfo: JsonObject;
}

/** The seconds from the request that creates the node to the guest's last line. */
async function provision(bench: Bench, scope: Scope, { name, url, driverInfo, instanceInfo }: Side): Promise<number> {
  // The stock ramdisk does not fit into less.
  const lab = await startLab({ dir: scope.folder(), machines: 1, qemu: true, memoryMib: 2048 });
  scope.defer(() => lab.close());
  const machine = lab.machines[0] as LabMachine;
  const signal = AbortSignal.timeout(longestRunMs);
  const api = operate(url, { pollMs, signal });
  let uuid = '';
  const laps: Record<string, () => Promise<unknown>> = {
    async manage() {
      uuid = await api.enroll(machine, { driver_info: { ...machine.node.driver_info, ...driverInfo } });
      await unlessLocked(() => api.drive(uuid, 'manage'));
    },
    inspect: () => unlessLocked(() => api.drive(uuid, 'inspect')),
    clean: () => unlessLocked(() => api.drive(uuid, 'provide')),
    async deploy() {
      await unlessLocked(() => api.set(uuid, 'instance_info', instanceInfo));
      await unlessLocked(() => api.drive(uuid, 'active', { configdrive: { meta_data: { hostname: 'bench' } } }));
    },
    guest: () => guestIsReady(machine, signal),
  };
  const times: [string, number][] = [];
  for (const [lap, work] of Object.entries(laps)) times.push([lap, await secondsOf(work)]);
  const boots = readJournal(machine.journal).filter((entry) => entry.event === 'boot' && entry.into === 'agent').length;
  bench.say(`${name}: ${times.map(([lap, s]) => `${lap} ${s.toFixed(1)} s`).join(', ')}; boots of the agent: ${boots}`);
  return times.reduce((sum, [, seconds]) => sum + seconds, 0);
}

async function stockCd(bench: Bench): Promise<string> {
  const { kernel, initramfs } = await stockRamdisk({ report: (text) => bench.say(text) });
  const folder = await cached('stock-cd', [initramfs, ramdiskKernelArgs], false, async (work) => {
    const workshop = {
      folder: work,
      checkFit() {},
      stepAside() {},
      reserve: async () => {},
      signal: AbortSignal.timeout(longestRunMs),
    };
    await buildBootCd({ kernel, ramdisk: initramfs, parameters: ramdiskKernelArgs, forAgent: true }, workshop);
  });
  return join(folder, 'cd');
}

/** A lab guest reaches one port of the host. For the peer, this one has the CD, the image and its API. */
async function startGateway(scope: Scope, cdPath: string, peerUrl: string, imageUrl: string): Promise<string> {
  const cd = await openCd(cdPath);
  const server = createServer((request, response) => {
    if (request.url === '/agent.iso') {
      const kernelWords = `ipa-api-url=${url} ipa-inspection-collectors=default`;
      const serving = serveVirtualCd({ request, response, cd, settings: { api_url: url }, kernelWords });
      return void serving.catch(() => response.destroy());
    }
    const target = request.url === new URL(imageUrl).pathname ? imageUrl : peerUrl + request.url;
    const onward = httpRequest(target, { method: request.method, headers: request.headers }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode ?? 502, answer.headers)),
    );
    request.pipe(onward.on('error', () => response.destroy()));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  scope.defer(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return url;
}

export const qemu: Row = {
  name: 'qemu',
  summary: 'A QEMU machine from enroll to a booted guest: inspect, metadata clean, deploy',
  peer: 'compared',
  async run(bench, scope) {
    const built = scope.folder();
    await ensureRamdisk(built, { report: (text) => bench.say(text) });
    await buildTenantImage(join(built, 'tenant.qcow2'));
    const image = await serveImage(readFileSync(join(built, 'tenant.qcow2')), 'tenant.qcow2');
    scope.defer(() => image.close());
    const cd = bench.withPeer ? await stockCd(bench) : undefined;

    async function withWrought(own: Scope): Promise<number> {
      const folder = own.folder();
      await run('cp', ['-al', join(built, 'ramdisk'), folder]);
      const set = { 'deploy.fast_track': true, 'deploy.erase_devices_priority': 0 };
      const { url } = await startWrought(own, { folder, set });
      return provision(bench, own, { name: 'Wrought', url, instanceInfo: image.instanceInfo });
    }

    async function withPeer(own: Scope, cdPath: string): Promise<number> {
      const { url } = await startPeer(bench, own, peerSettings);
      const gateway = await startGateway(own, cdPath, url, image.url);
      const instanceInfo = { ...image.instanceInfo, image_source: `${gateway}/tenant.qcow2` };
      return provision(bench, own, {
        name: 'Ironic',
        url,
        driverInfo: { deploy_iso: `${gateway}/agent.iso` },
        instanceInfo,
      });
    }

    await bench.repeat(async () => {
      const wrought = await withScope(withWrought);
      const other = cd ? await withScope((own) => withPeer(own, cd)) : undefined;
      return [
        { work: 'A QEMU machine from enroll to a booted guest', unit: 's', wrought, other, target: { atMost: 1 / 3 } },
      ];
    });
  },
};
