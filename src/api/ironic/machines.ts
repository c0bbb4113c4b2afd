// The routes that agents call. They need no sign-in, and answer only for a node that is waiting for its agent.

import type { FastifyRequest } from 'fastify';
import { splitNonce } from '../../model/boot-proof.ts';
import { invalid } from '../../model/errors.ts';
import { isHttps } from '../../model/machine-endpoint.ts';
import { continueInspection, heartbeat, lookup } from '../../services/agent-callbacks.ts';
import type { App } from '../../services/app.ts';
import {
  listOf,
  nullable,
  object,
  oneOf,
  readValue,
  record,
  refine,
  required,
  text,
  uuid,
  uuidOrName,
} from '../kit/kinds.ts';
import { limits } from '../kit/limits.ts';
import { type IronicRoute, ironicRoute } from './route.ts';
import { datedRecord, since, tooNew } from './versions.ts';

const inventory = record({ interfaces: required(listOf(object)) }, 'keep');
const inspectionData = record({ inventory: required(inventory) }, 'keep');

const beat = {
  method: 'POST',
  summary: 'Report that an agent is alive',
  policy: 'baremetal:node:ipa_heartbeat',
  since: 22,
  status: 202,
} as const;
const beatFields = {
  callback_url: required(text(2000)),
  agent_token: nullable(text(1000)),
  agent_version: since(36, nullable(text()), 'invalid'),
  agent_verify_ca: since(68, nullable(text(65_535)), 'invalid'),
  agent_status: since(72, nullable(oneOf(['start', 'end', 'error'])), 'invalid'),
  agent_status_message: since(72, nullable(text(65_535)), 'invalid'),
};

const inspectionCallback = 84;

/** An https machines.url may be that of a proxy which ends TLS. */
const overTls = ({ settings }: App, request: FastifyRequest): boolean =>
  request.protocol === 'https' || isHttps(settings['machines.url'] ?? '');

export const machineRoutes: IronicRoute[] = [
  ironicRoute({
    method: 'GET',
    path: '/v1/lookup',
    summary: 'Tell an agent which node it runs on',
    policy: 'baremetal:driver:ipa_lookup',
    since: 22,
    // Not validated as MACs: an agent also reports InfiniBand and tunnel addresses, which match no port.
    query: { addresses: refine(text(16_384), (list) => list.split(',').filter(Boolean)), node_uuid: uuid },
    handle({ app, query: { addresses = [], node_uuid }, request }) {
      if (addresses.length === 0 && !node_uuid) throw invalid('Give "addresses" or "node_uuid".');
      return lookup(app, { addresses, nodeUuid: node_uuid, nonce: splitNonce(request.originalUrl).nonce });
    },
  }),
  ironicRoute({
    ...beat,
    path: '/v1/heartbeat/:node',
    body: datedRecord(beatFields),
    handle: ({ app, params, body, request }) =>
      heartbeat(app, readValue(uuidOrName, params.node, 'node'), body, overTls(app, request)),
  }),
  ironicRoute({
    ...beat,
    path: '/v1/heartbeat',
    body: datedRecord({ ...beatFields, node_ident: required(uuidOrName) }),
    handle: ({ app, body, request }) => heartbeat(app, body.node_ident, body, overTls(app, request)),
  }),
  ironicRoute({
    method: 'POST',
    path: '/v1/continue_inspection',
    summary: "Take an agent's inventory",
    policy: 'baremetal:driver:ipa_continue_inspection',
    since: inspectionCallback,
    alsoUnversioned: true,
    query: { node_uuid: uuid, agent_token: text(1000) },
    body: inspectionData,
    bodyLimit: limits.inspectionBodyBytes,
    lenient: true,
    status: 202,
    async handle({ app, query, body, version, request }) {
      const { nonce } = splitNonce(request.originalUrl);
      // Agents that were written for ironic-inspector send no version, and expect its answer.
      const withholdToken = version < inspectionCallback;
      // Ironic refuses node_uuid in these versions. We accept it with a token or nonce, as in the callback URL that a
      // CD gives ironic-python-agent.
      if (withholdToken && query.node_uuid && !query.agent_token && nonce === undefined)
        throw tooNew('node_uuid', inspectionCallback, 'not-found');
      const answer = await continueInspection(app, {
        nodeUuid: query.node_uuid,
        token: query.agent_token,
        nonce,
        body,
        withholdToken,
      });
      return withholdToken ? { uuid: answer.node.uuid } : answer;
    },
  }),
];
