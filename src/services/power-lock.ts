import { timestamp } from '../base/clock.ts';
import type { Caller } from '../model/caller.ts';
import { forbidden, Refusal } from '../model/errors.ts';
import { type Node, nodeLabel } from '../model/node.ts';
import { noteInHistory, publicText } from '../store/history.ts';
import type { App } from './app.ts';
import { nodes } from './nodes.ts';
import { dropChanges, lockNode } from './operations.ts';

export const lockPolicy = 'baremetal:node:set_maintenance';

/**
 * Locks the node's power, or with null unlocks it. It is idempotent. `seen` is the `locked_at` of the lock that the
 * caller knows of, or "none"; a different lock is then left alone.
 */
export function setPowerLock(
  app: App,
  caller: Caller,
  identity: string,
  wanted: { reason?: string | null } | null,
  seen?: string,
): Promise<Node> {
  const { user, project } = caller;
  return app.store.transaction(async (tx) => {
    const node = await lockNode(tx, (await nodes.open(tx, caller, identity, lockPolicy)).uuid);
    const held = node.power_lock;
    if (held && seen !== undefined && seen !== held.locked_at) {
      const by = `${held.user ? ` by ${held.user}` : ''}${held.reason ? ` (${held.reason})` : ''}`;
      throw new Refusal('stale', `Node ${nodeLabel(node)} was locked meanwhile${by}. That lock stays.`);
    }
    const reason = wanted?.reason ? publicText(node, wanted.reason) : (held?.reason ?? null);
    const mayLift = !held || project === null || held.project === project;
    // An operator who locks a project's locked node takes the lock over, so that the project can't lift it.
    if (wanted ? held && held.reason === reason && (project !== null || held.project === null) : !held) return node;
    if (!mayLift)
      throw forbidden(`Node ${nodeLabel(node)} was locked from outside your project. Ask whoever locked it.`);
    if (wanted) await dropChanges(tx, node, 'a power lock');
    const power_lock = wanted && { reason, user, project, locked_at: timestamp() };
    const changed = await tx.nodes.update(node.uuid, { power_lock, ...(wanted && { target_power_state: null }) });
    const event = wanted ? `The power was locked${reason ? `: ${reason}` : '.'}` : 'The power was unlocked.';
    await noteInHistory(tx, changed, 'power', event, caller);
    return changed;
  });
}
