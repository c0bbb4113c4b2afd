import type { FastifyReply } from 'fastify';
import { maskUrlsIn } from '../../base/masking.ts';
import { applyDocuments } from '../../hosts/apply.ts';
import { deleteHost, listHosts, showHost } from '../../hosts/hosts.ts';
import { manifestLimits } from '../../hosts/manifest/yaml.ts';
import type { Caller } from '../../model/caller.ts';
import { conflict, forbidden } from '../../model/errors.ts';
import type { ApplyResult } from '../../model/host.ts';
import { allowed, authorize } from '../../model/policy.ts';
import { refuseWithReport } from '../kit/errors.ts';
import { flag, listOf, matching, record, required, text, uuid } from '../kit/kinds.ts';
import { untilClosed } from '../kit/outgoing.ts';
import { type Route, route } from '../kit/route.ts';

const namespace = matching(/^[a-zA-Z\d]([a-zA-Z\d.-]*[a-zA-Z\d])?$/, 'letters, digits, "-" and "."', 63);
const file = record({ name: required(text(4096)), text: required(text(manifestLimits.bytes)) });
const reading = { method: 'GET', policy: 'baremetal:node:list_all' } as const;

const seenBy = <T>(caller: Caller, hosts: T): T =>
  allowed(caller, 'baremetal:node:create') ? hosts : maskUrlsIn(hosts);

/**
 * A host takes over any node, and drives it in the service's own name. So a site's policy that lets projects create
 * nodes must not open these routes, and one that forbids deploys must close them.
 */
function authorizeHosts(caller: Caller): void {
  if (caller.project !== null) throw forbidden('Declared hosts need system scope.');
  for (const right of ['update', 'update:driver_info', 'set_power_state', 'set_provision_state'] as const)
    authorize(caller, `baremetal:node:${right}`);
}

const refuse = (reply: FastifyReply, result: ApplyResult): object =>
  refuseWithReport(reply, result, 'Nothing was changed. See "mistakes" and "unconfirmed".');

export const hostRoutes: Route[] = [
  route({
    ...reading,
    path: '/wrought/v1/hosts',
    summary: 'List the declared hosts, with their status',
    query: { namespace, node: uuid },
    handle: async ({ app, caller, query }) => ({
      hosts: seenBy(caller, await listHosts(app, { namespace: query.namespace, node_uuid: query.node })),
    }),
  }),
  route({
    ...reading,
    path: '/wrought/v1/hosts/:namespace/:name',
    summary: 'Show a declared host',
    handle: async ({ app, caller, params }) => seenBy(caller, await showHost(app, params)),
  }),
  route({
    method: 'POST',
    path: '/wrought/v1/hosts',
    summary: "Apply Metal³'s documents, all or none; 422 lists mistakes, or the losses to confirm",
    policy: 'baremetal:node:create',
    bodyLimit: 2 * manifestLimits.bytes,
    body: record({
      files: required(listOf(file, 1, manifestLimits.files)),
      namespace,
      dry_run: flag,
      checks: flag,
      confirm: listOf(text(400)),
    }),
    async handle({ app, caller, body, reply }) {
      authorizeHosts(caller);
      const result = await applyDocuments(app, caller, body, untilClosed(reply));
      return result.mistakes.length === 0 && (result.applied || body.dry_run) ? result : refuse(reply, result);
    },
    // The files say what must be there, so a dry run tells whether the lost request has put it there.
    async recover({ app, caller, body, reply }) {
      const result = await applyDocuments(app, caller, { ...body, dry_run: true, checks: false }, untilClosed(reply));
      if (result.mistakes.length + result.unconfirmed.length > 0) return refuse(reply, result);
      if (result.documents.every(({ change }) => change === 'unchanged')) return { ...result, applied: true };
      throw conflict('The answer to this request was lost, and the hosts now differ from its files. Apply them again.');
    },
  }),
  route({
    method: 'DELETE',
    path: '/wrought/v1/hosts/:namespace/:name',
    summary: 'Deprovision a host, then delete it and its node; 422 lists the loss to confirm',
    policy: 'baremetal:node:delete',
    query: { dry_run: flag, keep_node: flag, confirm: text(400) },
    async handle({ app, caller, params, query, reply }) {
      authorizeHosts(caller);
      const result = await deleteHost(app, params, query);
      if (result.accepted || query.dry_run) return result;
      return refuseWithReport(reply, result, 'Nothing was changed, since the loss of data is not confirmed.');
    },
  }),
];
