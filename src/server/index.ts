// Assembles the service. This is the only place that chooses the implementations of the interfaces.

import { randomUUID } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import type { Server as HttpsServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { hostname } from 'node:os';
import type { FastifyInstance } from 'fastify';
import { actionJob } from '../actions/runner.ts';
import { checkListenAddress, listenerOptions } from '../api/guards/index.ts';
import { createApi } from '../api/index.ts';
import { createAuthenticator } from '../auth/index.ts';
import { waitAtMost } from '../base/clock.ts';
import { repeat } from '../base/repeat.ts';
import { messageOf } from '../base/text.ts';
import { prepareCertificates } from '../certificates/prepare.ts';
import { agentClient } from '../conductor/agent-client.ts';
import { type RunningConductor, startConductor } from '../conductor/index.ts';
import { powerReportJob } from '../conductor/power-reports.ts';
import { createDrivers } from '../drivers/index.ts';
import { hostJob } from '../hosts/watch.ts';
import { createImages } from '../images/index.ts';
import type { BootOffer } from '../interfaces/network.ts';
import { unrestricted } from '../model/caller.ts';
import type { Node } from '../model/node.ts';
import type { Settings } from '../model/settings/index.ts';
import { copiesToSwift } from '../model/swift-copies.ts';
import { startDhcp } from '../netboot/dhcp/index.ts';
import { bootOffer } from '../netboot/dhcp/offer.ts';
import { cdHasRoom } from '../netboot/files.ts';
import { openBaseCd } from '../ramdisk/cd.ts';
import type { App } from '../services/app.ts';
import { classicDriversInUse } from '../services/classic-nodes.ts';
import { inventoryJob } from '../services/inventory-refresh.ts';
import { portSweepJob } from '../services/port-sweep.ts';
import { requestPower } from '../services/power.ts';
import { guardPower } from '../services/power-guard.ts';
import { keepTerminalPorts } from '../services/terminal-ports.ts';
import { webhookJob } from '../services/webhook-delivery.ts';
import { checkInspectionSettings } from '../steps/inspect/index.ts';
import { checkStepSettings } from '../steps/requested-steps.ts';
import { openStore, sqlitePath } from '../store/open.ts';
import { type Address, machinesAddress, parseAddress, reachable, urlOf } from './address.ts';
import { openCloud } from './cloud.ts';
import type { EarlyPort } from './early-port.ts';
import { listen, stopListening } from './listen.ts';
import { createLogger } from './logger.ts';
import { machinesServerOptions, serveMachines } from './machines.ts';
import { addMetrics, createMetrics } from './metrics.ts';
import { type DataFlags, locate } from './open.ts';
import { followRenewals } from './tls-renewal.ts';

export interface ServeFlags extends DataFlags {
  listen?: string;
  earlyPort?: EarlyPort;
}

export interface Service {
  url: string;
  machinesUrl: string;
  /** For a client in the same process. */
  token: string;
  /** Resolves, with the reason, if the service can't go on and should be closed. */
  failed: Promise<string>;
  close(): Promise<void>;
}

/** Stays the same over a restart, and differs between services on one host. */
function conductorName(settings: Settings, { host, port }: Address): string {
  const parts = [hostname(), ...(host === '127.0.0.1' ? [] : [host.replaceAll(':', '-')]), port || `p${process.pid}`];
  return settings.host ?? parts.join('-').toLowerCase();
}

type Closer = () => Promise<unknown>;

async function assemble(flags: ServeFlags, closers: Closer[]): Promise<Omit<Service, 'close'>> {
  const { dataDir, settings, storeOptions } = locate(flags);
  const apiAddress = parseAddress(flags.listen ?? '127.0.0.1:6385', '--listen');
  const forMachines = machinesAddress(settings, apiAddress);
  const options = {
    clients: listenerOptions(settings, 'api'),
    machines: machinesServerOptions(settings, listenerOptions(settings, 'machines')),
  };
  checkListenAddress(settings, apiAddress.host);
  checkStepSettings(settings);
  await checkInspectionSettings(settings);

  const name = conductorName(settings, apiAddress);
  const log = createLogger(settings, name);
  const metrics = createMetrics();
  const { cloud, close: closeCloud } = await openCloud(settings);
  closers.push(closeCloud);
  if (copiesToSwift(settings) && !cloud.swift)
    throw new Error(
      'Inventories, config drives or agent logs are to be kept in Swift, but swift.auth_type is not set.',
    );
  const offerFor = (node: Node): BootOffer => bootOffer(node, settings, endpoint.url);
  const neutron =
    cloud.neutron && (await import('../openstack/neutron/index.ts')).createNeutron(cloud.neutron, settings, offerFor);
  const cinder = cloud.cinder && (await import('../openstack/cinder/index.ts')).createCinder(cloud.cinder, settings);
  const drivers = createDrivers({ settings, log, neutron, cinder, observe: metrics.observeBmc });
  closers.push(() => drivers.close());
  mkdirSync(dataDir, { recursive: true, mode: 0o700 });
  const installation = {
    ports: new Set<number>(),
    bmcAddresses: async () => (await store.nodes.countBy('bmc_address')).keys(),
  };
  const requestIdOf = async ({ uuid }: Node): Promise<string | undefined> =>
    (await store.operations.newest({ node_uuid: uuid, status: 'running' }, ['facts']))?.facts.request_id;
  const sources =
    cloud.glance || cloud.swift
      ? (await import('../images/sources/openstack/index.ts')).cloudSources(cloud, requestIdOf)
      : [];
  const images = createImages({ installation, settings, dataDir, log, sources });
  closers.push(async () => images.close());
  // First, since the database can't open on a full disk.
  await images.relieveDisk();
  const queryTimeoutMs = settings['database.query_timeout'] * 1000;
  const store = await openStore({ ...storeOptions, alone: true, queryTimeoutMs, log, conductorName: name });
  closers.push(() => store.close());
  closers.push(() => waitAtMost(1000, store.keepPosition()));
  await prepareCertificates(store);
  const authenticator = await createAuthenticator({ settings, log, findToken: (hash) => store.tokens.find({ hash }) });
  closers.push(() => authenticator.close());

  const shards = settings['conductor.shards'];
  const self = {
    uuid: randomUUID(),
    hostname: name,
    conductor_group: settings['conductor.conductor_group'].toLowerCase(),
    shards: shards?.length ? [...shards] : null,
    drivers: drivers.types.map((type) => type.name),
  };
  const app: App = {
    store,
    drivers: guardPower(drivers, store),
    images,
    cloud,
    settings,
    log,
    dataDir,
    passwordHolds: authenticator.passwordHolds,
    keystone: authenticator.keystone,
    conductor: self,
  };
  const listenHosts = [apiAddress.host, forMachines.host];
  const serverFor = (audience: 'clients' | 'machines'): FastifyInstance =>
    createApi(app, { audience, authenticator, listenHosts, serverOptions: options[audience] });
  const [api, machines] = [serverFor('clients'), serverFor('machines')];

  // The ports are bound before the conductor joins, so that a second start can't take a running service's name.
  let conductor: RunningConductor | undefined = undefined;
  let open = (): void => {};
  const opened = new Promise<void>((resolve) => (open = resolve));
  for (const server of [api, machines])
    server.addHook('onRequest', (_request, _reply, done) => (conductor ? done() : void opened.then(() => done())));
  const listener = serveMachines(app, machines);
  const { endpoint } = listener;
  addMetrics(api, { app, authenticator, metrics, workers: () => conductor?.counts() });
  closers.push(() => Promise.all([stopListening(api), listener.close()]));
  const stopRenewals = followRenewals(app, 'api', options.clients.https, (renewed) =>
    (api.server as HttpsServer).setSecureContext(renewed),
  );
  closers.push(async () => stopRenewals());
  // Fastify's own start takes a moment, in which the port would be closed.
  await api.ready();
  const bind = (): Promise<Address> => listen(api, apiAddress, '--listen');
  const bound = await (flags.earlyPort?.handOver(api.server, bind) ?? bind());
  await listener.open(forMachines);
  for (const { server } of [api, machines]) installation.ports.add((server.address() as AddressInfo).port);
  const dhcp = await startDhcp(app, endpoint.url);
  if (dhcp) closers.push(dhcp.stop);

  for (const { advice } of await classicDriversInUse(store)) log.warn({}, advice);

  let fail = (_reason: string): void => {};
  const failed = new Promise<string>((resolve) => (fail = resolve));
  const running = await startConductor(
    {
      ...app,
      self,
      agentOf: (boot, epoch) => agentClient(boot, epoch, settings),
      endpoint,
      dhcp: [dhcp ?? [], neutron?.dhcp ?? []].flat(),
      cdHasRoom: (node, source, signal) => cdHasRoom(app, node, source, signal),
      ramdiskIsBuilt: async () => !(await openBaseCd(dataDir)).standIn,
      observeStep: metrics.observeStep,
    },
    {
      alone: sqlitePath(storeOptions.url) !== null,
      forcePower: (node, state) => requestPower(app, unrestricted, node, state),
      handlers: [
        actionJob(app),
        hostJob(app),
        inventoryJob(app),
        webhookJob(app),
        ...(cloud.swift ? [(await import('../services/swift-copies.ts')).swiftJob(app, cloud.swift)] : []),
        ...(neutron ? [portSweepJob(app, neutron)] : []),
        ...(cloud.nova ? [powerReportJob(app, cloud.nova)] : []),
      ],
      onReplaced: () =>
        fail(`Another process has started as conductor ${name}. Give each its own name with the setting host.`),
    },
  );
  closers.push(() => running.stop());
  // These look after this process and its disk. Work on shared records is a job.
  const chores = new AbortController();
  const choresEnded = Promise.all([
    keepTerminalPorts(app, chores.signal),
    repeat(250, chores.signal, (error) => log.warn({ task: 'image cache' }, messageOf(error)), images.relieveDisk),
    // A full disk or an unreachable database is reported elsewhere.
    repeat(250, chores.signal, (error) => log.debug({ task: 'position' }, messageOf(error)), store.keepPosition),
  ]);
  closers.push(() => {
    chores.abort();
    return waitAtMost(1000, choresEnded);
  });
  conductor = running;
  open();
  return {
    url: urlOf(reachable(bound), options.clients.https !== null),
    machinesUrl: endpoint.operatorsTls ? endpoint.tlsUrl : endpoint.url,
    token: authenticator.ownToken,
    failed,
  };
}

export async function startService(flags: ServeFlags): Promise<Service> {
  const closers: Closer[] = [async () => flags.earlyPort?.close()];
  const close = async (): Promise<void> => {
    for (const closer of closers.splice(0).reverse())
      await closer().catch((error: unknown) => console.error(`While stopping: ${messageOf(error)}`));
  };
  try {
    return { ...(await assemble(flags, closers)), close };
  } catch (error) {
    await close();
    throw error;
  }
}
