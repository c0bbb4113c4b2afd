import { run } from '../../src/base/spawn.ts';
import { peerCommand } from '../../test/support/peer.ts';
import { forEach, send } from '../client.ts';
import { type Row, secondsOf } from '../row.ts';
import { executable, type Service, startPeer, startWrought } from '../services.ts';
import { median } from '../table.ts';

const names = Array.from({ length: 100 }, (_, index) => `bench-${index}-node`);

async function filled(service: Service): Promise<Service> {
  await forEach(names, (name) => send('POST', `${service.url}/v1/nodes`, { name, driver: 'fake-hardware' }));
  return service;
}

/** The median of five calls, each of which must print `expected`. */
async function secondsOfCommand([program = '', ...args]: string[], url: string, expected = names): Promise<number> {
  const timings: number[] = [];
  while (timings.length < 5) {
    let printed = '';
    const env = { OS_AUTH_TYPE: 'none', OS_ENDPOINT: url };
    timings.push(await secondsOf(async () => (printed = (await run(program, args, { env })).stdout)));
    if (!expected.every((name) => printed.includes(name))) throw new Error(`${args.join(' ')} left out a node.`);
  }
  return median(timings);
}

export const cli: Row = {
  name: 'cli',
  summary: '`wrought get nodes` against `baremetal node list`, with 100 nodes',
  peer: 'compared',
  async run(bench, scope) {
    const ours = await filled(await startWrought(scope));
    const peer = bench.withPeer ? await filled(await startPeer(bench, scope)) : undefined;
    const inChroot = [peerCommand, 'run'];
    await bench.repeat(async () => {
      const wrought = await secondsOfCommand([process.execPath, executable, 'get', 'nodes'], ours.url);
      // Entering the chroot is not the client's doing.
      const other =
        peer &&
        (await secondsOfCommand([...inChroot, 'baremetal', 'node', 'list'], peer.url)) -
          (await secondsOfCommand([...inChroot, 'true'], peer.url, []));
      return [{ work: 'list 100 nodes', unit: 's', wrought, other, target: { atMost: 1 / 5 } }];
    });
  },
};
