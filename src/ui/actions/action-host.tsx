import { useNavigate, useParams } from '@tanstack/react-router';
import { type ReactNode, useState } from 'react';
import type { Action } from '../../client/index.ts';
import { useFleetNode } from '../fleet/live.ts';
import { Notice } from '../kit/status.tsx';
import { ActionDialog } from './action-dialog.tsx';
import { useAction } from './action-page.tsx';
import { IntendContext, type Intent } from './buttons.tsx';

/** A request that the service refused leaves no trace on its node, so it is told here. */
function Refused({ uuid }: { uuid: string }): ReactNode {
  const result = useAction(uuid).data?.results[0];
  const node = useFleetNode(result?.node_uuid ?? null);
  if (result?.status !== 'failed' || node?.last_error) return null;
  return <Notice tone="bad">{result.message}</Notice>;
}

/** A node's page shows its own progress. Every other action gets its page. */
export function ActionHost({ children }: { children: ReactNode }): ReactNode {
  const [intent, setIntent] = useState<Intent>();
  const [started, setStarted] = useState<{ action: string; node: string }>();
  const { node }: { node?: string } = useParams({ strict: false });
  const navigate = useNavigate();
  function onStart({ uuid, verb }: Action): void {
    setIntent(undefined);
    if (node && verb !== 'delete') setStarted({ action: uuid, node });
    else void navigate({ to: '/actions/$action', params: { action: uuid } });
  }
  return (
    <IntendContext value={setIntent}>
      <div className="stack">
        {started && started.node === node && <Refused uuid={started.action} />}
        {children}
      </div>
      {intent && <ActionDialog {...intent} onClose={() => setIntent(undefined)} onStart={onStart} />}
    </IntendContext>
  );
}
