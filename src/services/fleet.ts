import { objectMaker } from '../base/object-maker.ts';
import { maskUrls } from '../base/redact.ts';
import type { Caller } from '../model/caller.ts';
import { type NodeSummary, summarise, summaryFields } from '../model/event.ts';
import { type Fleet, type FleetNode, fleetFields, type Selection } from '../model/fleet.ts';
import { allowed } from '../model/policy.ts';
import { labelsOf } from '../model/selector.ts';
import { busyStates } from '../model/states.ts';
import type { App } from './app.ts';
import { holdingBudget } from './holding.ts';
import { nodes } from './nodes.ts';
import { selectNodes } from './selection.ts';

const columns = [...summaryFields, ...fleetFields];

const makeRow = objectMaker([...columns, 'labels', 'step', 'activity']);

export async function listFleet({ store }: App, caller: Caller, selection: Selection): Promise<Fleet> {
  // The cursor comes first, so that a change during the listing is seen twice rather than never.
  const cursor = await store.events.end();
  const { hold } = holdingBudget();
  const rows = await selectNodes(store, caller, selection, [...columns, 'extra'], (row) => {
    return makeRow([...columns.map((column) => row[column]), hold(labelsOf(row)), null, null]) as unknown as FleetNode;
  });
  // Steps are in large columns, so read those only for the few busy nodes.
  const where = { all: [nodes.visibleTo(caller), { provision_state: { in: busyStates } }] };
  const working = new Map<string, NodeSummary>();
  if (rows.some((row) => busyStates.includes(row.provision_state)))
    for await (const busy of store.nodes.scan({ where }))
      for (const node of busy) working.set(node.uuid, summarise(node));
  for (const row of rows) {
    const hidden = allowed(caller, 'baremetal:node:get:last_error', row) ? null : { last_error: null, activity: null };
    row.maintenance_reason &&= maskUrls(row.maintenance_reason);
    Object.assign(row, working.get(row.uuid), hidden);
  }
  return { nodes: rows, cursor };
}
