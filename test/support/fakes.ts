import type { JsonObject } from '../../src/base/json.ts';
import type { NodeView, Operator } from '../../src/lab/operator.ts';

/** A `fake-hardware` node, taken through the given verbs. */
export async function fakeNode(api: Operator, verbs: Parameters<Operator['drive']>[1][] = [], fields: JsonObject = {}) {
  const { uuid } = await api.call<NodeView>('POST', '/v1/nodes', { driver: 'fake-hardware', ...fields });
  for (const verb of verbs) await api.drive(uuid, verb);
  return uuid;
}

export async function historyOf(api: Operator, uuid: string) {
  const { history } = await api.call<{ history: { event: string }[] }>('GET', `/v1/nodes/${uuid}/history?detail=true`);
  return history.map(({ event }) => event);
}

export const stateOf = async (api: Operator, uuid: string) => (await api.node(uuid)).provision_state;
