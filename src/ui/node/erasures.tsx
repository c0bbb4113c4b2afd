import { Eraser } from 'lucide-react';
import type { ReactNode } from 'react';
import type { HistoryEntry } from '../../client/index.ts';
import { capitalised } from '../kit/format.ts';
import { Card, Empty, Loaded, Table } from '../kit/layout.tsx';
import { Badge } from '../kit/status.tsx';
import { type NodeProps, useOfNode } from './queries.ts';

/** The agent's line for each disk, as docs/erasing.md shows it. */
const record = /^Erase (of|skipped) (\S+) \(serial (.*?)\)(?:, ([\d.]+ \w+))?( failed)?: (.*)$/s;

function erasureIn({ event, created_at }: HistoryEntry) {
  const [, kind, disk, serial, size, failed, how = ''] = record.exec(event) ?? [];
  return kind ? { created_at, disk, serial, size, how, failed, skipped: kind === 'skipped' } : [];
}

export function Erasures({ node }: NodeProps): ReactNode {
  const query = useOfNode(node, 'erasures', async (client) => {
    const history = await client.records.list<HistoryEntry>(`nodes/${node.uuid}/history`, { query: { detail: true } });
    return history.flatMap(erasureIn).reverse();
  });
  return (
    <Loaded query={query}>
      {(erasures) => (
        <Card flush>
          {erasures.length === 0 ? (
            <Empty icon={Eraser} title="No erase is on record">
              Each disk that a clean erases is listed here with its serial number and the method.
            </Empty>
          ) : (
            <Table
              label="Erase records"
              rows={erasures}
              columns={{
                Time: ({ created_at }) => <span className="soft nowrap">{new Date(created_at).toLocaleString()}</span>,
                Disk: ({ disk }) => <code>{disk}</code>,
                Serial: ({ serial }) => <code>{serial}</code>,
                Size: ({ size }) => <span className="nowrap">{size}</span>,
                Result: ({ failed, skipped, how }) =>
                  failed ? (
                    <Badge tone="bad">Failed</Badge>
                  ) : skipped ? (
                    <Badge tone="idle">Skipped</Badge>
                  ) : (
                    <Badge tone="good">{how.startsWith('metadata only') ? 'Metadata erased' : 'Erased'}</Badge>
                  ),
                Method: ({ how }) => <span className="prose">{capitalised(how)}</span>,
              }}
            />
          )}
        </Card>
      )}
    </Loaded>
  );
}
