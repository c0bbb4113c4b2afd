// A server's whole life through Nova, while Wrought is killed at each step, or the other services are stopped in turn.
// It takes about 20 minutes, so it runs only with WROUGHT_CLOUD_FAULTS set. That number is also the seed.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, request } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test } from 'vitest';
import { sleep } from '../../../src/base/clock.ts';
import { as, cloudFacts, lacksCloud, openstack, seatForTest, whileOff } from '../../support/cloud.ts';
import * as lab from '../../support/lab.ts';
import { freePort } from '../../support/ports.ts';
import type { TestService } from '../../support/service.ts';
import { createVolume, useOf, volumeBootFields } from './cinder-support.ts';
import { watchSwitch } from './neutron-support.ts';
import * as servers from './nova-support.ts';

const seed = process.env.WROUGHT_CLOUD_FAULTS;
const minute = 60_000;

/**
 * A load balancer on the seat's port. Nova gives up on a build at the second refused connection, so this waits for the
 * service and repeats a read. It never repeats a write.
 */
async function openBalancer(port: number) {
  const balancer = { writes: 0, beforeDeploy: async () => {} };
  const server = createServer(async (asked, response) => {
    const { method, url: path, headers } = asked;
    const body = await buffer(asked);
    if (String(body).includes('"active"')) await balancer.beforeDeploy();
    const weight = Number(method !== 'GET');
    while (server.listening) {
      balancer.writes += weight;
      try {
        const passed = request({ host: '127.0.0.1', port, method, path, headers, agent: false }).end(body);
        const [answer] = (await once(passed, 'response')) as [IncomingMessage];
        const bytes = await buffer(answer);
        return void response.writeHead(answer.statusCode!, answer.headers).end(bytes);
      } catch (error: any) {
        if (weight > 0 && error.code !== 'ECONNREFUSED') return void response.destroy();
      } finally {
        balancer.writes -= weight;
      }
      await sleep(100);
    }
  });
  await once(server.listen(6385, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return balancer;
}

async function setUp(boot: 'image' | 'volume') {
  const port = await freePort();
  const set = { ...lab.labSettings, 'keystone_authtoken.token_cache_time': 3600 };
  const [service, balancer] = [await seatForTest({ listen: `127.0.0.1:${port}`, set }), await openBalancer(port)];
  const api = lab.operate(cloudFacts().endpoints.ironic!, { headers: await as('system') });
  const machine = await lab.machineForTest({ bootMode: 'bios', netboot: service.machinesUrl });
  const node = await servers.availableNode(api, machine, boot === 'volume' ? volumeBootFields : {});
  const [moves, before] = [watchSwitch(node.uuid), lab.story(machine).length];
  const [volume, flavor] = await Promise.all([boot === 'volume' && createVolume(), servers.flavorFor(node), moves()]);
  await servers.untilOffered(node);
  let server: string;
  const expectUse = async (use: string) => volume && expect(await useOf(volume)).toBe(use);

  /** The stages of a server's life. */
  const life = {
    async request() {
      server = await servers.requestServer(flavor, volume ? servers.fromVolume(volume) : undefined);
    },
    async expectRunning() {
      await servers.expectStatus(server, 'ACTIVE');
      await expectUse(`in-use ${server}`);
      expect(await moves()).toMatch(volume ? /^\+tenant$/ : /^(\+provisioning -provisioning )+\+tenant$/);
      if (volume) return expect(lab.story(machine).slice(before)).not.toContain('agent');
      const url = `${cloudFacts().endpoints.glance}/v2/images/${cloudFacts().image}/file`;
      const image = Buffer.from(await (await fetch(url, { headers: await as('admin') })).arrayBuffer());
      lab.expectPayload(machine, { bytes: image });
      await expect.poll(() => lab.story(machine).at(-1)).toBe('disk');
    },
    switchOff: () => servers.requestPower(api, node.uuid, 'power off'),
    async expectStopped() {
      await servers.expectReported(server, 'stop');
      await expect.poll(() => api.node(node.uuid)).toMatchObject({ target_power_state: null, last_error: null });
      await expectUse('available');
    },
    async start() {
      await servers.act(server, { 'os-start': null }, 'ACTIVE');
      await expectUse(`in-use ${server}`);
    },
    delete: () => servers.nova('DELETE', `/servers/${server}`),
    async expectGone() {
      await servers.expectFreed(api, server, node);
      await expectUse('available');
      expect(await moves()).toMatch(/^-tenant( \+provisioning -provisioning)+$/);
      expect(await lab.isBootable(machine)).toBe(false);
    },
  };
  const waitsFor = (text: string) =>
    expect.poll(() => service.log(), servers.slowly).toMatch(new RegExp(`${text}.*request req-`));
  return { service, balancer, api, machine, node, life, waitsFor };
}

/**
 * Kills the service after each step: at once, often before its checkpoint, or by the seed early in the next one.
 * Returns where it struck.
 */
function startKiller(service: TestService, balancer: { writes: number }) {
  const done = () => [...service.log().matchAll(/"step":"([^"]+)","msg":"Step done"/g)].map(([, step]) => step!);
  const struck: string[] = [];
  let goesOn = true;
  const strike = async () => {
    // A client whose write is cut off can't know whether it happened, with any service.
    while (balancer.writes > 0) await sleep(1);
    await service.kill();
    await service.start();
  };
  const ended = (async () => {
    for (let seen = done().length; goesOn; await sleep(2)) {
      if (done().length === seen) continue;
      await sleep(createHash('sha256').update(`${seed} ${seen}`).digest()[0]! % 2 === 0 ? 0 : 150);
      seen = done().length;
      struck.push(done().at(-1)!);
      await strike();
    }
  })();
  const stop = () => ((goesOn = false), ended);
  onTestFinished(stop);
  return { struck, strike, stop };
}

describe.skipIf(!seed || lacksCloud('nova', 'cinder', 'swift'))(
  'a server lives its life',
  { timeout: 30 * minute },
  () => {
    test.each(['image', 'volume'] as const)('from its %s, with kill -9 at each step', async (boot) => {
      const { service, balancer, life } = await setUp(boot);
      const killer = startKiller(service, balancer);
      for (const stage of Object.values(life)) await stage();
      await killer.stop();
      console.log(`Killed after: ${killer.struck.join(' ')}`);
      expect(killer.struck.length).toBeGreaterThan(5);
    });

    test('from an image, with Glance, Swift, Neutron, Placement and Keystone each stopped for a minute', async () => {
      const { balancer, api, machine, node, life, waitsFor } = await setUp('image');
      const [asked, stopped, booted] = [lab.gate(), lab.gate(), lab.gate()];
      balancer.beforeDeploy = () => (asked.open(), stopped.passed);
      machine.faults.selfTest = () => booted.passed;
      await life.request();
      await asked.passed;
      // Glance keeps the image in Swift, so the deploy needs one and then the other.
      await whileOff('swift', async () => {
        await whileOff('glance', async () => {
          stopped.open();
          await Promise.all([waitsFor("Glance can't be reached"), sleep(minute)]);
        });
        await waitsFor('Glance answered 5');
      });
      await lab.insertedMedium(machine);
      await whileOff('placement', () =>
        whileOff('neutron', async () => {
          booted.open();
          await Promise.all([waitsFor("Neutron can't be reached"), sleep(minute)]);
        }),
      );
      await life.expectRunning();

      const cleaning = lab.gate();
      machine.faults.selfTest = () => cleaning.passed;
      await life.delete();
      await expect.poll(async () => (await api.node(node.uuid)).provision_state, servers.slowly).toBe('clean wait');
      await expect
        .poll(
          async () => (await openstack('nova', 'GET', '/servers', undefined, await as('alice'))).servers,
          servers.slowly,
        )
        .toEqual([]);
      await whileOff('keystone', async () => {
        cleaning.open();
        await sleep(minute);
      });
      await life.expectGone();
    });

    test('from a volume, with Cinder and Nova stopped for a minute, and a crash meanwhile', async () => {
      const { service, api, node, life, waitsFor } = await setUp('volume');
      await life.request();
      await life.expectRunning();
      await whileOff('nova', async () => {
        await whileOff('cinder', async () => {
          await life.switchOff();
          await Promise.all([waitsFor("Cinder can't be reached"), sleep(minute)]);
        });
        await waitsFor("Nova can't be reached");
        await service.kill();
        await service.start();
      });
      for (const stage of ['expectStopped', 'start', 'delete', 'expectGone'] as const) await life[stage]();
      expect(await api.node(node.uuid)).toMatchObject({ last_error: null, maintenance: false });
    });
  },
);
