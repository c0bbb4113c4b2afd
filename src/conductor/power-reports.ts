// Tells Nova when the power of an instance's machine has changed.
//
// Guarantees:
// - The report is stored with the change, so it outlasts a crash, and Nova being down.
// - Nova gets the state that the node has then, so a late report never undoes a later change.
import type { Logger } from '../base/log.ts';
import type { OpenStackService } from '../interfaces/openstack.ts';
import type { Node } from '../model/node.ts';
import { OpenStackError } from '../model/openstack-error.ts';
import { newRequestId } from '../model/openstack-ids.ts';
import type { Settings } from '../model/settings/index.ts';
import { isLinked } from '../model/settings/openstack.ts';
import type { JobHandler } from '../store/job-handler.ts';
import type { Store, Transaction } from '../store/store.ts';

const kind = 'power report';
const tags = { 'power on': 'POWER_ON', 'power off': 'POWER_OFF' } as const;

/** Call it in the transaction that stores the change. */
export async function reportPower(
  tx: Transaction,
  settings: Settings,
  node: Node,
  { power_state }: Partial<Node>,
): Promise<void> {
  if (!node.instance_uuid || !power_state || power_state === node.power_state) return;
  if (settings['nova.send_power_notifications'] && isLinked(settings, 'nova')) await tx.jobs.wake(kind, node.uuid);
}

/** The id of the request for this state, or a new one if nobody asked for it. */
async function requestIdOf(store: Store, { uuid, power_state }: Node): Promise<string> {
  const newestFirst = { key: 'id', direction: 'desc' } as const;
  const [last] = await store.operations.list({ where: { node_uuid: uuid }, sort: newestFirst, limit: 1 });
  return (last?.steps.at(-1)?.args.state === power_state && last.facts.request_id) || newRequestId();
}

export function powerReportJob({ store, log }: { store: Store; log: Logger }, nova: OpenStackService): JobHandler {
  return {
    kind,
    async run(uuid, { signal }) {
      const node = await store.nodes.get(uuid);
      if (!node?.instance_uuid || !node.power_state) return;
      // In the middle of a reboot, Nova would take the server for stopped.
      if (node.target_power_state !== null) return 500;
      const events = [{ name: 'power-update', server_uuid: node.instance_uuid, tag: tags[node.power_state] }];
      const context = { signal, requestId: await requestIdOf(store, node) };
      try {
        // Nova answers 207 for a server that it doesn't have, or that has no host yet. Neither needs the report.
        await nova.call('POST', '/os-server-external-events', context, { json: { events }, microversion: '2.76' });
      } catch (error) {
        if (!(error instanceof OpenStackError)) throw error;
        log.warn({ node: uuid }, `Nova was not told of "${node.power_state}". ${error.message}`);
      }
    },
  };
}
