// Decides what a machine should boot from the network, given only its MAC address.

import { steadyNow } from '../base/clock.ts';
import { omit } from '../base/json.ts';
import { sameSecret } from '../base/secret.ts';
import { hashOfNonce, proofMethodOf } from '../model/boot-proof.ts';
import type { BootTrail, NetworkStage } from '../model/boot-trail.ts';
import { type BootKind, runningBootKind } from '../model/instance/tenant-boot.ts';
import type { NodeVolumes } from '../model/iscsi-volume.ts';
import { bootsFromNetwork, grubBootInterfaces, type LoaderFamily } from '../model/network-boot.ts';
import type { Node } from '../model/node.ts';
import type { AgentBoot } from '../model/operation.ts';
import type { Port } from '../model/resources.ts';
import { restoredFault } from '../model/restore.ts';
import { busyStates, tenantStates } from '../model/states.ts';
import { occupiedStates } from '../model/tenancy.ts';
import { trailOf } from '../steps/core/boot-trail.ts';
import type { Where } from '../store/filter.ts';
import { noteInHistory } from '../store/history.ts';
import { volumesOf } from '../store/volumes.ts';
import type { App } from './app.ts';

export type BootTarget =
  | { kind: 'agent'; node: Node; boot: AgentBoot }
  | { kind: 'tenant'; node: Node; boots: BootKind; volumes: NodeVolumes }
  | { kind: 'discovery' }
  | { kind: 'disk' };

export const discovers = ({ settings }: Pick<App, 'settings'>): boolean =>
  settings['auto_discovery.enabled'] && settings['auto_discovery.driver'] !== null;

/** Whether a boot has timed out while the machine may still be in its self-test; see steps/core/late-boot.ts. */
async function awaitsLateBoot({ store }: App, node: Node): Promise<boolean> {
  const running = await store.operations.list({
    where: { node_uuid: node.uuid, status: 'running' },
    columns: ['facts'],
  });
  return running.some(({ facts }) => facts.late_boot);
}

export async function bootTargetOf(app: App, mac: string): Promise<BootTarget> {
  const { store } = app;
  const port = await store.ports.find({ address: mac });
  if (!port) return { kind: discovers(app) ? 'discovery' : 'disk' };
  const node = port.pxe_enabled ? await store.nodes.get(port.node_uuid) : undefined;
  if (!node || !bootsFromNetwork(node)) return { kind: 'disk' };
  const state = node.provision_state;
  const isBooting = busyStates.includes(state) || (state.endsWith(' failed') && (await awaitsLateBoot(app, node)));
  const boot = isBooting && (await store.agentBoots.find({ node_uuid: node.uuid }));
  if (boot) return { kind: 'agent', node, boot };
  // boots_from is set before the deploy ends, and survives a failed rebuild. An imported node has only its state.
  if (!node.driver_internal_info.boots_from && !occupiedStates.includes(state)) return { kind: 'disk' };
  const volumes = await volumesOf(store, node);
  const boots = runningBootKind(node, volumes);
  return boots === 'disk' ? { kind: 'disk' } : { kind: 'tenant', node, boots, volumes };
}

/** Not every operation boots the agent. */
const searchedOperations = 20;

export async function bootTrailOf({ store, settings }: App, node: Node): Promise<BootTrail> {
  const where = { node_uuid: node.uuid };
  const boot = await store.agentBoots.find(where);
  if (boot) return { current: true, ...trailOf(node, boot, settings) };
  const recent = await store.operations.list({
    where: { ...where, goal: { not: null } },
    sort: { key: 'id', direction: 'desc' },
    limit: searchedOperations,
    columns: ['facts'],
  });
  const last = recent.find(({ facts }) => facts.boot_trail)?.facts.boot_trail;
  return { stages: [], stall: null, ...last, current: false };
}

/** Only the first request counts, so a machine that repeats it causes no writes and still counts as stalled. */
export async function noteStage({ store }: App, errand: BootTarget, stage: NetworkStage): Promise<void> {
  if (errand.kind !== 'agent' || errand.boot.trail[stage]) return;
  const { uuid, node_uuid } = errand.boot;
  const at = steadyNow();
  await store.transaction(async (tx) => {
    await tx.nodes.lock(node_uuid);
    const boot = await tx.agentBoots.get(uuid);
    if (!boot) return;
    await tx.agentBoots.update(uuid, { trail: { [stage]: at, ...boot.trail } });
    await tx.leases.wake(node_uuid);
  });
}

/**
 * The MAC addresses that need an IP address: those of nodes that are busy, may have a tenant, or still run an agent.
 */
export async function macsInUse({ store }: App): Promise<Map<string, LoaderFamily>> {
  const macsOf = async (where: Where<Port>): Promise<string[]> =>
    (await store.ports.list({ where, columns: ['address'] })).map((port) => port.address);
  const inUse = [...new Set([...busyStates, ...tenantStates])];
  const macs = await macsOf({ node: { any: [{ provision_state: { in: inUse } }, { fault: restoredFault }] } });
  const idle = await store.agentBoots.list({
    where: { node: { all: inUse.map((state) => ({ provision_state: { not: state } })) } },
    columns: ['node_uuid'],
  });
  for (let from = 0; from < idle.length; from += 1000)
    macs.push(...(await macsOf({ node_uuid: { in: idle.slice(from, from + 1000).map((boot) => boot.node_uuid) } })));
  const withGrub = new Set(await macsOf({ node: { boot_interface: { in: grubBootInterfaces } } }));
  return new Map(macs.map((mac) => [mac, withGrub.has(mac) ? 'grub' : 'ipxe']));
}

/**
 * Whether the caller may get a boot script that holds a volume's CHAP password. `once` uses up the grant, so the script
 * must not ask again. `ask for nonce`: the caller sent none. `wrong nonce`: it sent a different one.
 */
export async function volumeAdmission(
  { store }: App,
  node: Node,
  nonce: string | undefined,
): Promise<'always' | 'once' | 'ask for nonce' | 'wrong nonce' | 'never'> {
  if (proofMethodOf(node) === 'mac') return 'always';
  const grant = node.driver_internal_info.volume_grant;
  if (grant?.kind === 'nonce') {
    if (nonce === undefined) return 'ask for nonce';
    return sameSecret(hashOfNonce(nonce), grant.hash) ? 'always' : 'wrong nonce';
  }
  if (!grant || grant.until < steadyNow()) return 'never';
  return store.transaction(async (tx) => {
    const now = await tx.nodes.lock(node.uuid);
    if (!now || now.driver_internal_info.volume_grant?.kind !== 'once') return 'never';
    await tx.nodes.update(now.uuid, { driver_internal_info: omit(now.driver_internal_info, ['volume_grant']) });
    const event = "The volume's CHAP password was given to a machine that is not proven, for this boot only.";
    await noteInHistory(tx, now, 'provisioning', event);
    return 'once';
  });
}
