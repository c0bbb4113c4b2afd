// Two nodes can point at one machine. While one holds a tenant, the other must leave the machine alone.

import { done, type StepContext, type StepDefinition } from '../../interfaces/step.ts';
import { tenantAsksSecureBoot } from '../../model/instance/dropped-options.ts';
import { type Node, nodeLabel } from '../../model/node.ts';
import { isRestored } from '../../model/restore.ts';
import { holdsTenant, maybeSameSystem } from '../../model/tenancy.ts';
import { defineMemo } from '../kit/memo.ts';
import { setInternal } from './changes.ts';
import { requireSecureBoot } from './secure-boot.ts';

/** `marked`: this step set `holds_tenant`, so it may take that back. */
const memo = defineMemo<{ marked: boolean }>();

/** Another node that has a tenant on this machine. If the BMC can't tell two systems apart, they count as one. */
export async function otherTenant(context: StepContext): Promise<Node | undefined> {
  const { node, signal } = context;
  for (const other of await context.records.bmcNeighbours()) {
    if (!(holdsTenant(other) || isRestored(other)) || !maybeSameSystem(node, other)) continue;
    const mine = await context.driver.management.identify?.(signal);
    const theirs = await context.drivers
      .bind(other)
      .management.identify?.(signal)
      .catch(() => undefined);
    if (!mine?.system || !theirs?.system || mine.system === theirs.system) return other;
  }
  return undefined;
}

function refusal(other: Node): Error {
  return new Error(
    `Node ${nodeLabel(other)} has the same BMC and system, and holds a tenant, so the machine was left alone. ` +
      "Correct this node's driver_info, or delete the duplicate node.",
  );
}

export async function refuseSharedMachine(context: StepContext): Promise<void> {
  const other = await otherTenant(context);
  if (other) throw refusal(other);
}

export const claimMachine: StepDefinition = {
  id: 'core.claim_machine',
  summary: "Makes sure that the BMC answers, and that no other node's tenant is on this machine.",
  afterCrash: 'rerun',
  async run(context) {
    const { node, step, operation } = context;
    // A node with a dead BMC waits in this step, where it doesn't count towards the fleet's limits.
    await context.driver.power.read(context.signal);
    if (step.phase === 'deploy' && tenantAsksSecureBoot(node)) await requireSecureBoot(context);
    const movesIn = step.phase === 'deploy' || step.phase === 'adopt';
    // Mark first, then look: of two nodes that start together, at least one then sees the other.
    if (movesIn && node.driver_internal_info.holds_tenant !== true) {
      await context.save(setInternal({ holds_tenant: true }), memo.set('marked', true));
    }
    const other = await otherTenant(context);
    if (!other) return done;
    if (memo.read(operation).marked) await context.save(setInternal({ holds_tenant: undefined }));
    throw refusal(other);
  },
};
