import type { ReactNode } from 'react';
import type { OperationView } from '../../client/index.ts';
import { StatusBadge } from '../actions/action-signs.tsx';
import { duration, wordsOf } from '../kit/format.ts';
import { Card } from '../kit/layout.tsx';
import { Ago, type Tone, ToneIcon, useNow } from '../kit/status.tsx';

type Step = OperationView['steps'][number];

const tones: Record<Step['status'], Tone> = {
  pending: 'idle',
  running: 'busy',
  interrupted: 'warn',
  done: 'good',
  failed: 'bad',
};

/** An operation's steps as bars on one axis of time. */
export function Timeline({ operation }: { operation: OperationView }): ReactNode {
  const { verb, status, steps, user, error } = operation;
  const now = useNow(status === 'running' ? 500 : null);
  const starts = steps.flatMap(({ started_at }) => (started_at ? Date.parse(started_at) : []));
  const start = starts.length > 0 ? Math.min(...starts) : Date.parse(operation.created_at);
  const ends = steps.flatMap(({ ended_at }) => (ended_at ? Date.parse(ended_at) : []));
  // The browser's clock may lag behind the service's.
  const end = Math.max(operation.finished_at ? Date.parse(operation.finished_at) : now, start + 1, ...starts, ...ends);
  const share = (ms: number): string => `${(100 * ms) / (end - start)}%`;
  const aside = (
    <>
      <span className="soft small">
        <Ago time={operation.created_at} />
        {user && ` by ${user}`} · {duration(end - start)}
      </span>
      <StatusBadge status={status} />
    </>
  );
  return (
    <Card title={wordsOf(verb)} aside={aside}>
      {error && <p className="toned bad">{error}</p>}
      <ol className="timeline" aria-label={`Steps of ${verb}`}>
        {steps.map((step, index) => {
          const from = step.started_at ? Date.parse(step.started_at) : null;
          const took = from && (step.ended_at ? Date.parse(step.ended_at) : end) - from;
          return (
            <li key={index} className={tones[step.status]} title={step.id}>
              <span className="inline">
                <ToneIcon tone={tones[step.status]} />
                <span className={step.status === 'pending' ? 'clip soft' : 'clip'}>{wordsOf(step.id)}</span>
                <span className="unseen">{step.status}</span>
              </span>
              <span className="track">
                {from && <span style={{ left: `min(${share(from - start)}, 100% - 3px)`, width: share(took ?? 0) }} />}
              </span>
              <span className="soft small">{took !== null && duration(took)}</span>
            </li>
          );
        })}
      </ol>
    </Card>
  );
}
