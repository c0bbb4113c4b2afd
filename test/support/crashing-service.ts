// The real service in this process, with a conductor that can die at any side effect or checkpoint of one node.
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { createApi } from '../../src/api/index.ts';
import { createAuthenticator } from '../../src/auth/index.ts';
import { silentLogger as log } from '../../src/base/log.ts';
import { advance, type Run } from '../../src/conductor/advance.ts';
import { agentClient } from '../../src/conductor/agent-client.ts';
import type { Environment } from '../../src/conductor/environment.ts';
import { freeLeases } from '../../src/conductor/recovery.ts';
import { createDrivers } from '../../src/drivers/index.ts';
import { createImages } from '../../src/images/index.ts';
import type { StepDefinition } from '../../src/interfaces/step.ts';
import { addBootFiles, cdHasRoom } from '../../src/netboot/files.ts';
import { takeBothProtocols } from '../../src/server/both-protocols.ts';
import { machinesTls } from '../../src/server/machines-tls.ts';
import { loadSettings } from '../../src/server/settings.ts';
import { findStep } from '../../src/steps/catalogue.ts';
import { openStore } from '../../src/store/open.ts';
import { LeaseLost } from '../../src/store/sql/errors.ts';
import { noInstallation } from './images.ts';
import { folderForTest } from './service.ts';

export interface Fuse {
  /** How many points pass before the crash. There is one after each side effect, which is also just before the next. */
  left: number;
  /** Every command that an agent started in the background, by its id. */
  commands: Map<string, string>;
}

/** Calls that only look change nothing, so a crash around them is the same as one at the next point. */
const onlyLooks = /^(read|list|find|identify|supported|release|collect$)/;

/** Wraps every method of an object, and of the objects in it. */
function watched<T extends object>(target: T, point: (counts: boolean) => void): T {
  return new Proxy(target, {
    get(object, name) {
      const value = Reflect.get(object, name);
      if (typeof value === 'object' && value !== null && !Array.isArray(value)) return watched(value, point);
      if (typeof value !== 'function') return value;
      const counts = !onlyLooks.test(String(name));
      return (...args: unknown[]) => {
        point(false);
        const result = value.apply(object, args);
        return result instanceof Promise ? result.finally(() => point(counts)) : result;
      };
    },
  });
}

export async function crashingService(url: string, set: string[], stepsRun: Set<StepDefinition>) {
  const dataDir = folderForTest();
  // A request from inside the service's process is not its local user's.
  const settings = loadSettings({ set: ['auth_strategy=noauth', ...set] }, {});
  const store = await openStore({ url, keyFile: join(dataDir, 'key') });
  const drivers = createDrivers({ settings, log });
  const images = createImages({ installation: noInstallation, settings, dataDir, log });
  const self = {
    uuid: randomUUID(),
    hostname: 'crashing',
    conductor_group: '',
    shards: null,
    drivers: drivers.types.map(({ name }) => name),
  };
  const app = { store, drivers, images, cloud: {}, settings, log, dataDir, conductor: self };
  const server = createApi(app, {
    audience: 'clients',
    authenticator: await createAuthenticator({ settings, log, findToken: async () => undefined }),
  });
  const endpoint = { url: '', tlsUrl: '', operatorsTls: false };
  const tls = machinesTls(app, endpoint, null);
  const dropConnections = takeBothProtocols(server.server, tls.server);
  addBootFiles(server, app, { endpoint, trust: tls.trust });
  endpoint.url = await server.listen({ host: '127.0.0.1', port: 0 });
  endpoint.tlsUrl = endpoint.url.replace('http:', 'https:');

  const fuses = new Map<string, Fuse>();
  const working = new Map<string, Promise<void>>();
  const bugs: unknown[] = [];

  /** One life of a conductor, for one node. Once it is dead, nothing that it still tries has any effect. */
  async function live(node: string) {
    const fuse = fuses.get(node) ?? { left: Number.POSITIVE_INFINITY, commands: new Map() };
    let current: Run['current'] = null;
    const run: Run = {
      handOver: false,
      stepAside() {},
      get current() {
        return current;
      },
      set current(value) {
        current = value;
        if (value) stepsRun.add(findStep(value.turn.node, value.turn.step)!);
      },
    };
    let dead = false;
    const point = (counts: boolean) => {
      dead ||= counts && fuse.left-- === 0;
      if (dead) throw new LeaseLost(node);
    };
    const watching = (own: typeof drivers): typeof drivers => ({
      ...own,
      bind: (...args) => watched(own.bind(...args), point),
    });
    const env: Environment = {
      ...app,
      self,
      store: Object.create(store, {
        transaction: { value: watched({ transaction: store.transaction.bind(store) }, point).transaction },
      }),
      drivers: { ...watching(drivers), apart: (onExchange) => watching(drivers.apart(onExchange)) },
      images: watched(images, point),
      agentOf(boot, epoch) {
        const agent = agentClient(boot, epoch, settings);
        const start: typeof agent.start = async (key, name, params, signal) => {
          const command = await agent.start(key, name, params, signal);
          fuse.commands.set(command.id, (params.step as { step?: string } | undefined)?.step ?? name);
          return command;
        };
        return watched({ ...agent, start }, point);
      },
      endpoint,
      cdHasRoom: (...args) => cdHasRoom(app, ...args),
      ramdiskIsBuilt: async () => false,
      observeStep() {},
    };
    try {
      if (fuse.left === 0) point(true);
      await advance(env, node, run);
    } catch (error) {
      if (!dead) bugs.push(error);
      await freeLeases(
        store,
        (await store.leases.heldBy(self.uuid)).filter((lease) => lease.node === node),
      );
    }
  }

  const deliver = (node: string) =>
    void working.set(
      node,
      (working.get(node) ?? Promise.resolve()).then(() => live(node)),
    );
  const stop = await store.deliverWakeups('', deliver);
  // A conductor that dies before its claim takes its wake-up with it.
  const sweep = setInterval(() => void store.leases.overdue(self, 200).then((nodes) => nodes.forEach(deliver)), 200);
  onTestFinished(async () => {
    clearInterval(sweep);
    await stop();
    await Promise.all(working.values());
    server.server.closeAllConnections();
    dropConnections();
    await Promise.all([server.close(), drivers.close(), images.close()]);
    await store.close();
  });
  return { url: endpoint.url, app, store, drivers, fuses, bugs };
}
