import * as v from 'valibot';
import { authorize } from '../../model/policy.ts';
import { compareInventories, listInventories, showInventory, tryRules } from '../../services/inventories.ts';
import { nodes } from '../../services/nodes.ts';
import { listOf, object, readValue, record, text, uuid } from '../kit/kinds.ts';
import { type Call, type Route, route } from '../kit/route.ts';

const reading = { method: 'GET', policy: 'baremetal:node:inventory:get', ownerAware: true } as const;

const openNode = ({ app, caller, params }: Call<':node'>): ReturnType<typeof nodes.open> =>
  nodes.get(app, caller, params.node, reading.policy);

const ruleOrUuid = v.union([text(), object], "a rule, or a stored rule's UUID");

export const inventoryRoutes: Route[] = [
  route({
    ...reading,
    path: '/wrought/v1/nodes/:node/inventories',
    summary: "List a node's inventories, newest first, each with what had changed",
    handle: async (call) => ({ inventories: await listInventories(call.app, await openNode(call)) }),
  }),
  route({
    ...reading,
    path: '/wrought/v1/nodes/:node/inventories/:inventory',
    summary: 'Show one of them',
    handle: async (call) =>
      showInventory(call.app, await openNode(call), readValue(uuid, call.params.inventory, 'inventory')),
  }),
  route({
    ...reading,
    path: '/wrought/v1/nodes/:node/inventory-differences',
    summary: 'Compare two inventories of a node; by default its last two',
    query: { from: uuid, to: uuid },
    handle: async (call) => compareInventories(call.app, await openNode(call), call.query),
  }),
  route({
    method: 'POST',
    path: '/wrought/v1/nodes/:node/try-rules',
    summary: "Try inspection rules on a node's stored inventory, changing nothing",
    policy: 'baremetal:inspection_rule:create',
    ownerAware: true,
    body: record({ rules: listOf(ruleOrUuid, 1, 20), phase: text(), inventory: uuid }),
    async handle(call) {
      const node = await openNode(call);
      authorize(call.caller, 'baremetal:inspection_rule:create');
      return tryRules(call.app, node, call.body);
    },
  }),
];
