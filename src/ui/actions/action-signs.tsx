import type { ReactNode } from 'react';
import type { ActionSummary } from '../../client/index.ts';
import { type ResultStatus, resultStatuses } from '../../model/action.ts';
import { capitalised, number } from '../kit/format.ts';
import { Badge, Meter, type Tone } from '../kit/status.tsx';

type Status = ResultStatus | ActionSummary['status'] | 'aborted';

const tones: Record<Status, Tone> = {
  pending: 'idle',
  running: 'busy',
  succeeded: 'good',
  unchanged: 'ready',
  failed: 'bad',
  skipped: 'warn',
  cancelled: 'warn',
  aborted: 'warn',
};

export const StatusBadge = ({ status }: { status: Status }): ReactNode => (
  <Badge tone={tones[status]}>{capitalised(status)}</Badge>
);

export const totalOf = ({ counts }: ActionSummary): number =>
  Object.values(counts).reduce((sum, each) => sum + each, 0);

export const resultsInWords = ({ counts }: ActionSummary): string =>
  resultStatuses.flatMap((status) => (counts[status] > 0 ? `${number(counts[status])} ${status}` : [])).join(', ');

export function ActionMeter({ action }: { action: ActionSummary }): ReactNode {
  const ended = ['succeeded', 'unchanged', 'failed', 'skipped'] as const;
  return (
    <Meter
      label="Progress"
      parts={ended.map((status) => [tones[status], action.counts[status] / (totalOf(action) || 1)])}
    />
  );
}
