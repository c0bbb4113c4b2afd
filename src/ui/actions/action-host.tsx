import { useNavigate, useParams } from '@tanstack/react-router';
import { type ReactNode, useEffect, useRef, useState } from 'react';
import type { Action } from '../../client/index.ts';
import { Notice } from '../kit/status.tsx';
import { useFleet, useFleetNode } from '../live/live.ts';
import { ActionDialog } from './action-dialog.tsx';
import { nodesOf, useAction } from './action-page.tsx';
import { type Intent, OpenActionContext } from './buttons.tsx';
import type { Answers } from './options.tsx';

/** A refused or skipped request leaves no trace on its node, so it is shown here. */
function Refused({ uuid }: { uuid: string }): ReactNode {
  const result = useAction(uuid).data?.results[0];
  const node = useFleetNode(result?.node_uuid ?? null);
  if (result?.status === 'skipped') return <Notice tone="warn">{result.message}</Notice>;
  if (result?.status !== 'failed' || (node?.last_error && result.message?.includes(node.last_error))) return null;
  return <Notice tone="bad">{result.message}</Notice>;
}

/** Once no node of the action is pending, asks again about those whose plan had changed. */
function AskAgain({ uuid, onChanged }: { uuid: string; onChanged: (intent: Intent) => void }): ReactNode {
  const [action, fleet] = [useAction(uuid).data, useFleet()];
  useEffect(() => {
    const nodes = action?.counts.pending === 0 ? nodesOf(action, fleet, ({ plan_changed }) => plan_changed) : [];
    if (action && nodes.length > 0) onChanged({ verb: action.verb, nodes, after: uuid, changed: true });
  });
  return null;
}

/** A node's page shows its own progress. Every other action gets its page. */
export function ActionHost({ children }: { children: ReactNode }): ReactNode {
  const [intent, setIntent] = useState<Intent>();
  const [started, setStarted] = useState<{ action: string; node?: string; askedAgain?: boolean }>();
  // The service never returns an action's options, so they are kept here for a retry.
  const earlier = useRef(new Map<string, { answers: Answers; inBulk?: boolean }>());
  const place: { node?: string; action?: string } = useParams({ strict: false });
  const navigate = useNavigate();
  const before = earlier.current.get(intent?.after ?? '');
  const inBulk = intent?.inBulk ?? before?.inBulk;

  function onStart({ uuid, verb }: Action, answers: Answers): void {
    earlier.current.set(uuid, { answers, inBulk });
    setIntent(undefined);
    const node = verb === 'delete' ? undefined : place.node;
    setStarted({ action: uuid, node });
    if (!node) void navigate({ to: '/actions/$action', params: { action: uuid } });
  }
  function askAgain(changed: Intent): void {
    setStarted(started && { ...started, askedAgain: true });
    setIntent(changed);
  }
  const inView = started && (started.node ? started.node === place.node : started.action === place.action);
  return (
    <OpenActionContext value={setIntent}>
      <div className="stack">
        {inView && started.node && <Refused uuid={started.action} />}
        {children}
      </div>
      {inView && !started.askedAgain && !intent && <AskAgain uuid={started.action} onChanged={askAgain} />}
      {intent && (
        <ActionDialog
          {...intent}
          inBulk={inBulk}
          answers={before?.answers}
          onClose={() => setIntent(undefined)}
          onStart={onStart}
        />
      )}
    </OpenActionContext>
  );
}
