// When a request destroys a tenant's data, and so needs confirming.

import type { Leg } from '../../model/action-records.ts';
import { holdsData } from '../../model/disk-state.ts';
import type { Node } from '../../model/node.ts';
import { stepId } from '../../model/operation.ts';
import type { StepRequest } from '../../model/resources.ts';
import { type ProvisionState, phases, tenantStates } from '../../model/states.ts';
import { holdsTenant } from '../../model/tenancy.ts';
import { erasingSteps } from '../../steps/erasing.ts';
import { cleansItself } from '../../steps/planner.ts';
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

async function erasingStepsOf(source: Readers, leg: Leg, order: Order): Promise<StepRequest[]> {
  const { runbook, steps = [] } = optionsOf(leg, order);
  const uuid = normalizeUuid(runbook ?? '');
  const named = runbook ? await source.runbooks.find(uuid ? { uuid } : { name: runbook }) : { steps };
  return named?.steps.filter((step) => stepId(step) in erasingSteps) ?? [];
}

/** A node without a tenant can have a child with one. */
async function erasesOnChild(source: Readers, node: Node, leg: Leg, order: Order): Promise<boolean> {
  if (leg.verb !== 'clean' && leg.verb !== 'service') return false;
  const steps = (await erasingStepsOf(source, leg, order)).filter((step) => step.execute_on_child_nodes);
  const children = steps.length > 0 ? await source.nodes.list({ where: { parent_node: node.uuid } }) : [];
  return steps.some(({ limit_child_node_execution: only }) =>
    children.some((child) => mayHoldTenantData(child) && (!only?.length || only.includes(child.uuid))),
  );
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
      return hasTenant(node) || cleansItself(node, settings);
    case 'clean':
    case 'service':
      return (await erasingStepsOf(source, leg, order)).length > 0;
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
  for (const leg of legs) {
    if (mayHoldTenantData(node) && (await destroys(app, source, node, leg, order))) return true;
    if (await erasesOnChild(source, node, leg, order)) return true;
  }
  return false;
}

/** These need no confirmation, but were meant for the tenant that the node had when it was selected, or for none. */
export const stopsTenant = ({ verb }: Leg): boolean =>
  ['power-off', 'soft-power-off', 'reboot', 'soft-reboot', 'service', 'rescue'].includes(verb);

export async function hasNewTenant(source: Readers, node: Node, since: string): Promise<boolean> {
  const where = { node_uuid: node.uuid, verb: { in: tenantVerbs }, created_at: { above: since } };
  return (await source.operations.count(where)) > 0;
}
