import { redactText, secretsIn } from '../base/redact.ts';
import { clip } from '../base/text.ts';
import type { Caller } from '../model/caller.ts';
import type { Node } from '../model/node.ts';
import type { HistoryEvent } from '../model/resources.ts';
import type { Transaction } from './store.ts';

export type NewHistoryEntry = Pick<HistoryEvent, 'severity' | 'event_type' | 'event'> &
  Partial<Pick<HistoryEvent, 'user' | 'project' | 'duration_seconds'>>;

/** Makes text about a node safe to store and show: no secrets, and at most 4,096 characters. */
export function publicText(node: Node, text: string): string {
  return clip(redactText(text, [...secretsIn(node.driver_info), ...secretsIn(node.instance_info)]), 4096);
}

export async function addHistory(tx: Transaction, node: Node, entry: NewHistoryEntry): Promise<void> {
  const { uuid, severity, event_type, event, user } = await tx.history.insert({
    ...entry,
    event: publicText(node, entry.event),
    node_uuid: node.uuid,
    conductor: tx.conductorName,
    state: node.provision_state,
    target_provision_state: node.target_provision_state,
  });
  await tx.events.add('history', node, { uuid, name: node.name, severity, event_type, event, user });
}

/** An INFO entry. `by` is who asked for it, if anybody did. */
export const noteInHistory = (
  tx: Transaction,
  node: Node,
  event_type: string,
  event: string,
  by?: Caller,
): Promise<void> => addHistory(tx, node, { severity: 'INFO', event_type, event, user: by?.user, project: by?.project });
