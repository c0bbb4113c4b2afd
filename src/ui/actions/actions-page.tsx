import { useQuery } from '@tanstack/react-query';
import { Link } from '@tanstack/react-router';
import { ListChecks } from 'lucide-react';
import type { ReactNode } from 'react';
import { count } from '../kit/format.ts';
import { Page, Records } from '../kit/layout.tsx';
import { Ago } from '../kit/status.tsx';
import { useSession } from '../session/session.ts';
import { ActionMeter, resultsInWords, StatusBadge, totalOf } from './action-signs.tsx';
import { offers } from './verbs.ts';

export function ActionsPage(): ReactNode {
  const { client } = useSession();
  const query = useQuery({ queryKey: ['actions'], queryFn: () => client.actions.list({ limit: 100 }) });
  return (
    <Page title="Actions" about="Recent actions on the fleet, from this page or the command line.">
      <Records
        label="Actions"
        query={query}
        empty={{
          icon: ListChecks,
          title: 'No actions yet',
          children:
            'Select nodes in the fleet to deploy, clean or restart them together. Each action is kept here with its results.',
        }}
        columns={{
          Action: (action) => (
            <Link className="node-link" to="/actions/$action" params={{ action: action.uuid }}>
              {offers[action.verb].words}: {count(totalOf(action), 'node')}
            </Link>
          ),
          Status: ({ status }) => <StatusBadge status={status} />,
          Results: (action) => (
            <span className="doing soft nowrap">
              <ActionMeter action={action} />
              {resultsInWords(action)}
            </span>
          ),
          Started: ({ created_at, user }) => (
            <span className="soft">
              <Ago time={created_at} />
              {user && ` by ${user}`}
            </span>
          ),
        }}
      />
    </Page>
  );
}
