import { Network } from 'lucide-react';
import type { ReactNode } from 'react';
import type { Conductor } from '../../model/resources.ts';
import { Page, Records, Tags } from '../kit/layout.tsx';
import { Ago, Badge } from '../kit/status.tsx';
import { useRecords } from './records.tsx';

export function ConductorsPage(): ReactNode {
  return (
    <Page title="Conductors" about="The processes that do the work. When one dies, the others take its nodes.">
      <Records
        label="Conductors"
        query={useRecords<Conductor>('conductors')}
        empty={{ icon: Network, title: 'No conductors', children: 'Each running wrought serve is one conductor.' }}
        columns={{
          Name: ({ hostname }) => <strong className="nowrap">{hostname}</strong>,
          State: ({ alive }) => (alive ? <Badge tone="good">Alive</Badge> : <Badge tone="bad">Down</Badge>),
          Group: ({ conductor_group }) => conductor_group || <span className="soft">Default</span>,
          Drivers: ({ drivers }) => (
            <span className="prose">
              <Tags of={drivers} />
            </span>
          ),
          Joined: ({ created_at }) => <Ago time={created_at} className="soft" />,
        }}
      />
    </Page>
  );
}
