import { Ticket } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import type { Allocation } from '../../model/resources.ts';
import { ActionButton } from '../actions/buttons.tsx';
import { Field, useFields } from '../kit/controls.tsx';
import { FormDialog } from '../kit/dialog.tsx';
import { naturally, wordsIn } from '../kit/format.ts';
import { Page, Records, Tags } from '../kit/layout.tsx';
import { Ago, Badge } from '../kit/status.tsx';
import { useFleet } from '../live/live.ts';
import { NodeLink } from '../live/node-signs.tsx';
import { useSession } from '../session/session.ts';
import { DeleteButton, NewButton, useRecords } from './records.tsx';

const states = { active: ['good', 'Active'], allocating: ['busy', 'Allocating'], error: ['bad', 'Failed'] } as const;

function NewAllocation({ onClose }: { onClose: () => void }): ReactNode {
  const { client } = useSession();
  const classes = [...new Set([...(useFleet()?.values() ?? [])].flatMap((node) => node.resource_class ?? []))].sort(
    naturally,
  );
  const [{ name, resource_class, traits }, bound] = useFields({
    name: '',
    resource_class: classes[0] ?? '',
    traits: '',
  });
  const body = { name: name.trim() || undefined, resource_class, traits: wordsIn(traits) };
  return (
    <FormDialog
      title="New allocation"
      verb="Allocate"
      onClose={onClose}
      send={({ idempotencyKey }) => client.request('POST', '/v1/allocations', { body, idempotencyKey })}
    >
      <Field label="Name" {...bound('name')} />
      <Field label="Class" required {...bound('resource_class')} options={classes.length > 0 ? classes : undefined} />
      <Field label="Traits" placeholder="CUSTOM_GPU" hint="The node must have all of them." {...bound('traits')} />
    </FormDialog>
  );
}

export function AllocationsPage(): ReactNode {
  const [{ may }, fleet] = [useSession(), useFleet()];
  const [adding, setAdding] = useState(false);
  const add = may('baremetal:allocation:create') && <NewButton noun="allocation" onClick={() => setAdding(true)} />;
  return (
    <Page title="Allocations" about="Each reserves one available node of a class." buttons={add}>
      <Records
        label="Allocations"
        query={useRecords<Allocation>('allocations', {})}
        empty={{
          icon: Ticket,
          title: 'No allocations',
          children: 'Ask for a class and traits, and Wrought picks a free node and keeps it for you.',
        }}
        columns={{
          Name: ({ name, uuid }) => (name ? <strong>{name}</strong> : <code>{uuid.slice(0, 8)}</code>),
          State: ({ state }) => <Badge tone={states[state][0]}>{states[state][1]}</Badge>,
          Node: ({ node_uuid, last_error }) =>
            node_uuid ? <NodeLink uuid={node_uuid} /> : <span className="prose">{last_error}</span>,
          'Asked for': ({ resource_class, traits }) => <Tags of={[resource_class ?? [], traits].flat()} />,
          Made: ({ created_at, owner }) => (
            <span className="soft">
              <Ago time={created_at} />
              {owner && ` for ${owner}`}
            </span>
          ),
          Actions: (allocation) => (
            <span className="row end">
              <ActionButton verb="deploy" nodes={[fleet?.get(allocation.node_uuid ?? '') ?? []].flat()} />
              {may('baremetal:allocation:delete', allocation) && (
                <DeleteButton
                  record={allocation}
                  name={allocation.name ?? allocation.uuid}
                  route={`/v1/allocations/${allocation.uuid}`}
                >
                  Its node becomes free for others. A deployed node must be undeployed first.
                </DeleteButton>
              )}
            </span>
          ),
        }}
      />
      {adding && <NewAllocation onClose={() => setAdding(false)} />}
    </Page>
  );
}
