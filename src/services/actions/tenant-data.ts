// When a request destroys a tenant's data, and so needs confirming.
import type { Leg } from '../../model/action-records.ts';
import type { Node } from '../../model/node.ts';
import { stepId } from '../../model/operation.ts';
import { phases, type ProvisionState, tenantStates } from '../../model/states.ts';
import { holdsTenant } from '../../model/tenancy.ts';
import { erasingSteps } from '../../steps/erasing.ts';
import type { Readers } from '../../store/store.ts';
import { normalizeUuid } from '../identity.ts';
import { type Order, optionsOf } from './legs.ts';

const deployStates: readonly ProvisionState[] = Object.values(phases.deploy);
const tenantVerbs = ['deploy', 'rebuild', 'adopt'] as const;

export const mayHoldTenantData = (node: Node): boolean =>
  holdsTenant(node) || tenantStates.includes(node.provision_state);

/** Whether all that the node has seen since it was last without a tenant is deploys that never finished. */
async function neverRan(source: Readers, node: Node): Promise<boolean> {
  if (!deployStates.includes(node.provision_state)) return false;
  const operations = await source.operations.list({
    where: { node_uuid: node.uuid, verb: { in: [...tenantVerbs, 'undeploy'] } },
    sort: { key: 'id', direction: 'desc' },
    columns: ['verb', 'status'],
  });
  const before = operations.find(({ verb, status }) => verb !== 'deploy' || status === 'succeeded');
  return operations[0]?.verb === 'deploy' && (before === undefined || before.verb === 'undeploy');
}

async function servicingErases(source: Readers, leg: Leg, order: Order): Promise<boolean> {
  const { runbook, steps = [] } = optionsOf(leg, order);
  const uuid = normalizeUuid(runbook ?? '');
  const named = runbook ? await source.runbooks.find(uuid ? { uuid } : { name: runbook }) : { steps };
  return named?.steps.some((step) => stepId(step) in erasingSteps) ?? false;
}

export async function destroysTenantData(
  source: Readers,
  node: Node,
  legs: readonly Leg[],
  order: Order,
): Promise<boolean> {
  if (!mayHoldTenantData(node)) return false;
  for (const leg of legs) {
    if (['undeploy', 'rebuild', 'clean', 'provide', 'delete'].includes(leg.verb)) return true;
    if (leg.verb === 'deploy' && !(await neverRan(source, node))) return true;
    if (leg.verb === 'service' && (await servicingErases(source, leg, order))) return true;
  }
  return false;
}

export async function hasNewTenant(source: Readers, node: Node, since: string): Promise<boolean> {
  const where = { node_uuid: node.uuid, verb: { in: tenantVerbs }, created_at: { above: since } };
  return (await source.operations.count(where)) > 0;
}
