// The calls that a booting machine makes without signing in. Each only records what happened and wakes the node. It
// runs no step, so it never waits for one.
import { X509Certificate } from 'node:crypto';
import { steadyNow } from '../base/clock.ts';
import { isObject, type JsonObject } from '../base/json.ts';
import { mask } from '../base/redact.ts';
import { sameSecret } from '../base/secret.ts';
import { invalid, Refusal } from '../model/errors.ts';
import { normalizeMac } from '../model/mac.ts';
import type { Node } from '../model/node.ts';
import { type AgentBoot, isStockAgent } from '../model/operation.ts';
import { busyStates } from '../model/states.ts';
import type { Transaction } from '../store/store.ts';
import type { LookupAnswer } from '../wire/protocol.ts';
import type { App } from './app.ts';
import { discover } from './discovery.ts';

const diskKeys = ['root_device', 'skip_block_devices', 'capabilities', 'deploy_boot_mode'];

// One answer for every cause, so that a stranger learns nothing about which nodes exist.
const noNodeWaiting = (): Refusal => new Refusal('not-found', 'No node is waiting for an agent with these addresses.');
const wrongToken = (): Refusal => invalid('Invalid or missing agent_token received.');

/** Runs outside a transaction, so that unknown callers cause no writes. */
async function waitingNode(
  { store }: App,
  nodeUuid: string | undefined,
  addresses: readonly string[],
): Promise<string> {
  const macs = addresses.slice(0, 1000).flatMap((address) => normalizeMac(address.trim()) ?? []);
  const ports = nodeUuid ? [] : await store.ports.list({ where: { address: { in: macs } }, columns: ['node_uuid'] });
  const [only, ...others] = nodeUuid ? [nodeUuid.toLowerCase()] : new Set(ports.map((port) => port.node_uuid));
  if (!only || others.length > 0) throw noNodeWaiting();
  if (
    (await store.agentBoots.count({ node_uuid: only, node: { uuid: only, provision_state: { in: busyStates } } })) === 0
  )
    throw noNodeWaiting();
  return only;
}

async function lockBoot(tx: Transaction, nodeUuid: string): Promise<{ node: Node; boot: AgentBoot }> {
  const node = await tx.nodes.lock(nodeUuid);
  const boot = await tx.agentBoots.find({ node_uuid: nodeUuid });
  if (!node || !boot) throw noNodeWaiting();
  return { node, boot };
}

/**
 * Anyone who knows a MAC gets this answer, so it has no tenant details; the agent gets those with its commands. The
 * exception is ironic-python-agent: it looks up again just before it writes, and chooses and partitions the disk from
 * that answer alone.
 */
function answerFor({ settings }: App, node: Node, agent_token: string, boot?: AgentBoot): LookupAnswer {
  const forDisks = (fields: JsonObject): JsonObject =>
    Object.fromEntries(Object.entries(fields).filter(([key]) => isStockAgent(boot) && diskKeys.includes(key)));
  const [properties, instance_info] = [forDisks(node.properties), forDisks(node.instance_info)];
  return {
    node: { uuid: node.uuid, properties, instance_info, driver_internal_info: {} },
    config: { heartbeat_timeout: settings['api.ramdisk_heartbeat_timeout'], agent_token, agent_token_required: true },
  };
}

/** A boot without a nonce has nothing to prove. */
const isProven = (boot: AgentBoot, shown: string | undefined): boolean =>
  boot.nonce === null || (shown !== undefined && sameSecret(shown, boot.nonce));

/** Shows this in the node's activity, since it may be the right machine with firmware that hides the nonce. */
async function noteWrongNonce(tx: Transaction, boot: AgentBoot): Promise<void> {
  if (boot.trail.unproven) return;
  await tx.agentBoots.update(boot.uuid, { trail: { ...boot.trail, unproven: steadyNow() } });
  await tx.leases.wake(boot.node_uuid);
}

/** Notes the contact, and gives the token if nobody has had it yet. */
async function introduce(app: App, tx: Transaction, node: Node, boot: AgentBoot): Promise<LookupAnswer> {
  await tx.agentBoots.update(boot.uuid, {
    lookup_at: steadyNow(),
    token_given_by: boot.token_given_by ?? 'lookup',
  });
  return answerFor(app, node, boot.token_given_by === null ? boot.token : mask, boot);
}

export async function lookup(
  app: App,
  query: { addresses: readonly string[]; nodeUuid?: string; nonce?: string },
): Promise<LookupAnswer> {
  const uuid = await waitingNode(app, query.nodeUuid, query.addresses);
  return app.store.transaction(async (tx) => {
    const { node, boot } = await lockBoot(tx, uuid);
    if (isProven(boot, query.nonce)) return introduce(app, tx, node, boot);
    if (query.nonce !== undefined) await noteWrongNonce(tx, boot);
    return answerFor(app, node, mask);
  });
}

function checkCallbackUrl(url: string): void {
  if (url.length > 2000 || !URL.canParse(url) || !/^https?:$/.test(new URL(url).protocol)) {
    throw invalid('callback_url must be an http or https address.');
  }
}

function certificateOf(pem: string | null | undefined): string | null {
  try {
    return pem ? new X509Certificate(pem).toString() : null;
  } catch {
    throw invalid('agent_verify_ca must be a certificate in PEM.');
  }
}

export async function heartbeat(
  app: App,
  nodeIdentity: string,
  beat: {
    callback_url: string;
    agent_token?: string | null;
    agent_version?: string | null;
    agent_verify_ca?: string | null;
  },
  over_tls: boolean,
): Promise<void> {
  const { callback_url, agent_token, agent_version = null } = beat;
  checkCallbackUrl(callback_url);
  const known = await app.store.agentBoots.find({
    node: { any: [{ uuid: nodeIdentity.toLowerCase() }, { name: nodeIdentity }] },
  });
  if (!known || !sameSecret(agent_token ?? '', known.token)) throw wrongToken();
  // A restarted agent makes a new certificate.
  const agent_certificate = certificateOf(beat.agent_verify_ca) ?? known.agent_certificate;
  await app.store.transaction(async (tx) => {
    const { node, boot } = await lockBoot(tx, known.node_uuid);
    if (boot.uuid !== known.uuid) throw wrongToken();
    if (boot.callback_url !== null && boot.callback_url !== callback_url) {
      throw invalid("callback_url differs from the one in this boot's first heartbeat, and cannot be changed.");
    }
    await tx.agentBoots.update(boot.uuid, {
      callback_url,
      agent_version,
      agent_certificate,
      over_tls,
      heartbeat_at: steadyNow(),
    });
    if (boot.callback_url === null) {
      await tx.nodes.update(node.uuid, {
        driver_internal_info: { ...node.driver_internal_info, agent_url: callback_url, agent_version },
      });
    }
    if (busyStates.includes(node.provision_state)) await tx.leases.wake(node.uuid);
  });
}

function macsOfInventory(inventory: JsonObject): string[] {
  const nics = Array.isArray(inventory.interfaces) ? inventory.interfaces : [];
  return nics.flatMap((nic) => (isObject(nic) && typeof nic.mac_address === 'string' ? nic.mac_address : []));
}

export async function continueInspection(
  app: App,
  call: {
    nodeUuid?: string;
    token?: string;
    nonce?: string;
    body: JsonObject;
    /** For an agent that takes its token from the lookup that follows. */
    withholdToken?: boolean;
  },
): Promise<LookupAnswer> {
  const { nodeUuid, token, body } = call;
  if (!isObject(body.inventory)) throw invalid('The body must have an object named inventory.');
  const found = nodeUuid ? undefined : await discover(app, body);
  if (found) return answerFor(app, found, mask);
  const uuid = await waitingNode(app, nodeUuid, macsOfInventory(body.inventory));
  return app.store.transaction(async (tx) => {
    const { node, boot } = await lockBoot(tx, uuid);
    const isAwaited = boot.inspect && ['inspecting', 'inspect wait'].includes(node.provision_state);
    // ironic-python-agent sends an inventory before its lookup in every boot, and has no other way to identify itself.
    const introduces = call.withholdToken && boot.lookup_at === null;
    if (!isAwaited && !introduces) throw noNodeWaiting();
    // An agent that got its token from its medium can show it. One that booted from the network has none yet.
    const needsToken = token !== undefined || boot.token_given_by !== null;
    if (!(needsToken ? sameSecret(token ?? '', boot.token) : isProven(boot, call.nonce))) throw wrongToken();
    await tx.leases.wake(node.uuid);
    await tx.agentBoots.update(boot.uuid, { inspection: body });
    return call.withholdToken ? answerFor(app, node, mask) : introduce(app, tx, node, boot);
  });
}
