import { invalid } from '../model/errors.ts';
import type { Node } from '../model/node.ts';
import type { RecordOf } from '../store/tables.ts';
import { checkMove, receivingNode, rightsOfPart } from './node-parts.ts';
import { defineRecords, type Work } from './records.ts';

/** A running machine may be using the volume. Clients ask for the power change, and don't wait for it. */
function requirePowerOff(node: Node, action: string): void {
  const power = node.target_power_state ?? node.power_state;
  if (power === 'power off') return;
  throw invalid(
    `The requested action "${action}" can not be performed on node "${node.uuid}" while it is in state ` +
      `"${power ?? 'unknown power'}". Power it off first.`,
  );
}

function volumeRules<K extends 'volumeConnectors' | 'volumeTargets'>(table: K, noun: string) {
  return {
    table,
    ...rightsOfPart('volume'),
    async create(work: Work, given: Partial<RecordOf<K>> & { node_uuid?: string }): Promise<RecordOf<K>> {
      await receivingNode(work, given.node_uuid, 'baremetal:volume:create');
      return work.tx[table].insert(given) as Promise<RecordOf<K>>;
    },
    async checkUpdate<C extends { node_uuid?: string }>(work: Work, _: unknown, change: C, from: Node): Promise<C> {
      if (change.node_uuid) requirePowerOff(await checkMove(work, 'volume', from, change.node_uuid), `${noun} update`);
      requirePowerOff(from, `${noun} update`);
      return change;
    },
    beforeDelete(_work: Work, _record: unknown, node: Node): void {
      if (!['enroll', 'manageable', 'adopt failed'].includes(node.provision_state)) {
        requirePowerOff(node, `${noun} deletion`);
      }
    },
  };
}

export const volumeConnectors = defineRecords(volumeRules('volumeConnectors', 'volume connector'));
export const volumeTargets = defineRecords(volumeRules('volumeTargets', 'volume target'));
