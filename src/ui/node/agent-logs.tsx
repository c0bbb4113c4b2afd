import { useQuery } from '@tanstack/react-query';
import { Download, ScrollText } from 'lucide-react';
import { parseTar } from 'nanotar';
import { type ReactNode, useState } from 'react';
import { nodeLabel } from '../../model/node.ts';
import { Button, Field } from '../kit/controls.tsx';
import { saveFile } from '../kit/download.ts';
import { wordsOf } from '../kit/format.ts';
import { Card, EmptyCard, Loaded } from '../kit/layout.tsx';
import { useSession } from '../session/session.ts';
import { type NodeProps, useOperations } from './queries.ts';

const mostUnpacked = 32 * 2 ** 20;
const mostShown = 500_000;

/** The archive comes from a machine, so it may be broken or unpack to any size. */
async function filesIn(archive: Blob): Promise<{ name: string; text: string }[]> {
  let size = 0;
  const limit = new TransformStream<Uint8Array, Uint8Array>({
    transform: (chunk, out) => ((size += chunk.length) > mostUnpacked ? out.error() : out.enqueue(chunk)),
  });
  try {
    const tar = await new Response(
      archive.stream().pipeThrough(new DecompressionStream('gzip')).pipeThrough(limit),
    ).arrayBuffer();
    return parseTar(tar).flatMap(({ name, type, text }) => (type === 'file' ? { name, text } : []));
  } catch {
    return [];
  }
}

function Archive({ node, operation, children }: NodeProps & { operation: string; children: ReactNode }): ReactNode {
  const { client } = useSession();
  const [chosen, setChosen] = useState('');
  const query = useQuery({
    queryKey: ['agent-logs', operation],
    async queryFn() {
      const archive = new Blob([(await client.nodes.agentLogs(node.uuid, operation)).slice()]);
      return { archive, files: await filesIn(archive) };
    },
  });
  return (
    <Loaded query={query}>
      {({ archive, files }) => {
        const file = files.find(({ name }) => name === chosen) ?? files[0];
        return (
          <>
            <div className="row bottom">
              {children}
              {file && (
                <Field label="File" value={file.name} options={files.map(({ name }) => name)} onChange={setChosen} />
              )}
              <Button icon={Download} onClick={() => saveFile(`${nodeLabel(node)}-${operation}.tar.gz`, archive)}>
                Download all
              </Button>
            </div>
            {file && file.text.length > mostShown && <p className="soft">This is its end. Download it for the rest.</p>}
            <pre className="log" role="region" aria-label="Log" tabIndex={0}>
              {file ? file.text.slice(-mostShown) : 'This archive is too large to show, or is damaged.'}
            </pre>
          </>
        );
      }}
    </Loaded>
  );
}

export function AgentLogs({ node }: NodeProps): ReactNode {
  const [chosen, setChosen] = useState('');
  return (
    <Loaded query={useOperations(node)}>
      {(operations) => {
        const logged = operations.filter(({ has_agent_logs }) => has_agent_logs);
        const operation = logged.find(({ uuid }) => uuid === chosen) ?? logged[0];
        if (!operation)
          return (
            <EmptyCard icon={ScrollText} title="No agent logs">
              They are kept when an operation fails on the machine, or always with{' '}
              <code>agent.deploy_logs_collect=always</code>.
            </EmptyCard>
          );
        const options = logged.map(
          ({ uuid, verb, status, created_at }) =>
            [uuid, `${wordsOf(verb)}, ${status}, ${new Date(created_at).toLocaleString()}`] as const,
        );
        return (
          <Card>
            <Archive node={node} operation={operation.uuid}>
              <Field label="Operation" value={operation.uuid} options={options} onChange={setChosen} />
            </Archive>
          </Card>
        );
      }}
    </Loaded>
  );
}
