// Removes agents' ports that are left in Neutron: after a failure while Neutron was down, a call that went through long
// after it timed out, or the deletion of a node.
import type { NetworkService } from '../interfaces/network.ts';
import { unrestricted } from '../model/caller.ts';
import { plannedStep } from '../model/operation.ts';
import { drives } from '../model/placement.ts';
import { isRestored } from '../model/restore.ts';
import { mayUseNeutron } from '../model/wiring.ts';
import { tidyNetwork } from '../steps/core/network.ts';
import type { JobHandler } from '../store/job-handler.ts';
import type { App } from './app.ts';
import { normalizeUuid } from './identity.ts';
import { startOperation } from './operations.ts';

export function portSweepJob(app: App, neutron: NetworkService): JobHandler {
  const { store, settings } = app;

  async function keys(): Promise<string[]> {
    const all = await neutron.nodesWithAgentPorts({ signal: new AbortController().signal });
    const inUse = new Set((await store.agentBoots.list({ columns: ['node_uuid'] })).map((boot) => boot.node_uuid));
    return all.filter((uuid) => normalizeUuid(uuid) === uuid && !inUse.has(uuid));
  }

  return {
    kind: 'port sweep',
    find: { everyMs: settings['neutron.sweep_interval'] * 1000, keys },
    async run(node_uuid, { transaction, signal }) {
      const hasNoOwner = await transaction(async (tx) => {
        const node = await tx.nodes.lock(node_uuid);
        // A node that was never here may be that of another installation.
        if (!node) return (await tx.deletedNodes.count({ node_uuid })) > 0;
        if (isRestored(node)) return false;
        if (!mayUseNeutron(node)) return true;
        // A step does it, under the node's lease, so that it can't take a port from a boot that starts meanwhile.
        if (drives(app.conductor, node) && (await tx.operations.count({ node_uuid, status: 'running' })) === 0)
          await startOperation(tx, node, unrestricted, { verb: 'refresh', steps: [plannedStep(null, tidyNetwork.id)] });
        return false;
      });
      if (hasNoOwner) await neutron.removeAgentPorts(node_uuid, { signal });
    },
  };
}
