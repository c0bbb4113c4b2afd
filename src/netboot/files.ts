// The files that machines and BMCs fetch. Each URL holds its operation's secret, and stops working when the operation
// ends.
//
// Guarantee: a CD that is fetched from us over plain HTTP never holds the agent's token.

import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import { steadyNow } from '../base/clock.ts';
import { withNonce } from '../model/boot-proof.ts';
import { Refusal } from '../model/errors.ts';
import type { BootSource } from '../model/instance/boot-source.ts';
import { ownRamdiskFiles } from '../model/instance/own-ramdisk.ts';
import { accessBy, type MachineEndpoint } from '../model/machine-endpoint.ts';
import { kernelWordsOf } from '../model/network-boot.ts';
import type { Node } from '../model/node.ts';
import type { AgentBoot, Operation } from '../model/operation.ts';
import { holdsTenant } from '../model/tenancy.ts';
import { type BaseCd, openBaseCd, openCd, serveVirtualCd } from '../ramdisk/cd.ts';
import type { App } from '../services/app.ts';
import { stockAgentWords } from '../wire/kernel-line.ts';
import type { BootSettings } from '../wire/protocol.ts';
import { serveBootFile, serveImageFile } from './image-files.ts';

/** The CA certificates with which an agent verifies the service. */
export type ServiceTrust = Pick<BootSettings, 'ca' | 'authority'>;

export interface MachineSide {
  endpoint: MachineEndpoint;
  trust: () => Promise<ServiceTrust>;
}

const gone = (): Refusal => new Refusal('not-found', 'There is no such file, or its operation has ended.');

/** A tenant that runs from its CD needs it for as long as it stays. */
async function isTenantsCd({ store }: App, node: Node, operation: Operation, name: string): Promise<boolean> {
  if (
    name !== 'instance.iso' ||
    node.deploy_interface !== 'ramdisk' ||
    operation.status !== 'succeeded' ||
    !holdsTenant(node)
  )
    return false;
  const verb = { in: ['deploy', 'rebuild', 'undeploy', 'adopt'] as const };
  return (await store.operations.count({ node_uuid: node.uuid, verb, id: { above: operation.id } })) === 0;
}

// One boot makes hundreds of requests, and the time of the last one need not be exact.
const noteEveryMs = 3000;

async function noteFetch({ store }: App, boot: AgentBoot): Promise<void> {
  if (steadyNow() - (boot.medium_fetched_at ?? 0) < noteEveryMs) return;
  await store.transaction(async (tx) => {
    if (boot.medium_fetched_at === null) await tx.leases.wake(boot.node_uuid);
    await tx.agentBoots.updateWhere({ uuid: boot.uuid }, { medium_fetched_at: steadyNow() });
  });
}

const withRoom = (path: string): Promise<BaseCd | undefined> => openCd(path).catch(() => undefined);

export const cdHasRoom = ({ images }: App, node: Node, source: BootSource, signal: AbortSignal): Promise<boolean> =>
  images.withBootFile(node, 'boot.iso', source, signal, async (path) => (await withRoom(path)) !== undefined);

async function serveAgentCd(
  app: App,
  { endpoint, trust }: MachineSide,
  { node, operation, isPrivate }: { node: Node; operation: Operation; isPrivate: boolean },
  request: FastifyRequest,
  reply: FastifyReply,
): Promise<void> {
  const boot = await app.store.agentBoots.find({ node_uuid: node.uuid });
  if (!boot || (boot.token_given_by === 'medium' && !isPrivate)) throw gone();
  if (request.method === 'GET') await noteFetch(app, boot);
  const token = boot.token_given_by === 'medium' ? boot.token : undefined;
  const network_data =
    Object.keys(node.network_data).length > 0 ? node.network_data : operation.facts.agent_network_data;
  const settings = {
    api_url: boot.nonce ? withNonce(endpoint.tlsUrl, boot.nonce) : endpoint.tlsUrl,
    ...(await trust()),
    node_uuid: node.uuid,
    token,
    inspect: boot.inspect,
    network_data,
  };
  const own = ownRamdiskFiles(node, app.settings, endpoint.url, boot.inspect)['boot.iso'];
  // A CD built from a node's kernel and ramdisk already has the operator's kernel parameters.
  const kernelWords = own && 'kernel' in own ? stockAgentWords(settings) : kernelWordsOf(node, app.settings);
  const exchange = { request: request.raw, response: reply.raw };
  const serve = (cd: BaseCd): Promise<void> => serveVirtualCd({ ...exchange, cd, settings, kernelWords });
  if (!own) return serve(await openBaseCd(app.dataDir));
  await serveBootFile({ ...exchange, app, node, name: 'boot.iso' }, own, async (path) => {
    // A CD without room for the settings is sent as it is.
    const cd = await withRoom(path);
    if (cd) await serve(cd);
    return cd !== undefined;
  });
}

export function addBootFiles(server: FastifyInstance, app: App, side: MachineSide): void {
  server.route<{ Params: { operation: string; secret: string; name: string } }>({
    method: ['GET', 'HEAD'],
    url: '/boot/:operation/:secret/:name',
    async handler(request, reply) {
      const { name, secret } = request.params;
      const operation = await app.store.operations.get(request.params.operation);
      const access = operation && accessBy(secret, operation, name);
      const node = operation && access && (await app.store.nodes.get(operation.node_uuid));
      if (!node) throw gone();
      const alive =
        operation.status === 'running' && (!operation.failure || (name === 'boot.iso' && operation.facts.late_boot));
      if (!alive && !(await isTenantsCd(app, node, operation, name))) throw gone();
      try {
        if (name === 'boot.iso')
          await serveAgentCd(app, side, { node, operation, isPrivate: access === 'private' }, request, reply);
        else if (!(await serveImageFile({ app, operation, node, name, request: request.raw, response: reply.raw })))
          throw gone();
      } catch (error) {
        if (!reply.raw.headersSent) throw error;
        reply.raw.destroy();
      }
      reply.hijack();
    },
  });
}
