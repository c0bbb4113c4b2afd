import { Link } from '@tanstack/react-router';
import { Wrench } from 'lucide-react';
import { memo, type ReactNode, useEffect, useMemo, useRef, useState } from 'react';
import type { FleetNode } from '../../client/index.ts';
import { nodeLabel } from '../../model/node.ts';
import { naturally } from '../kit/format.ts';
import { ToneIcon } from '../kit/status.tsx';
import { detailOf, standingOf, standings, stateWords } from '../live/standing.ts';
import { labelValue } from './columns.tsx';
import { type NodeSelection, SelectAll } from './selection.tsx';

const tileHeight = 29;
const tallest = 48;

const unitOf = (node: FleetNode): string => labelValue(node, 'unit') ?? labelValue(node, 'position') ?? '';

/** The highest unit is on top, as in a real rack. A group too tall for one rack continues in the next. */
function racksOf(nodes: readonly FleetNode[], label: string): { title: string; nodes: FleetNode[] }[] {
  const groups = new Map<string, FleetNode[]>();
  for (const node of nodes) {
    const name = labelValue(node, label) ?? '';
    if (!groups.get(name)?.push(node)) groups.set(name, [node]);
  }
  const ordered = [...groups].sort(([a], [b]) => Number(!a) - Number(!b) || naturally(a, b));
  return ordered.flatMap(([name, members]) => {
    members.sort((a, b) => naturally(unitOf(b), unitOf(a)));
    return Array.from({ length: Math.ceil(members.length / tallest) }, (_, part) => ({
      title: `${name || `No ${label}`}${part > 0 ? ` (${part + 1})` : ''}`,
      nodes: members.slice(part * tallest, (part + 1) * tallest),
    }));
  });
}

const Tile = memo(({ node }: { node: FleetNode }): ReactNode => {
  const standing = standingOf(node);
  const { tone } = standings[standing];
  return (
    <li>
      <Link
        className={`tile ${tone}`}
        to="/nodes/$node"
        params={{ node: node.uuid }}
        title={detailOf(node) || undefined}
      >
        {unitOf(node) && <span className="unit clip">{unitOf(node)}</span>}
        <span className="clip grow">{nodeLabel(node)}</span>
        <span className="toned">{stateWords(node)}</span>
        {standing === 'maintenance' ? (
          <Wrench className="toned" role="img" aria-label="in maintenance" />
        ) : (
          <ToneIcon tone={tone} />
        )}
      </Link>
    </li>
  );
});

/** Its tiles exist only while it is near the screen. */
function Rack({
  title,
  nodes,
  selection,
}: {
  title: string;
  nodes: FleetNode[];
  selection?: NodeSelection;
}): ReactNode {
  const frame = useRef<HTMLElement>(null);
  const [near, setNear] = useState(false);
  useEffect(() => {
    const observer = new IntersectionObserver((changes) => setNear(changes.at(-1)?.isIntersecting ?? false), {
      rootMargin: '600px',
    });
    if (frame.current) observer.observe(frame.current);
    return () => observer.disconnect();
  }, []);
  return (
    <section className="card rack" ref={frame}>
      <header>
        {selection && <SelectAll label={`Select ${title}`} nodes={nodes} selection={selection} />}
        <h2 className="clip">{title}</h2>
        <span className="soft small">{nodes.length}</span>
      </header>
      <ul style={{ height: nodes.length * tileHeight }}>
        {near && nodes.map((node) => <Tile key={node.uuid} node={node} />)}
      </ul>
    </section>
  );
}

export function Racks(props: { nodes: readonly FleetNode[]; label: string; selection?: NodeSelection }): ReactNode {
  const { nodes, label, selection } = props;
  const racks = useMemo(() => racksOf(nodes, label), [nodes, label]);
  return (
    <>
      {!nodes.some((node) => labelValue(node, label)) && (
        <p className="soft">
          Nodes stand in the rack that <code>extra.rack</code> names, by <code>extra.unit</code>. A sheet’s columns{' '}
          <code>rack</code> and <code>unit</code> set them.
        </p>
      )}
      <div className="racks">
        {racks.map((rack) => (
          <Rack key={rack.nodes[0]?.uuid} {...rack} selection={selection} />
        ))}
      </div>
    </>
  );
}
