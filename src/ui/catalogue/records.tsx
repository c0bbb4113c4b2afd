// What the pages of runbooks, rules, allocations and conductors share.
import { type UseQueryResult, useQuery } from '@tanstack/react-query';
import { Pencil, Plus, Trash2 } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { ApiError, type Client } from '../../client/index.ts';
import { etagOf, type Versioned } from '../../model/stored.ts';
import { Button } from '../kit/controls.tsx';
import { FormDialog } from '../kit/dialog.tsx';
import { useSession } from '../session/session.ts';

/** These records have no events, so they are polled while their page is in view. */
export const pollMs = 5000;

export function useRecords<T>(
  collection: string,
  query: Record<string, boolean> = { detail: true },
): UseQueryResult<T[]> {
  const { client } = useSession();
  return useQuery({
    queryKey: [collection],
    queryFn: () => client.records.list<T>(collection, { query }),
    refetchInterval: pollMs,
  });
}

export const NewButton = ({ noun, onClick }: { noun: string; onClick: () => void }): ReactNode => (
  <Button look="primary" icon={Plus} onClick={onClick}>
    New {noun}
  </Button>
);

export const EditButton = ({ name, onClick }: { name: string; onClick: () => void }): ReactNode => (
  <Button look="quiet" icon={Pencil} label={`Edit ${name}`} onClick={onClick} />
);

async function deleteShown({ request }: Client, route: string, record: Versioned): Promise<void> {
  try {
    await request('DELETE', route, { headers: { 'if-match': etagOf(record) } });
  } catch (cause) {
    if (!(cause instanceof ApiError && cause.status === 412)) throw cause;
    throw new Error('It was not deleted, because it has changed since it was shown. Cancel, and look again.', {
      cause,
    });
  }
}

/** The dialog remembers the record that it was opened for, and deletes only that, even if the row changes. */
export function DeleteButton(props: { name: string; route: string; record: Versioned; children: string }): ReactNode {
  const { client } = useSession();
  const [asked, setAsked] = useState<typeof props>();
  return (
    <>
      <Button look="quiet" icon={Trash2} label={`Delete ${props.name}`} onClick={() => setAsked(props)} />
      {asked && (
        <FormDialog
          title={`Delete: ${asked.name}`}
          verb="Delete"
          danger
          send={() => deleteShown(client, asked.route, asked.record)}
          onClose={() => setAsked(undefined)}
        >
          <p>{asked.children}</p>
        </FormDialog>
      )}
    </>
  );
}
