import Fastify, { type FastifyInstance, type FastifyServerOptions } from 'fastify';
import type { Authenticator } from '../auth/index.ts';
import { newRequestId } from '../model/openstack-ids.ts';
import type { App } from '../services/app.ts';
import { guardHostAndOrigin, type ListenerOptions } from './guards/index.ts';
import { versionsRoute } from './ironic/discovery.ts';
import { machineRoutes } from './ironic/machines.ts';
import { ironicUrls } from './ironic/urls.ts';
import { refuseConnection, sendError } from './kit/errors.ts';
import { limits } from './kit/limits.ts';
import { mount } from './kit/mount.ts';
import { addPage } from './page.ts';
import { routes } from './routes.ts';

export interface ApiOptions {
  /** Machines get only the API's versions, lookup, heartbeat and the inspection call-back. */
  audience: 'clients' | 'machines';
  authenticator: Authenticator;
  serverOptions?: FastifyServerOptions & Partial<ListenerOptions>;
  /** The hosts that the listeners were told to listen on, which a request may name. */
  listenHosts?: readonly string[];
}

// Routes check their own input, so Fastify need not load its compilers at start-up.
const noCompiler = () => (): never => {
  throw new Error('Describe the input with the kinds of src/api/kit instead of a Fastify schema.');
};

export function createApi(
  app: App,
  { audience, authenticator, serverOptions, listenHosts }: ApiOptions,
): FastifyInstance {
  const offered = audience === 'clients' ? routes : [versionsRoute, ...machineRoutes];
  const server = Fastify({
    bodyLimit: limits.bodyBytes,
    routerOptions: { ignoreTrailingSlash: true, ignoreDuplicateSlashes: true, maxParamLength: 16_384 },
    rewriteUrl: ironicUrls(offered),
    genReqId: newRequestId,
    frameworkErrors: (error, request, reply) => sendError(error, request, reply, app.log),
    clientErrorHandler: refuseConnection,
    schemaController: { compilersFactory: { buildValidator: noCompiler, buildSerializer: noCompiler } },
    ...(serverOptions as FastifyServerOptions),
  });
  server.addHook('onRequest', (request, reply, done) => {
    reply.header('x-openstack-request-id', request.id).header('openstack-request-id', request.id);
    done();
  });
  server.addHook('onRequest', guardHostAndOrigin(app.settings, listenHosts));
  mount(server, app, authenticator, offered);
  if (audience === 'clients') addPage(server, app.settings);
  return server;
}
