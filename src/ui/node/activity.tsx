import { History } from 'lucide-react';
import type { ReactNode } from 'react';
import { Card, EmptyCard, Loaded, Table, useFirst } from '../kit/layout.tsx';
import { Badge } from '../kit/status.tsx';
import { type NodeProps, useOfNode, useOperations } from './queries.ts';
import { Timeline } from './timeline.tsx';

export function Activity({ node }: NodeProps): ReactNode {
  const operations = useOperations(node);
  const history = useOfNode(node, 'history', (client) => client.nodes.history(node.uuid, { limit: 300 }));
  const [shown, more] = useFirst(operations.data ?? [], 3);
  return (
    <>
      <Loaded query={operations}>
        {({ length }) =>
          length === 0 && (
            <EmptyCard icon={History} title="No operations yet">
              Each verify, inspection, clean and deploy is drawn here, step by step.
            </EmptyCard>
          )
        }
      </Loaded>
      {shown.map((operation) => (
        <Timeline key={operation.uuid} operation={operation} />
      ))}
      {more}
      <Loaded query={history}>
        {(entries) => (
          <Card title="History" flush>
            <Table
              label="History"
              rows={entries}
              columns={{
                Time: ({ created_at }) => <span className="soft nowrap">{new Date(created_at).toLocaleString()}</span>,
                Event: ({ severity, event, user }) => (
                  <span className="prose">
                    {severity === 'ERROR' && <Badge tone="bad">Error</Badge>}
                    {severity === 'WARNING' && <Badge tone="warn">Warning</Badge>} {event}
                    {user && <span className="soft"> — {user}</span>}
                  </span>
                ),
              }}
            />
          </Card>
        )}
      </Loaded>
    </>
  );
}
