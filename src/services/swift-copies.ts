/**
 * Keeps a node's newest inventory, its config drive and its agent's logs in Swift, under the names that Ironic uses.
 *
 * Guarantees:
 * - The database keeps its own copy, so no operation waits for Swift. The job runs until Swift has caught up.
 * - A config drive is deleted when its tenant goes, and everything when the node does.
 */
import { createHash } from 'node:crypto';
import { realNow } from '../base/clock.ts';
import type { Json, JsonObject } from '../base/json.ts';
import { maskSecrets } from '../base/redact.ts';
import type { CallContext, OpenStackService } from '../interfaces/openstack.ts';
import type { Node } from '../model/node.ts';
import { newRequestId } from '../model/openstack-ids.ts';
import { swiftContainers, swiftJobKind } from '../model/swift-copies.ts';
import type { JobHandler } from '../store/job-handler.ts';
import type { App } from './app.ts';

function containerAt(swift: OpenStackService, container: string, context: CallContext) {
  const root = `/${encodeURIComponent(container)}`;
  const pathOf = (name: string): string => `${root}/${encodeURIComponent(name)}`;
  return {
    async put(name: string, body: string | Buffer, more: Record<string, string> = {}): Promise<void> {
      await swift.call('PUT', root, context);
      // Swift refuses a body that doesn't have this ETag.
      const headers = { etag: createHash('md5').update(body).digest('hex'), ...more };
      await swift.call('PUT', pathOf(name), context, { body, headers });
    },
    readJson: async (name: string): Promise<JsonObject | undefined> => {
      const { status, body } = await swift.call<JsonObject>('GET', pathOf(name), context, { accept: [404] });
      return status === 404 ? undefined : body;
    },
    delete: (name: string) => swift.call('DELETE', pathOf(name), context, { accept: [404] }),
    async namesFrom(prefix: string): Promise<string[]> {
      for (const names: string[] = []; ; ) {
        const query = { format: 'json', prefix, marker: names.at(-1) };
        const { status, body } = await swift.call<{ name: string }[]>('GET', root, context, { query, accept: [404] });
        if (status !== 200 || body.length === 0) return names;
        names.push(...body.map(({ name }) => name));
      }
    },
  };
}
type Container = ReturnType<typeof containerAt>;
type Copier = (app: App, to: Container, uuid: string, node: Node | undefined, signal: AbortSignal) => Promise<unknown>;

const inventoryNames = (uuid: string) => [`inspector_data-${uuid}-inventory`, `inspector_data-${uuid}-plugin`] as const;
const isUrl = (drive: Json): boolean => typeof drive === 'string' && drive.slice(0, 10).includes('://');

const copiers: Record<keyof ReturnType<typeof swiftContainers>, Copier> = {
  async inventory({ store }, to, uuid, node) {
    const names = inventoryNames(uuid);
    if (!node) return Promise.all(names.map(to.delete));
    const last = await store.inventories.newest({ node_uuid: uuid });
    // If Wrought has no inventory, the one that Ironic stored is kept.
    if (!last) return undefined;
    const headers = { 'content-type': 'application/json' };
    await to.put(names[0], JSON.stringify(maskSecrets(last.inventory)), headers);
    return to.put(names[1], JSON.stringify(maskSecrets(last.plugin_data)), headers);
  },
  async configDrive({ store, images }, to, uuid, node, signal) {
    const drive = (await store.configDrives.find({ node_uuid: uuid }))?.content;
    if (!node || !drive) return to.delete(`configdrive-${uuid}`);
    // A drive given by URL is stored elsewhere. After an import, the URL may name this same object.
    if (isUrl(drive)) return undefined;
    return to.put(`configdrive-${uuid}`, await images.encodeConfigDrive(node, drive, 512, signal));
  },
  async logs({ store, settings }, to, uuid, node) {
    const present = await to.namesFrom(`${uuid}_`);
    if (!node) for (const name of present) await to.delete(name);
    for (const log of await store.agentLogs.list({ where: { node_uuid: uuid }, columns: ['uuid', 'created_at'] })) {
      const ending = `${log.uuid.slice(0, 8)}_${log.created_at.slice(0, 19).replace(/\D/g, '-')}.tar.gz`;
      const endsAt = Date.parse(log.created_at) + settings['agent.deploy_logs_swift_days_to_expire'] * 86_400_000;
      const left = Math.floor((endsAt - realNow()) / 1000);
      const whole = left > 0 && !present.some((name) => name.endsWith(ending)) && (await store.agentLogs.get(log.uuid));
      const name = [uuid, node?.name, node?.instance_uuid, ending].filter(Boolean).join('_');
      if (whole) await to.put(name, Buffer.from(whole.archive, 'base64'), { 'x-delete-after': String(left) });
    }
  },
};

export const swiftJob = (app: App, swift: OpenStackService): JobHandler => ({
  kind: swiftJobKind,
  async run(uuid, { signal }) {
    const context = { signal, requestId: newRequestId() };
    const node = await app.store.nodes.get(uuid);
    const containers = swiftContainers(app.settings);
    // The config drive comes first, so that no other fault keeps a former tenant's secrets in Swift.
    for (const kind of ['configDrive', 'inventory', 'logs'] as const) {
      const name = containers[kind];
      if (name) await copiers[kind](app, containerAt(swift, name, context), uuid, node, signal);
    }
  },
});

/** For a node that Ironic inspected, and Wrought has not. */
export async function inventoryInSwift(
  swift: OpenStackService,
  container: string,
  uuid: string,
  context: CallContext,
): Promise<{ inventory: JsonObject; plugin_data: JsonObject } | undefined> {
  const [inventory, plugin_data = {}] = await Promise.all(
    inventoryNames(uuid).map(containerAt(swift, container, context).readJson),
  );
  return inventory && { inventory, plugin_data };
}
