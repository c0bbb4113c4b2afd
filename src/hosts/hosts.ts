// Listing, showing and deleting hosts.
import { timestamp } from '../base/clock.ts';
import { notFound } from '../model/errors.ts';
import type { Host, HostDeletionRequest, HostDeletionResult } from '../model/host.ts';
import { type HostRecord, hostLabel } from '../model/host-record.ts';
import type { App } from '../services/app.ts';
import type { Readers } from '../store/store.ts';
import { lossOf } from './need.ts';
import { outlookOf } from './outlook.ts';
import { announce, forgetHost, lockHost } from './reconcile.ts';
import { type HostFilter, hostPages, situationOf, situationsOf } from './situation.ts';
import { hostView, stateOf } from './status.ts';

type HostName = Pick<HostRecord, 'namespace' | 'name'>;

async function viewsOf({ store, settings }: App, hosts: readonly HostRecord[]): Promise<Host[]> {
  const where = { node_uuid: { in: hosts.flatMap(({ node_uuid }) => node_uuid ?? []) } };
  const all = await store.inventories.list({ where, columns: ['uuid', 'node_uuid'] });
  const newest = new Map(all.map(({ uuid, node_uuid }) => [node_uuid, uuid]));
  const inventories = await store.inventories.list({ where: { uuid: { in: [...newest.values()] } } });
  return (await situationsOf(store, hosts, settings)).map((situation) =>
    hostView(
      situation,
      inventories.find(({ node_uuid }) => node_uuid === situation.host.node_uuid),
    ),
  );
}

/** By namespace and name. */
export async function listHosts(app: App, where: HostFilter): Promise<Host[]> {
  const views: Host[] = [];
  for await (const page of hostPages(app.store, where)) views.push(...(await viewsOf(app, page)));
  const order = new Intl.Collator('en', { numeric: true });
  return views.sort(
    ({ metadata: a }, { metadata: b }) => order.compare(a.namespace, b.namespace) || order.compare(a.name, b.name),
  );
}

async function findHost(source: Readers, { namespace, name }: HostName): Promise<HostRecord> {
  const host = await source.hosts.find({ namespace, name });
  if (host) return host;
  throw notFound('Host', hostLabel({ namespace, name }));
}

export async function showHost(app: App, name: HostName): Promise<Host> {
  return (await viewsOf(app, [await findHost(app.store, name)]))[0] as Host;
}

export function deleteHost(app: App, name: HostName, request: HostDeletionRequest): Promise<HostDeletionResult> {
  return app.store.transaction(async (tx) => {
    await tx.exclusive('hosts');
    const host = await lockHost(tx, (await findHost(tx, name)).uuid);
    if (!host) throw notFound('Host', hostLabel(name));
    if (request.keep_node) {
      if (!request.dry_run) await forgetHost(tx, host);
      return {
        accepted: !request.dry_run,
        plan: ['forget the host, and leave its node and its machine as they are'],
        unconfirmed: [],
      };
    }
    const deleted_at = host.deleted_at ?? timestamp();
    const situation = await situationOf(tx, { ...host, deleted_at }, app.settings);
    const { progress } = situation.host;
    const loss = lossOf(situation);
    const confirmed = [request.confirm, host.deleted_at && progress.confirmation];
    const unconfirmed = loss && !confirmed.includes(loss.confirmation) ? [loss] : [];
    const accepted = !request.dry_run && unconfirmed.length === 0;
    if (accepted) {
      const error = progress.error && { ...progress.error, retryAt: 0 };
      await tx.hosts.update(host.uuid, {
        deleted_at,
        progress: { ...progress, error, confirmation: loss?.confirmation },
      });
      await announce(tx, host, stateOf(situation));
    }
    return { accepted, plan: outlookOf(situation), unconfirmed };
  });
}
