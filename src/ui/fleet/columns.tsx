import type { ReactNode } from 'react';
import type { FleetNode } from '../../client/index.ts';
import { nodeLabel } from '../../model/node.ts';
import { capitalised, naturally } from '../kit/format.ts';
import { Ago } from '../kit/status.tsx';
import { Doing, NodeLink, PowerSign, StateBadge } from '../live/node-signs.tsx';
import { detailOf, standingOf, standings, stateWords } from '../live/standing.ts';

export interface FleetColumn {
  /** As the URL names it. */
  id: string;
  heading: string;
  /** The least width in pixels, and the share of what is left. */
  width: [least: number, share: number];
  /** What it is sorted by and, without `cell`, what it shows. */
  text(node: FleetNode): string | null | undefined;
  cell?(node: FleetNode): ReactNode;
}

const urgency = Object.keys(standings);
const plain = (id: string, heading: string, text: FleetColumn['text']): FleetColumn => ({
  id,
  heading,
  width: [96, 1],
  text,
});

const fixedColumns: FleetColumn[] = [
  { id: 'name', heading: 'Name', width: [130, 1.5], text: nodeLabel, cell: (node) => <NodeLink uuid={node.uuid} /> },
  {
    id: 'state',
    heading: 'State',
    width: [150, 0.5],
    text: (node) => `${urgency.indexOf(standingOf(node))} ${stateWords(node)}`,
    cell: (node) => <StateBadge node={node} />,
  },
  { id: 'activity', heading: 'Activity', width: [150, 3], text: detailOf, cell: (node) => <Doing node={node} /> },
  { ...plain('power', 'Power', (node) => node.power_state), cell: (node) => <PowerSign node={node} /> },
  plain('class', 'Class', (node) => node.resource_class),
  plain('instance', 'Instance', (node) => node.instance_name),
  plain('driver', 'Driver', (node) => node.driver),
  plain('owner', 'Owner', (node) => node.owner),
  plain('lessee', 'Lessee', (node) => node.lessee),
  plain('health', 'Health', (node) => node.health),
  { ...plain('traits', 'Traits', (node) => node.traits.join(', ')), width: [140, 2] },
  { ...plain('uuid', 'UUID', (node) => node.uuid), width: [310, 1] },
  {
    ...plain('since', 'Since', (node) => node.provision_updated_at),
    cell: (node) => <Ago time={node.provision_updated_at} className="soft" />,
  },
];

export const usualColumns = ['name', 'state', 'activity', 'power', 'extra.rack', 'class', 'since'];

export const labelValue = ({ labels }: FleetNode, name: string): string | undefined =>
  Object.hasOwn(labels, name) ? labels[name] : undefined;

/** The fixed columns, plus one for each of the fleet's labels. */
export function columnsFor(labels: readonly string[]): FleetColumn[] {
  const own = labels.map((name) => plain(`extra.${name}`, capitalised(name), (node) => labelValue(node, name)));
  return fixedColumns.toSpliced(4, 0, ...own);
}

/** Nodes without a value come last either way, and ties keep their order. */
export function sorted(nodes: readonly FleetNode[], column: FleetColumn, descending: boolean): FleetNode[] {
  const keyed = nodes.map((node) => ({ node, key: column.text(node) ?? '' }));
  const order = (a: string, b: string): number =>
    a === b ? 0 : Number(!a) - Number(!b) || (descending ? naturally(b, a) : naturally(a, b));
  return keyed.sort((a, b) => order(a.key, b.key)).map(({ node }) => node);
}
