// Runs dnsmasq, starts it again when it dies, and keeps its list of machines equal to the database's.

import { copyFile, mkdir, rename, rm, writeFile } from 'node:fs/promises';
import { networkInterfaces } from 'node:os';
import { join, resolve } from 'node:path';
import { sleep } from '../../base/clock.ts';
import { createLimiter } from '../../base/limiter.ts';
import { isLoopback } from '../../base/loopback.ts';
import { repeat } from '../../base/repeat.ts';
import { backoff } from '../../base/retry.ts';
import { messageOf } from '../../base/text.ts';
import type { Dhcp } from '../../interfaces/network.ts';
import type { App } from '../../services/app.ts';
import { bootTargetOf, discovers, macsInUse, noteStage } from '../../services/network-boots.ts';
import { loaderPath, loaders, missingLoader } from '../loaders.ts';
import { dnsmasqConfig, type InterfaceAddress } from './config.ts';
import { type Dnsmasq, startDnsmasq } from './dnsmasq.ts';
import { readLeases, releaseLeases } from './leases.ts';

/** Shorter than any machine's self-test. Firmware repeats its request anyway. */
const syncEveryMs = 1000;

const requestLine = /^dnsmasq-dhcp: (?:DHCPDISCOVER|DHCPREQUEST|PXE)\(\S+\) (?:[\d.]+ )?((?:[\da-f]{2}:){5}[\da-f]{2})/;

export function interfaceAddressOf(name: string): InterfaceAddress {
  const all = networkInterfaces();
  const found = Object.hasOwn(all, name) ? all[name]?.find((each) => each.family === 'IPv4') : undefined;
  if (found?.cidr) return { address: found.address, netmask: found.netmask, prefix: Number(found.cidr.split('/')[1]) };
  throw new Error(
    `dhcp.interface must name an interface that is up and has an IPv4 address, and ${JSON.stringify(name)} is none. ` +
      `These are up: ${Object.keys(all).join(', ')}.`,
  );
}

/** TFTP holds the loaders and nothing else, so no node ever leaves a file there. */
async function fillTftp(app: App, url: string, folder: string): Promise<void> {
  await rm(folder, { recursive: true, force: true });
  await mkdir(folder, { recursive: true });
  for (const loader of loaders) {
    const path = await loaderPath(app, url, loader);
    if (path) await copyFile(path, join(folder, loader.file));
    else
      app.log[loader.family === 'ipxe' && loader.firmware.name !== 'aarch64' ? 'warn' : 'info'](
        {},
        missingLoader(loader),
      );
  }
}

/** Does nothing until the operator names an interface. */
export async function startDhcp(app: App, url: string): Promise<(Dhcp & { stop: () => Promise<unknown> }) | undefined> {
  const { settings, log } = app;
  const name = settings['dhcp.interface'];
  if (name === null) return undefined;
  const network = interfaceAddressOf(name);
  const answersStrangers = discovers(app);
  const config = dnsmasqConfig({ settings, network, url, answersStrangers });
  if (isLoopback(new URL(url).hostname))
    throw new Error(`Machines on ${name} cannot reach ${url}. Set machines.listen to ${network.address}:7385.`);

  const path = (file: string): string => resolve(app.dataDir, 'dhcp', file);
  await fillTftp(app, url, path('tftp'));
  await writeFile(path('dnsmasq.conf'), config);
  const files = {
    'conf-file': 'dnsmasq.conf',
    'dhcp-hostsfile': 'machines',
    'dhcp-leasefile': 'leases',
    'tftp-root': 'tftp',
  };
  const args = Object.entries(files).map(([option, file]) => `--${option}=${path(file)}`);
  const stop = new AbortController();
  const { signal } = stop;
  const report = (error: unknown): void => log.error({ error: messageOf(error) }, 'DHCP is in trouble');
  let known = await macsInUse(app);

  async function writeMachines(macs: typeof known): Promise<void> {
    await writeFile(
      path('machines.new'),
      [...macs].map(([mac, family]) => `${mac},set:${family === 'grub' ? 'grub' : 'wrought'}\n`).join(''),
      { signal },
    );
    await rename(path('machines.new'), path('machines'));
  }

  function onLine(line: string): void {
    log[line.includes('no address available') ? 'warn' : 'debug']({}, line);
    const mac = requestLine.exec(line)?.[1];
    if (mac && known.has(mac))
      bootTargetOf(app, mac)
        .then((errand) => noteStage(app, errand, 'dhcp'))
        .catch(report);
  }

  await writeMachines(known);
  let dnsmasq: Dnsmasq = await startDnsmasq(args, signal, onLine);

  async function sync(): Promise<void> {
    const [before, now] = [known, await macsInUse(app)];
    if (now.size !== before.size || [...now].some(([mac, family]) => before.get(mac) !== family)) {
      await writeMachines(now);
      known = now;
      dnsmasq.reload();
    }
    if (settings['dhcp.mode'] !== 'server') return;
    const isOver = (mac: string): boolean => !now.has(mac) && (!answersStrangers || before.has(mac));
    const over = (await readLeases(path('leases'), signal)).filter(({ mac }) => isOver(mac));
    await releaseLeases(over, network.address);
  }

  async function supervise(): Promise<void> {
    for (let words = await dnsmasq.ended; !signal.aborted; words = await dnsmasq.ended) {
      log.error({ words }, 'dnsmasq has ended, and is started again');
      for (let attempt = 0, running = false; !running && !signal.aborted; attempt++) {
        try {
          await sleep(backoff(attempt, 200, 10_000), signal);
          dnsmasq = await startDnsmasq(args, signal, onLine);
          // The list may have changed while it started.
          dnsmasq.reload();
          running = true;
        } catch (error) {
          if (!signal.aborted) report(error);
        }
      }
    }
  }

  const turns = createLimiter(1);
  const syncInTurn = (): Promise<void> => turns.run(sync, signal);
  const working = Promise.all([supervise(), repeat(syncEveryMs, signal, report, syncInTurn)]);
  return {
    async prepare(_node, { ports }, fromNetwork, call) {
      const isKnown = (): boolean => ports.every((port) => !port.pxe_enabled || known.has(port.address));
      if (fromNetwork) await turns.run(async () => isKnown() || sync().catch(report), call.signal);
    },
    stop() {
      stop.abort();
      return working;
    },
  };
}
