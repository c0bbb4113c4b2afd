import { type UseQueryResult, useQuery } from '@tanstack/react-query';
import { useParams } from '@tanstack/react-router';
import { CircleStop } from 'lucide-react';
import type { ReactNode } from 'react';
import type { Action, ActionResult, FleetNode } from '../../client/index.ts';
import type { ResultStatus } from '../../model/action.ts';
import { Button } from '../kit/controls.tsx';
import { count, duration } from '../kit/format.ts';
import { Card, Loaded, Page, Table } from '../kit/layout.tsx';
import { useSending } from '../kit/sending.ts';
import { Ago, ErrorNotice, Notice } from '../kit/status.tsx';
import { useFleet, useFleetNode } from '../live/live.ts';
import { Doing, NodeLink, StateBadge } from '../live/node-signs.tsx';
import { useSession } from '../session/session.ts';
import { ActionMeter, resultsInWords, StatusBadge, totalOf } from './action-signs.tsx';
import { ActionButton } from './buttons.tsx';
import { mayAct, offers } from './verbs.ts';

const urgency: ResultStatus[] = ['failed', 'running', 'pending', 'skipped', 'succeeded', 'unchanged'];

export function useAction(uuid: string): UseQueryResult<Action> {
  const { client } = useSession();
  return useQuery({ queryKey: ['actions', uuid], queryFn: () => client.actions.get(uuid) });
}

/** The nodes of the matching results, without those that have been deleted. */
export const nodesOf = (
  { results }: Action,
  fleet: ReadonlyMap<string, FleetNode> | null,
  fits: (result: ActionResult) => boolean,
): FleetNode[] => results.flatMap((result) => (fits(result) && fleet?.get(result.node_uuid ?? '')) || []);

function StateNow({ uuid }: { uuid: string | null }): ReactNode {
  const node = useFleetNode(uuid);
  return node ? <StateBadge node={node} /> : <span className="soft">Deleted</span>;
}

function Detail({ result }: { result: ActionResult }): ReactNode {
  const node = useFleetNode(result.node_uuid);
  return result.status === 'running' && node ? <Doing node={node} /> : <span className="prose">{result.message}</span>;
}

function Results({ action }: { action: Action }): ReactNode {
  const [session, fleet] = [useSession(), useFleet()];
  const cancelling = useSending((options) => session.client.actions.cancel(action.uuid, options));
  const unfinished = nodesOf(action, fleet, ({ status }) => status === 'pending' || status === 'running');
  const changed = nodesOf(action, fleet, ({ plan_changed }) => plan_changed);
  const failed = nodesOf(action, fleet, ({ status, plan_changed }) => status === 'failed' && !plan_changed);
  // Repeat this action's verb. `retry` would repeat whatever last failed on each node.
  const again = { verb: action.verb, after: action.uuid, advised: true };
  const buttons = (
    <>
      {!action.cancel_requested && unfinished.some((node) => mayAct(session, action.verb, node)) && (
        <Button icon={CircleStop} busy={cancelling.isPending} onClick={() => cancelling.mutate()}>
          Stop what has not started
        </Button>
      )}
      <ActionButton {...again} nodes={changed} words="Show the new plan" changed />
      <ActionButton {...again} nodes={failed} words="Try the failed again" />
    </>
  );
  return (
    <Page
      title={`${offers[action.verb].words}: ${count(totalOf(action), 'node')}`}
      back={['/actions', 'Actions']}
      badges={<StatusBadge status={action.status} />}
      about={
        <>
          Started <Ago time={action.created_at} />
          {action.user && ` by ${action.user}`}.{action.status === 'running' && ' It goes on if you close this page.'}
        </>
      }
      buttons={buttons}
    >
      <ErrorNotice error={cancelling.error} />
      {action.stop_reason && <Notice tone="warn">{action.stop_reason}</Notice>}
      {action.cancel_requested && action.status === 'running' && (
        <Notice tone="warn">Nothing more is begun. What a node has already started goes on to its end.</Notice>
      )}
      <Card>
        <p role="status">{resultsInWords(action)}</p>
        <ActionMeter action={action} />
      </Card>
      <Card flush>
        <Table
          label="Results"
          rows={action.results.toSorted((a, b) => urgency.indexOf(a.status) - urgency.indexOf(b.status))}
          columns={{
            Node: ({ node_uuid, name }) => <NodeLink uuid={node_uuid} name={name} />,
            Result: ({ status }) => <StatusBadge status={status} />,
            Detail: (result) => <Detail result={result} />,
            'State now': ({ node_uuid }) => <StateNow uuid={node_uuid} />,
            Took: ({ started_at: from, finished_at: to }) =>
              from && to && <span className="soft nowrap">{duration(Date.parse(to) - Date.parse(from))}</span>,
          }}
        />
      </Card>
    </Page>
  );
}

export function ActionPage(): ReactNode {
  const { action = '' }: { action?: string } = useParams({ strict: false });
  const query = useAction(action);
  if (query.data) return <Results action={query.data} />;
  return (
    <Page title="Action" back={['/actions', 'Actions']}>
      <Loaded query={query}>{() => null}</Loaded>
    </Page>
  );
}
