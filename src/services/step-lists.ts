// Stored lists of steps: deploy templates and runbooks.

import { type Caller, isSystemAdmin } from '../model/caller.ts';
import { invalid } from '../model/errors.ts';
import { stepsOfRunbook, urlsIn } from '../model/instance/tenant-urls.ts';
import { type Node, nodeLabel } from '../model/node.ts';
import { stepId } from '../model/operation.ts';
import { authorize } from '../model/policy.ts';
import type { Runbook, StepRequest } from '../model/resources.ts';
import type { App } from './app.ts';
import { defineRecords, policiesOf } from './records.ts';

function withDistinctSteps<T extends { steps?: StepRequest[] }>(record: T): T {
  const ids = record.steps?.map(stepId) ?? [];
  const repeated = ids.find((id, index) => ids.indexOf(id) < index);
  if (repeated) throw invalid(`steps has ${repeated} twice. Keep one of them.`);
  return record;
}

export const deployTemplates = defineRecords({
  table: 'deployTemplates',
  policies: policiesOf('deploy_template'),
  create: ({ tx }, given) => tx.deployTemplates.insert(withDistinctSteps(given)),
  checkUpdate: (_work, _template, change) => withDistinctSteps(change),
});

function checkOwner(runbook: Partial<Runbook>): void {
  if (runbook.public && runbook.owner)
    throw invalid('A public runbook has no owner. Set public to false, or drop owner.');
}

export const runbooks = defineRecords({
  table: 'runbooks',
  policies: policiesOf('runbook'),
  tenancy: {
    rightsOf: 'itself',
    list: 'baremetal:runbook:list',
    within: (any) => ({ any }),
  },
  create({ tx, caller }, given) {
    authorize(caller, 'baremetal:runbook:create');
    const { project } = caller;
    if (project !== null && (given.public || (given.owner && given.owner !== project))) {
      throw invalid("A project's runbook can't be public, and its owner must be that project.");
    }
    checkOwner(given);
    return tx.runbooks.insert({
      ...withDistinctSteps(given),
      owner: project ?? given.owner,
      tenant_steps: !isSystemAdmin(caller),
    });
  },
  checkUpdate({ caller }, runbook, wanted) {
    const change = { ...(wanted.public && { owner: null }), ...withDistinctSteps(wanted) };
    checkOwner({ ...runbook, ...change });
    if (!change.steps) return change;
    // An admin's edit of one step doesn't make a tenant's URLs in the other steps trusted.
    const before = new Set(runbook.tenant_steps ? urlsIn(runbook.steps) : []);
    return { ...change, tenant_steps: !isSystemAdmin(caller) || urlsIn(change.steps).some((url) => before.has(url)) };
  },
});

/** A runbook may run on a node that has one of its traits, or, in the older way, its name as a trait. */
export function approveRunbook(runbook: Runbook, node: Node, approval: 'name' | 'traits'): Runbook {
  // The stock CLI asks for the newest version, yet has no command that gives a runbook traits.
  const traits = approval === 'name' || runbook.traits.length === 0 ? [runbook.name] : runbook.traits;
  if (!traits.some((trait) => node.traits.includes(trait))) {
    throw invalid(
      `This runbook has not been approved for use on node ${nodeLabel(node)}, ` +
        `which needs one of these traits: ${traits.join(', ')}.`,
    );
  }
  return { ...runbook, steps: stepsOfRunbook(runbook) };
}

export async function openRunbookFor(
  app: App,
  caller: Caller,
  node: Node,
  identity: string,
  approval: 'name' | 'traits',
): Promise<Runbook> {
  return approveRunbook(await runbooks.open(app.store, caller, identity, 'baremetal:runbook:use'), node, approval);
}
