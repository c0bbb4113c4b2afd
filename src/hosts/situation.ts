// Everything that a decision about a host depends on.
import { isDeepStrictEqual } from 'node:util';
import { steadyNow, toSteadyTime } from '../base/clock.ts';
import { omit } from '../base/json.ts';
import type { HostErrorType, HostSpec, SecretReference } from '../model/host.ts';
import type { BiosWish, HostDocument, HostProgress, HostRecord } from '../model/host-record.ts';
import type { Node } from '../model/node.ts';
import type { Operation } from '../model/operation.ts';
import type { BiosSetting } from '../model/resources.ts';
import type { Settings } from '../model/settings/index.ts';
import { tenantStates } from '../model/states.ts';
import type { Readers, Transaction } from '../store/store.ts';
import { isLost, restoredProgress } from './lost-key.ts';

export const secretFields = ['bmc', 'userData', 'networkData', 'metaData', 'image', 'agentNetwork'] as const;
export type SecretField = (typeof secretFields)[number];

export interface Situation {
  /** Its progress already includes the result of an operation that has just ended. */
  host: HostRecord;
  node: Node | undefined;
  running: Operation[];
  /** The data of each Secret that the spec names and that exists. */
  secrets: Partial<Record<SecretField, HostDocument['content']>>;
  bios: BiosWish | undefined;
  /** What the BIOS offers, as far as the host may need it. */
  biosSettings: BiosSetting[];
  settings: Settings;
  now: number;
}

export type NodeSituation = Situation & { node: Node };

export function secretOf(
  { spec, namespace }: { spec: HostSpec; namespace: string },
  field: SecretField,
): Required<SecretReference> | undefined {
  const names = {
    bmc: spec.bmc?.credentialsName,
    image: spec.image?.ociAuthSecretName,
    agentNetwork: spec.preprovisioningNetworkDataName,
  };
  const reference =
    field === 'bmc' || field === 'image' || field === 'agentNetwork' ? { name: names[field] } : spec[field];
  return reference?.name ? { namespace, ...reference, name: reference.name } : undefined;
}

export function withFailure(
  progress: HostProgress,
  failure: { type: HostErrorType; message: string; at: number },
  settings: Settings,
): HostProgress {
  const { type, message, at } = failure;
  const count = (progress.error?.count ?? 0) + 1;
  const pause = settings['hosts.retry_interval'] * 2 ** Math.min(30, count - 1);
  const retryAt = at + Math.round(1000 * Math.max(0.05, Math.min(pause, settings['hosts.retry_max_interval'])));
  return { ...progress, error: { type, message, count, retryAt } };
}

export function withSuccess(
  progress: HostProgress,
  done: Pick<NonNullable<HostProgress['pending']>, 'configures' | 'spends'>,
): HostProgress {
  return {
    ...omit(progress, ['pending', 'error']),
    ...(done.configures && { configured: done.configures }),
    ...(done.spends && { spent: [...(progress.spent ?? []), done.spends] }),
  };
}

export function withoutTenant(progress: HostProgress, node: Node, settings: Settings): HostProgress {
  const neverBegan = node.provision_state === 'deploy failed' && node.disk_state === 'clean';
  const forgotten = settings['hosts.rebuild_raid_after_tenant'] && !neverBegan ? ['raid'] : [];
  return { ...omit(progress, ['tenant']), configured: omit(progress.configured ?? {}, forgotten) };
}

/** Updates the progress if the host's own operation has ended, or if somebody else has undeployed its tenant. */
function caughtUp(
  stored: HostProgress,
  node: Node | undefined,
  own: Operation | undefined,
  settings: Settings,
): HostProgress {
  const { pending } = stored;
  if (own?.status === 'running') return stored;
  let progress = omit(stored, ['pending']);
  if (pending && own?.status === 'succeeded') progress = withSuccess(progress, pending);
  else if (pending && own?.failure) {
    const at = Math.min(steadyNow(), toSteadyTime(Date.parse(own.finished_at ?? own.created_at)));
    progress = withFailure(progress, { type: pending.errorType, message: own.failure.message, at }, settings);
  }
  const left = node && progress.tenant && !tenantStates.includes(node.provision_state);
  return left ? withoutTenant(progress, node, settings) : progress;
}

function biosWish({ spec: { firmware } }: HostRecord, settings: Record<string, string> = {}): BiosWish | undefined {
  const wish = { ...(firmware && { firmware }), ...(Object.keys(settings).length > 0 && { settings }) };
  return isDeepStrictEqual(wish, {}) ? undefined : wish;
}

export const documentKey = (kind: string, { namespace, name }: SecretReference): string =>
  `${kind} ${namespace}/${name}`;

/** What an apply is about to store. It takes the place of the stored records. */
export interface Unsaved {
  nodes?: readonly Node[];
  /** By `documentKey`. */
  documents?: ReadonlyMap<string, Pick<HostDocument, 'kind' | 'content'>>;
}

/** For a page of hosts, in a few queries. */
export async function situationsOf(
  source: Readers,
  hosts: readonly HostRecord[],
  settings: Settings,
  unsaved: Unsaved = {},
): Promise<Situation[]> {
  if (hosts.length === 0) return [];
  const uuids = hosts.flatMap(({ node_uuid }) => node_uuid ?? []);
  const pending = hosts.flatMap(({ progress }) => progress.pending?.operation ?? []);
  const names = hosts.flatMap((host) => [
    host.name,
    ...secretFields.flatMap((field) => secretOf(host, field)?.name ?? []),
  ]);
  const namespaces = hosts.flatMap((host) => [
    host.namespace,
    ...secretFields.flatMap((field) => secretOf(host, field)?.namespace ?? []),
  ]);
  const withFirmware = hosts.flatMap(({ spec, node_uuid }) => (spec.firmware && node_uuid) || []);
  const operations = await source.operations.list({
    where: { any: [{ node_uuid: { in: uuids }, status: 'running' }, { uuid: { in: pending } }] },
  });
  const nodes = [...(unsaved.nodes ?? []), ...(await source.nodes.list({ where: { uuid: { in: uuids } } }))];
  const documents = await source.hostDocuments.list({
    where: { namespace: { in: [...new Set(namespaces)] }, name: { in: [...new Set(names)] } },
  });
  const stored = new Map(documents.map((each) => [documentKey(each.kind, each), each]));
  const contentOf = (kind: HostDocument['kind'], names?: SecretReference): HostDocument['content'] | undefined =>
    names && (unsaved.documents?.get(documentKey(kind, names)) ?? stored.get(documentKey(kind, names)))?.content;
  const named = hosts.flatMap((host) => Object.keys(contentOf('HostFirmwareSettings', host) ?? {}));
  const any = [{ node_uuid: { in: withFirmware } }, { node_uuid: { in: uuids }, name: { in: [...new Set(named)] } }];
  const offered = withFirmware.length + named.length > 0 ? await source.biosSettings.list({ where: { any } }) : [];
  const secretIn = (host: HostRecord, field: SecretField): HostDocument['content'] | undefined => {
    const content = contentOf('Secret', secretOf(host, field));
    return isLost(content) ? undefined : content;
  };

  return hosts.map((host) => {
    const node = nodes.find(({ uuid }) => uuid === host.node_uuid);
    const own = operations.find(({ uuid }) => uuid === host.progress.pending?.operation);
    const firmware = contentOf('HostFirmwareSettings', host);
    const biosSettings = offered.filter(({ node_uuid }) => node_uuid === host.node_uuid);
    const progress = restoredProgress(host, node, firmware, biosSettings);
    return {
      host: { ...host, progress: caughtUp(progress, node, own, settings) },
      node,
      running: operations.filter(({ node_uuid, status }) => node_uuid === host.node_uuid && status === 'running'),
      secrets: Object.fromEntries(secretFields.map((field) => [field, secretIn(host, field)])),
      bios: biosWish(host, firmware),
      biosSettings,
      settings,
      now: steadyNow(),
    };
  });
}

export async function situationOf(source: Readers, host: HostRecord, settings: Settings): Promise<Situation> {
  return (await situationsOf(source, [host], settings))[0] as Situation;
}

/** Locks its node too. */
export async function lockHost(tx: Transaction, uuid: string): Promise<HostRecord | undefined> {
  const host = await tx.hosts.lock(uuid);
  if (host?.node_uuid) await tx.nodes.lock(host.node_uuid);
  return host;
}

export type HostFilter = { namespace?: string; node_uuid?: string };

export const hostPageSize = 200;

/** Every host that matches, a page at a time. */
export async function* hostPages(source: Readers, where: HostFilter = {}): AsyncGenerator<HostRecord[]> {
  for (let after: HostRecord | undefined; ; ) {
    const page = await source.hosts.list({ where, after, limit: hostPageSize });
    yield page;
    if (page.length < hostPageSize) return;
    after = page.at(-1);
  }
}
