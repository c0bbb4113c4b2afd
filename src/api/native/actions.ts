import * as v from 'valibot';
import { planAction } from '../../actions/plan.ts';
import { cancelAction, listActions, showAction } from '../../actions/records.ts';
import { startAction } from '../../actions/start.ts';
import type { JsonObject } from '../../base/json.ts';
import { actionVerbs } from '../../model/action.ts';
import { invalid } from '../../model/errors.ts';
import {
  anyConfigDrive,
  flag,
  integer,
  listOf,
  matching,
  Objection,
  object,
  oneOf,
  record,
  refine,
  required,
  text,
  uuid,
  uuidOrName,
} from '../kit/kinds.ts';
import { limits } from '../kit/limits.ts';
import { untilClosed } from '../kit/outgoing.ts';
import { type Route, route } from '../kit/route.ts';
import { nodeOrPattern, selector } from './fleet.ts';

const step = record({
  interface: required(matching(/^(?!core$)[a-z]+$/, 'an interface such as deploy, raid or bios')),
  step: required(text(255, 1)),
  args: object,
  priority: integer(),
  execute_on_child_nodes: flag,
  limit_child_node_execution: listOf(uuid, 0, 1000),
});

const sshKey = refine(text(16_384, 1), (key) => {
  if (/^(ssh|ecdsa|sk)-[\w@.-]+ AAAA[A-Za-z\d+/]+=*( [^\r\n]*)?$/.test(key.trim())) return key.trim();
  const fix = 'Give one line of a .pub file, and never the private key.';
  throw new Objection((name) => invalid(`${name} is not an OpenSSH public key. ${fix}`));
});

const confirmation = v.union([v.boolean(), listOf(uuid)], 'true, false or a list of UUIDs');
const fingerprint = matching(/^[\da-f]+-[\da-f]+$/, "a fingerprint from a node's plan");
const fingerprints = v.pipe(
  object,
  v.record(uuid as v.GenericSchema<string>, fingerprint) as v.GenericSchema<JsonObject, Record<string, string>>,
);

const request = {
  verb: required(oneOf(actionVerbs)),
  nodes: listOf(nodeOrPattern, 1),
  selector,
  allocate: record({
    resource_class: required(text(80, 1)),
    count: integer(1, 1000),
    traits: listOf(text(255, 1), 0, 50),
  }),
  image: text(4096, 1),
  checksum: text(4096, 1),
  instance_info: object,
  ssh_keys: listOf(sshKey, 0, 100),
  config_drive: anyConfigDrive,
  steps: listOf(step, 0, 500),
  runbook: uuidOrName,
  disable_ramdisk: flag,
  rescue_password: text(4096),
  reason: text(4096),
  concurrency: integer(1, 1000),
  max_failures: integer(1, 10_000),
  confirm: confirmation,
  shown: fingerprints,
  in_bulk: flag,
};

// Each verb needs the policy of its /v1 route, which is checked for each node.
const onNodes = { method: 'POST', policy: 'baremetal:node:list', bodyLimit: limits.provisionBodyBytes } as const;

export const actionRoutes: Route[] = [
  route({
    ...onNodes,
    path: '/wrought/v1/plans',
    summary: 'Say what an action would do to each node, and check the BMCs and the image; no node is changed',
    body: record({ ...request, checks: flag }),
    handle: ({ app, caller, body, reply }) => planAction(app, caller, body, untilClosed(reply)),
  }),
  route({
    ...onNodes,
    path: '/wrought/v1/actions',
    summary: "Have the service apply one verb to many nodes; 409 if it would destroy a tenant's data unconfirmed",
    body: record(request),
    status: 202,
    handle: ({ app, caller, body }) => startAction(app, caller, body),
    recover: ({ app, caller }, made) => showAction(app, caller, made),
  }),
  route({
    method: 'GET',
    path: '/wrought/v1/actions',
    summary: 'List bulk actions, newest first',
    policy: 'baremetal:node:list',
    query: { status: oneOf(['running', 'succeeded', 'failed', 'cancelled']), limit: integer(1, 1000) },
    handle: async ({ app, caller, query }) => ({ actions: await listActions(app, caller, query) }),
  }),
  route({
    method: 'GET',
    path: '/wrought/v1/actions/:action',
    summary: 'Show a bulk action, with its result for each node',
    policy: 'baremetal:node:history:get',
    ownerAware: true,
    handle: ({ app, caller, params }) => showAction(app, caller, params.action),
  }),
  route({
    method: 'POST',
    path: '/wrought/v1/actions/:action/cancel',
    summary: 'Stop all of a bulk action that has not started',
    policy: 'baremetal:node:set_provision_state',
    ownerAware: true,
    handle: ({ app, caller, params }) => cancelAction(app, caller, params.action),
  }),
];
