import { Link } from '@tanstack/react-router';
import { Lock, Power, PowerOff, Wrench } from 'lucide-react';
import type { ReactNode } from 'react';
import type { FleetNode } from '../../client/index.ts';
import { progressOf } from '../../model/fleet.ts';
import { nodeLabel } from '../../model/node.ts';
import { isWorking } from '../../model/states.ts';
import { Badge, Meter } from '../kit/status.tsx';
import { useFleetNode } from './live.ts';
import { detailOf, standingOf, standings, stateWords } from './standing.ts';

export function StateBadge({ node }: { node: FleetNode }): ReactNode {
  const standing = standingOf(node);
  return (
    <Badge tone={standings[standing].tone} icon={standing === 'maintenance' ? Wrench : undefined}>
      {stateWords(node)}
      {standing === 'maintenance' && <span className="unseen">, in maintenance</span>}
    </Badge>
  );
}

export function PowerSign({ node }: { node: FleetNode }): ReactNode {
  if (!node.power_state) return <span className="soft">Unknown</span>;
  const on = node.power_state === 'power on';
  return (
    <span className={on ? 'inline' : 'inline soft'}>
      {on ? <Power className="toned good" /> : <PowerOff />}
      {on ? 'On' : 'Off'}
      {node.power_lock && <Lock className="toned warn" role="img" aria-label="locked" />}
    </span>
  );
}

export function Doing({ node }: { node: FleetNode }): ReactNode {
  const [progress, detail] = [isWorking(node) ? progressOf(node) : null, detailOf(node)];
  return (
    <span className="doing" title={node.activity ?? detail}>
      {progress !== null && <Meter label={`Progress of ${nodeLabel(node)}`} parts={[['busy', progress]]} />}
      <span className="clip soft">{detail}</span>
    </span>
  );
}

/** Plain text for a node that is gone. */
export function NodeLink({ uuid, name }: { uuid: string | null; name?: string | null }): ReactNode {
  const node = useFleetNode(uuid);
  if (!node) return name ?? uuid;
  return (
    <Link className="node-link" to="/nodes/$node" params={{ node: node.uuid }}>
      {nodeLabel(node)}
    </Link>
  );
}
