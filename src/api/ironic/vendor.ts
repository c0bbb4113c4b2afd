// Vendor methods, of a node and of a driver.
import type { JsonObject } from '../../base/json.ts';
import type { VendorMethod } from '../../interfaces/hardware.ts';
import { invalid } from '../../model/errors.ts';
import {
  callDriverVendor,
  callNodeVendor,
  type VendorCall,
  type VendorResult,
  vendorMethodsOf,
} from '../../services/management.ts';
import { object, text } from '../kit/kinds.ts';
import { hardwareType } from './drivers.ts';
import { nodeRoute } from './nodes.ts';
import { type IronicCall, type IronicRoute, ironicRoute } from './route.ts';

function describe(methods: Readonly<Record<string, VendorMethod>>): object {
  const entries = Object.entries(methods).map(([name, each]) => [
    name,
    {
      http_methods: each.httpMethods,
      async: each.async,
      description: each.description,
      attach: false,
      require_exclusive_lock: !each.sharesNode,
    },
  ]);
  return Object.fromEntries(entries);
}

async function passThrough(
  { query, params, body, request, reply }: IronicCall<{ method?: string; id?: string }, JsonObject>,
  run: (call: VendorCall) => Promise<VendorResult>,
): Promise<unknown> {
  const name = (params as { method?: string }).method ?? query.method;
  if (!name) throw invalid('The query parameter "method" is required.');
  // Many clients can send no body with a GET.
  const args = query.id === undefined ? body : { id: query.id, ...body };
  const result = await run({ name, httpMethod: request.method, args });
  if ('value' in result) return result.value ?? null;
  reply.code(202);
  return undefined;
}

const callRoutes = (['GET', 'POST', 'PUT', 'PATCH', 'DELETE'] as const).flatMap((method) =>
  (['', '/:method'] as const).flatMap((tail) => {
    const common = { method, query: { method: text(), id: text() }, body: object };
    return [
      nodeRoute({
        ...common,
        path: `/v1/nodes/:node/vendor_passthru${tail}`,
        summary: "Call a node's vendor method",
        policy: 'baremetal:node:vendor_passthru',
        handle: (call) => passThrough(call, (vendorCall) => callNodeVendor(call, vendorCall)),
      }),
      ironicRoute({
        ...common,
        path: `/v1/drivers/:driver/vendor_passthru${tail}`,
        summary: "Call a driver's vendor method",
        policy: 'baremetal:driver:vendor_passthru',
        handle: (call) =>
          passThrough(call, (vendorCall) => callDriverVendor(call.app, hardwareType(call).vendor, vendorCall)),
      }),
    ];
  }),
);

export const vendorRoutes: IronicRoute[] = [
  nodeRoute({
    method: 'GET',
    path: '/v1/nodes/:node/vendor_passthru/methods',
    summary: "List a node's vendor methods",
    policy: 'baremetal:node:vendor_passthru',
    handle: (call) => describe(vendorMethodsOf(call)),
  }),
  ironicRoute({
    method: 'GET',
    path: '/v1/drivers/:driver/vendor_passthru/methods',
    summary: "List a driver's vendor methods",
    policy: 'baremetal:driver:vendor_passthru',
    handle: (call) => describe(hardwareType(call).vendor),
  }),
  ...callRoutes,
];
