// Makes a node's requests for real, in a transaction that is then undone. So a plan can't differ from the deed, and
// a way of several requests is refused before the first of them.
import type { Leg } from '../../model/action-records.ts';
import { notFound } from '../../model/errors.ts';
import type { Node } from '../../model/node.ts';
import type { PlannedStep } from '../../model/operation.ts';
import { atRest } from '../../model/progress.ts';
import type { Transaction } from '../../store/store.ts';
import type { App } from '../app.ts';
import { type Order, takeLeg } from './legs.ts';

class Undone<T> extends Error {
  readonly value: T;

  constructor(value: T) {
    super('Only a rehearsal.');
    this.value = value;
  }
}

export function undone<T>({ store }: App, work: (tx: Transaction) => Promise<T>): Promise<T> {
  return store
    .transaction<T>(async (tx) => {
      throw new Undone(await work(tx));
    })
    .catch((error: unknown) => (error instanceof Undone ? (error.value as T) : Promise.reject(error)));
}

export async function lockNode(tx: Transaction, uuid: string): Promise<Node> {
  const node = await tx.nodes.lock(uuid);
  if (!node) throw notFound('Node', uuid);
  return node;
}

/** `node` is as the last request leaves it, with its new instance_info. A refusal is thrown. */
export function rehearse(
  app: App,
  uuid: string,
  legs: readonly Leg[],
  order: Order,
): Promise<{ node: Node; steps: PlannedStep[] }> {
  const harmless = { ...app, drivers: { ...app.drivers, forget: async () => {} } };
  return undone(app, async (tx) => {
    let node = await lockNode(tx, uuid);
    const steps: PlannedStep[] = [];
    for (const leg of legs) {
      const operation = await takeLeg(harmless, tx, node, leg, order);
      node = (await tx.nodes.get(uuid)) ?? node;
      if (!operation || operation.abort_requested) continue;
      steps.push(...operation.steps.slice(operation.cursor));
      if (leg === legs.at(-1) || !operation.goal) continue;
      await tx.operations.update(operation.uuid, { status: 'succeeded' });
      node = await tx.nodes.update(uuid, atRest(node, operation.goal, null));
    }
    return { node, steps };
  });
}
