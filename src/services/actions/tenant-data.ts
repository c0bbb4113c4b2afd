// When a request destroys a tenant's data, and so needs confirming.
import type { Leg } from '../../model/action-records.ts';
import { holdsData } from '../../model/disk-state.ts';
import type { Node } from '../../model/node.ts';
import { stepId } from '../../model/operation.ts';
import { phases, type ProvisionState, tenantStates } from '../../model/states.ts';
import { holdsTenant } from '../../model/tenancy.ts';
import { erasingSteps } from '../../steps/erasing.ts';
import type { Readers } from '../../store/store.ts';
import type { App } from '../app.ts';
import { normalizeUuid } from '../identity.ts';
import { type Order, optionsOf } from './legs.ts';

const deployStates: readonly ProvisionState[] = Object.values(phases.deploy);
const tenantVerbs = ['deploy', 'rebuild', 'adopt'] as const;

const hasTenant = (node: Node): boolean => holdsTenant(node) || tenantStates.includes(node.provision_state);

/** With cleaning off, a tenant's data outlasts the tenant. */
export const mayHoldTenantData = (node: Node): boolean => hasTenant(node) || holdsData(node);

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

async function namesErasingStep(source: Readers, leg: Leg, order: Order): Promise<boolean> {
  const { runbook, steps = [] } = optionsOf(leg, order);
  const uuid = normalizeUuid(runbook ?? '');
  const named = runbook ? await source.runbooks.find(uuid ? { uuid } : { name: runbook }) : { steps };
  return named?.steps.some((step) => stepId(step) in erasingSteps) ?? false;
}

async function destroys({ settings }: App, source: Readers, node: Node, leg: Leg, order: Order): Promise<boolean> {
  switch (leg.verb) {
    case 'undeploy':
    case 'rebuild':
    case 'delete':
      return hasTenant(node);
    case 'deploy':
      return hasTenant(node) && !(await neverRan(source, node));
    case 'provide':
      return hasTenant(node) || (node.automated_clean ?? settings['conductor.automated_clean']);
    case 'clean':
    case 'service':
      return namesErasingStep(source, leg, order);
    default:
      return false;
  }
}

export async function destroysTenantData(
  app: App,
  source: Readers,
  node: Node,
  legs: readonly Leg[],
  order: Order,
): Promise<boolean> {
  if (!mayHoldTenantData(node)) return false;
  for (const leg of legs) if (await destroys(app, source, node, leg, order)) return true;
  return false;
}

/** These need no confirmation, but were meant for the tenant that the node had when it was selected, or for none. */
export const stopsTenant = ({ verb }: Leg): boolean =>
  ['power-off', 'soft-power-off', 'reboot', 'soft-reboot', 'service', 'rescue'].includes(verb);

export async function hasNewTenant(source: Readers, node: Node, since: string): Promise<boolean> {
  const where = { node_uuid: node.uuid, verb: { in: tenantVerbs }, created_at: { above: since } };
  return (await source.operations.count(where)) > 0;
}
