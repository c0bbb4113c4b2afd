import { Wrench } from 'lucide-react';
import type { ReactNode } from 'react';
import type { FleetNode } from '../../client/index.ts';
import { ActionButton } from '../actions/buttons.tsx';
import { Button } from '../kit/controls.tsx';
import { naturally, number } from '../kit/format.ts';
import { Card } from '../kit/layout.tsx';
import { Ago, ToneIcon } from '../kit/status.tsx';
import { NodeLink, StateBadge } from '../live/node-signs.tsx';
import { detailOf, type Standing, standingOf, standings, stateWords } from '../live/standing.ts';

interface CountsProps {
  nodes: readonly FleetNode[];
  chosen: string | undefined;
  onChoose: (standing: Standing | undefined) => void;
}

/** Each count is also a filter. */
export function Counts({ nodes, chosen, onChoose }: CountsProps): ReactNode {
  const byState = new Map((Object.keys(standings) as Standing[]).map((each) => [each, new Map<string, number>()]));
  for (const node of nodes) {
    const [states, state] = [byState.get(standingOf(node)), stateWords(node).toLowerCase()];
    states?.set(state, (states.get(state) ?? 0) + 1);
  }
  return (
    <div className="counts" role="group" aria-label="Nodes by state">
      {[...byState].map(([standing, states]) => {
        const { words, tone } = standings[standing];
        const total = [...states.values()].reduce((sum, each) => sum + each, 0);
        const parts = [...states].sort(([a, many], [b, more]) => more - many || naturally(a, b));
        const detail = parts.map(([state, amount]) => `${number(amount)} ${state}`).join(', ');
        return (
          <button
            key={standing}
            type="button"
            className={`card count ${tone}`}
            aria-pressed={chosen === standing}
            onClick={() => onChoose(chosen === standing ? undefined : standing)}
          >
            <span className="inline soft">
              {standing === 'maintenance' ? <Wrench className="toned" /> : <ToneIcon tone={tone} still={total === 0} />}
              <span className="clip">{words}</span>
            </span>
            <strong className={total === 0 ? 'soft' : undefined}>{number(total)}</strong>
            <span className="clip soft small" title={detail}>
              {detail || 'none'}
            </span>
            <span className="meter">
              <span style={{ width: `${(100 * total) / nodes.length}%`, minWidth: total && 4 }} />
            </span>
          </button>
        );
      })}
    </div>
  );
}

const mostListed = 3;
const changedAt = (node: FleetNode): string => node.provision_updated_at ?? node.updated_at ?? '';

export function Attention({ nodes, onShowAll }: { nodes: readonly FleetNode[]; onShowAll: () => void }): ReactNode {
  const troubled = nodes.filter((node) => standingOf(node) === 'attention');
  if (troubled.length === 0) return null;
  troubled.sort((a, b) => Number(changedAt(a) < changedAt(b)) - Number(changedAt(a) > changedAt(b)));
  const all = troubled.length > mostListed && (
    <Button look="quiet" onClick={onShowAll}>
      Show all {number(troubled.length)}
    </Button>
  );
  return (
    <Card title="Needs attention" aside={all} flush>
      <ul className="lines attention">
        {troubled.slice(0, mostListed).map((node) => (
          <li key={node.uuid}>
            <span className="clip">
              <NodeLink uuid={node.uuid} />
            </span>
            <span>
              <StateBadge node={node} />
            </span>
            <span className="cause" title={detailOf(node)}>
              {detailOf(node)}
            </span>
            <span className="soft small when">
              <Ago time={changedAt(node)} />
            </span>
            <span className="remedy">
              <ActionButton verb={node.provision_state.endsWith(' hold') ? 'unhold' : 'retry'} nodes={[node]} />
            </span>
          </li>
        ))}
      </ul>
    </Card>
  );
}
