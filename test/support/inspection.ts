import { expect } from 'vitest';
import type { Json, JsonObject } from '../../src/base/json.ts';
import { ApiRefused, type LabMachine, machineForTest, makeManageable, type Operator } from './lab.ts';

/** `step('inspect.run_hooks', { hooks: 'memory' })`, as a request names it. */
export function step(id: string, args: JsonObject = {}, more: JsonObject = {}): JsonObject {
  const [owner, name] = id.split('.');
  return { interface: owner, step: name, args, ...more };
}

export const inOrder = (...steps: JsonObject[]) => steps.map((each, order) => ({ ...each, order }));

export const clean = (api: Operator, uuid: string, ...clean_steps: JsonObject[]) =>
  api.drive(uuid, 'clean', { clean_steps });
export const service = (api: Operator, uuid: string, ...service_steps: JsonObject[]) =>
  api.drive(uuid, 'service', { service_steps });

export const storedData = (api: Operator, uuid: string) =>
  api.call<{ inventory: any; plugin_data: any }>('GET', `/v1/nodes/${uuid}/inventory`);

export const portsOf = async (api: Operator, uuid: string) =>
  (await api.call<{ ports: any[] }>('GET', `/v1/nodes/${uuid}/ports/detail`)).ports;

/** A manageable lab machine that is inspected through its BMC. */
export async function redfishNode(api: Operator, fields: JsonObject = {}) {
  const machine = await machineForTest();
  return { machine, uuid: await makeManageable(api, machine, { inspect_interface: 'redfish', ...fields }) };
}

/** Saves a rule that matches this node alone, so that tests can share a service. */
export async function ruleFor(api: Operator, uuid: string, actions: [string, Json][], more: JsonObject = {}) {
  const rule = await api.call<{ uuid: string }>('POST', '/v1/inspection_rules', {
    conditions: [{ op: 'eq', args: ['{node.uuid}', uuid] }],
    actions: actions.map(([op, args]) => ({ op, args })),
    ...more,
  });
  return rule.uuid;
}

/** Saves a runbook whose one trait is its name. */
export async function saveRunbook(api: Operator, name: string, steps: JsonObject[], more: JsonObject = {}) {
  await api.call('POST', '/v1/runbooks', { name, steps, ...more });
  await api.call('PUT', `/v1/runbooks/${name}/traits`, { traits: [name] });
}

export async function addDisk({ bmc }: LabMachine, bytes: number) {
  const response = await fetch(`${bmc.url}${bmc.systemPath}/Actions/Oem/Lab.AddDisk`, {
    method: 'POST',
    headers: {
      authorization: `Basic ${btoa(`${bmc.account.username}:${bmc.account.password}`)}`,
      'content-type': 'application/json',
    },
    body: JSON.stringify({ CapacityBytes: bytes }),
  });
  expect(response.ok).toBe(true);
}

export async function expectRefusal(request: Promise<unknown>, status: number, text: string) {
  const error = await request.then(
    () => undefined,
    (thrown: unknown) => thrown,
  );
  expect(error).toBeInstanceOf(ApiRefused);
  expect(error).toMatchObject({ status, message: expect.stringContaining(text) });
}
