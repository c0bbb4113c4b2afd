// What ports, port groups, volume connectors and volume targets share: each belongs to a node, and has its rights.
import { invalid } from '../model/errors.ts';
import type { Node } from '../model/node.ts';
import { authorize, type PolicyName } from '../model/policy.ts';
import type { Where } from '../store/filter.ts';
import { nodes } from './nodes.ts';
import { policiesOf, type RecordRules, referenced, type Work } from './records.ts';

type Part = 'port' | 'portgroup' | 'volume';

export function rightsOfPart(part: Part): Pick<RecordRules<'ports', object>, 'policies' | 'tenancy'> {
  return {
    policies: policiesOf(part),
    tenancy: {
      rightsOf: 'its node',
      list: `baremetal:${part}:list`,
      within: (any): Where<object> => ({ node: { any } }),
    },
  };
}

/** The node that is to get a part, if the caller has `policy` on it. */
export async function receivingNode({ tx, caller }: Work, identity = '', policy: PolicyName): Promise<Node> {
  const node = await referenced('node_uuid', nodes.open(tx, caller, identity));
  authorize(caller, policy, node);
  return node;
}

/** A part moves only between nodes of one owner. */
export async function checkMove(work: Work, part: Part, from: Node, to: string): Promise<Node> {
  const node = await receivingNode(work, to, `baremetal:${part}:update`);
  if (node.owner !== from.owner) throw invalid(`The node_uuid ${to} has another owner than the present node.`);
  return node;
}
