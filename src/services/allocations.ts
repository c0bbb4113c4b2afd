// An allocation gets its node, or its error, in the transaction that creates it.
import { conflict, forbidden, invalid } from '../model/errors.ts';
import { type Node, nodeLabel } from '../model/node.ts';
import { allowed, authorize } from '../model/policy.ts';
import type { Allocation } from '../model/resources.ts';
import { isWorking } from '../model/states.ts';
import { noteInHistory } from '../store/history.ts';
import { explainShortage, findFreeNode } from './allocation-search.ts';
import { nodes } from './nodes.ts';
import { defineRecords, policiesOf, referenced, type Work } from './records.ts';

function ownerOfNew({ caller }: Work, asked: string | null | undefined): string | null {
  authorize(caller, 'baremetal:allocation:create');
  if (allowed(caller, 'baremetal:allocation:create_restricted')) return asked || null;
  if (asked && asked !== caller.project) throw forbidden('The owner of your allocation must be your own project.');
  return caller.project;
}

async function assign({ tx, caller }: Work, wanted: Partial<Allocation>, node: Node): Promise<Allocation> {
  const allocation = await tx.allocations.insert({ ...wanted, state: 'active', node_uuid: node.uuid });
  const { uuid, traits } = allocation;
  await tx.nodes.update(node.uuid, {
    allocation_uuid: uuid,
    instance_uuid: uuid,
    instance_info: { ...node.instance_info, traits },
  });
  const event = `Given to allocation ${allocation.name ?? uuid}.`;
  await noteInHistory(tx, node, 'allocation', event, caller);
  return allocation;
}

/** Records an allocation for a node that was deployed without one. */
async function backfill(work: Work, wanted: Partial<Allocation>, identity: string): Promise<Allocation> {
  const seen = await referenced('node', nodes.open(work.tx, work.caller, identity));
  const node = (await work.tx.nodes.lock(seen.uuid)) ?? seen;
  const { resource_class, traits = [], candidate_nodes = [] } = wanted;
  const uuid = wanted.uuid ?? node.instance_uuid ?? undefined;
  const missing = traits.filter((trait) => !node.traits.includes(trait));
  const faults = [
    node.provision_state !== 'active' && `it is "${node.provision_state}", not "active"`,
    resource_class && resource_class !== node.resource_class && `its resource_class is ${node.resource_class}`,
    missing.length > 0 && `it lacks the traits ${missing.join(', ')}`,
    candidate_nodes.length > 0 && !candidate_nodes.includes(node.uuid) && 'it is not among candidate_nodes',
  ].filter(Boolean);
  if (faults.length > 0) throw invalid(`Cannot backfill an allocation for node ${identity}: ${faults.join('; ')}.`);
  if (node.allocation_uuid || (node.instance_uuid && node.instance_uuid !== uuid)) {
    throw conflict(`Node ${identity} is associated with instance ${node.instance_uuid}.`);
  }
  return assign(work, { ...wanted, uuid, resource_class: resource_class || node.resource_class }, node);
}

export const allocations = defineRecords({
  table: 'allocations',
  policies: policiesOf('allocation'),
  tenancy: { rightsOf: 'itself', list: 'baremetal:allocation:list', within: (any) => ({ any }) },

  /** `node_uuid` and `candidate_nodes` may be names. */
  async create(work, given) {
    const { tx, caller } = work;
    const owner = ownerOfNew(work, given.owner);
    const candidate_nodes: string[] = [];
    for (const identity of given.candidate_nodes ?? []) {
      candidate_nodes.push((await referenced('candidate_nodes', nodes.open(tx, caller, identity))).uuid);
    }
    const wanted = { ...given, owner, candidate_nodes };
    if (given.node_uuid) return backfill(work, wanted, given.node_uuid);
    const { resource_class, name = null, traits = [] } = given;
    if (!resource_class) throw invalid('The field "resource_class" is required, unless "node" is given.');
    const wish = { resource_class, name, traits, owner, candidate_nodes };
    const node = await findFreeNode(tx, wish);
    if (node) return assign(work, wanted, node);
    return tx.allocations.insert({ ...wanted, state: 'error', last_error: await explainShortage(tx, wish) });
  },

  async beforeDelete({ tx }, { uuid }, node) {
    if (node?.allocation_uuid !== uuid) return;
    if (!node.maintenance && (node.provision_state === 'active' || isWorking(node))) {
      throw conflict(
        `Cannot remove allocation ${uuid} while node ${nodeLabel(node)} is in state "${node.provision_state}". ` +
          'Undeploy the node, or put it in maintenance.',
      );
    }
    await tx.nodes.update(node.uuid, { allocation_uuid: null, instance_uuid: null });
  },
});
