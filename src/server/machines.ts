// The listener for machines: HTTP for boot loaders and TLS for everyone else, on one port.
import type { Server as HttpsServer } from 'node:https';
import type { FastifyInstance } from 'fastify';
import type { ListenerOptions } from '../api/guards/index.ts';
import { tlsOptions } from '../api/guards/listener-options.ts';
import { spareTime } from '../base/background.ts';
import { isLoopback } from '../base/loopback.ts';
import { codeOf } from '../base/text.ts';
import { forbidden } from '../model/errors.ts';
import { isHttps, type MachineEndpoint } from '../model/machine-endpoint.ts';
import type { Settings } from '../model/settings/index.ts';
import { addBootFiles } from '../netboot/files.ts';
import { addNetworkBoot } from '../netboot/routes.ts';
import type { App } from '../services/app.ts';
import { type Address, givenMachinesUrl, reachable, urlOf } from './address.ts';
import { takeBothProtocols } from './both-protocols.ts';
import { listen, stopListening } from './listen.ts';
import { machinesTls, refusesTls } from './machines-tls.ts';
import { followRenewals } from './tls-renewal.ts';

/** Requiring client certificates rules out plain HTTP. */
const takesOnlyTls = (settings: Settings): boolean => settings['machines.client_ca_file'] !== null;

/** The options for Fastify. If the port takes both protocols, Fastify gets TLS connections after their handshake. */
export const machinesServerOptions = (settings: Settings, options: ListenerOptions): ListenerOptions =>
  takesOnlyTls(settings) ? options : { ...options, https: null };

async function bind({ settings, log }: App, server: FastifyInstance, address: Address): Promise<Address> {
  try {
    return await listen(server, address, 'the setting machines.listen');
  } catch (error) {
    // Only lab machines reach loopback, and they are told the address with each boot.
    const wasChosen = settings['machines.listen'] || settings['machines.url'];
    if (codeOf(error) !== 'EADDRINUSE' || wasChosen || !isLoopback(address.host)) throw error;
    log.warn({ port: address.port }, 'The port for machines is taken, so a free one is used');
    return listen(server, { ...address, port: 0 }, 'the setting machines.listen');
  }
}

export interface MachinesListener {
  /** Complete once open() has resolved. */
  endpoint: MachineEndpoint;
  open(address: Address): Promise<void>;
  close(): Promise<void>;
}

export function serveMachines(app: App, server: FastifyInstance): MachinesListener {
  const { settings, log } = app;
  const given = givenMachinesUrl(settings);
  const operators = tlsOptions(settings, 'machines');
  const endpoint = { url: '', tlsUrl: '', operatorsTls: operators !== null || isHttps(given ?? '') };
  const tls = machinesTls(app, endpoint, operators);
  const dropConnections = takesOnlyTls(settings) ? undefined : takeBothProtocols(server.server, tls.server);
  const stopRenewals = followRenewals(app, 'machines', operators, (renewed) => {
    tls.renew(renewed);
    if (takesOnlyTls(settings)) (server.server as HttpsServer).setSecureContext(renewed);
  });
  server.addHook('onRequest', spareTime);
  if (operators)
    server.addHook('onRequest', async ({ protocol, url }) => {
      if (protocol !== 'https' && !/^\/(net)?boot\//.test(url))
        throw forbidden('With machines.enable_tls, plain HTTP is for boot files only. Use https.');
    });
  const side = { endpoint, trust: tls.trust };
  addBootFiles(server, app, side);
  addNetworkBoot(server, app, side);

  return {
    endpoint,
    async open(address) {
      const own = reachable(await bind(app, server, address));
      endpoint.url = given ?? urlOf(own, takesOnlyTls(settings));
      // Port 80 is not implied by https.
      const { hostname, port, pathname } = new URL(endpoint.url);
      const sameAddress = `https://${hostname}:${port || 80}${pathname.replace(/\/$/, '')}`;
      endpoint.tlsUrl = isHttps(endpoint.url) ? endpoint.url : sameAddress;
      if (!given || isHttps(given) || !(await refusesTls(new URL(endpoint.tlsUrl)))) return;
      endpoint.tlsUrl = urlOf(own, true);
      log.warn(
        { url: endpoint.tlsUrl },
        'machines.url leads to a proxy that passes no TLS, so agents and BMCs call this conductor directly. Have the proxy pass TCP',
      );
    },
    close() {
      stopRenewals();
      return stopListening(server, dropConnections);
    },
  };
}
