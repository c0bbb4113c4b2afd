// Deploys one image to many simulated machines at once, each with the real agent, and checks every disk.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { sleep } from '../src/base/clock.ts';
import type { NodeView } from '../src/lab/operator.ts';
import { forEach, listNodes, p99During, send } from './client.ts';
import type { Image } from './images.ts';
import { cpuSeconds, peakMib, startChild } from './processes.ts';
import { type Scope, secondsOf } from './row.ts';
import { executable, type Service, startWrought } from './services.ts';

type Machine = { node: { name: string }; disks: [string] };

export interface Deployed {
  failures: number;
  seconds: number;
  downloads: number;
  /** Of the service, as are the figures below. */
  cpuSeconds: number;
  peakMib: number;
  p99: { idle: number; busy: number };
}

async function startMachines(scope: Scope, count: number): Promise<Machine[]> {
  const dir = scope.folder();
  const flags = ['--machines', String(count), '--dir', dir, '--boot-mode', 'bios'];
  // Real machines have processors of their own, so these yield to the service.
  const lab = startChild(scope, join(scope.folder(), 'lab.log'), 'nice', [
    process.execPath,
    executable,
    'lab',
    ...flags,
  ]);
  const description = (): Promise<string> => readFile(join(dir, 'lab.json'), 'utf8');
  await lab.until(description);
  return (JSON.parse(await description()) as { machines: Machine[] }).machines;
}

/** Yields the nodes that failed. */
async function driveAll(service: Service, machines: Machine[], target: string): Promise<NodeView[]> {
  await forEach(machines, ({ node }) =>
    send('PUT', `${service.url}/v1/nodes/${node.name}/states/provision`, { target }),
  );
  for (;;) {
    const nodes = await listNodes<NodeView>(service, 'fields=target_provision_state,last_error');
    if (nodes.every((node) => !node.target_provision_state || node.last_error))
      return nodes.filter((node) => node.last_error);
    await sleep(Math.max(100, machines.length));
  }
}

export async function deployAll(scope: Scope, image: Image, count: number, how = 'direct'): Promise<Deployed> {
  const set = { 'conductor.automated_clean': false, 'conductor.max_concurrent_deploy': count };
  const [service, machines] = await Promise.all([startWrought(scope, { set }), startMachines(scope, count)]);
  const more = { instance_info: image.instanceInfo, deploy_interface: how };
  await forEach(machines, ({ node }) => send('POST', `${service.url}/v1/nodes`, { ...node, ...more }));
  for (const target of ['manage', 'provide']) {
    const [failed] = await driveAll(service, machines, target);
    if (failed) throw new Error(`${target}: ${failed.last_error}`);
  }

  const probed = `${service.url}/v1/nodes/${machines[0]?.node.name}`;
  for (let warmUp = 0; warmUp < 500; warmUp++) await send('GET', probed);
  const idle = await p99During(probed, () => sleep(3000));
  const before = { cpu: cpuSeconds(service.pid()), downloads: image.downloads() };
  let failed: NodeView[] = [];
  let busy = 0;
  const seconds = await secondsOf(async () => {
    busy = await p99During(probed, async () => (failed = await driveAll(service, machines, 'active')));
  });
  const spent = { cpuSeconds: cpuSeconds(service.pid()) - before.cpu, peakMib: peakMib(service.pid()) };
  if (failed[0]) console.error(failed[0].last_error);
  else await forEach(machines, ({ disks }) => image.checkOn(disks[0]));
  return {
    failures: failed.length,
    seconds,
    downloads: image.downloads() - before.downloads,
    p99: { idle, busy },
    ...spent,
  };
}
