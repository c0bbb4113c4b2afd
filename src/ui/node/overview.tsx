import type { ReactNode } from 'react';
import { formatBytes } from '../../base/text.ts';
import type { Explanation, NodeDetail } from '../../client/index.ts';
import type { BootTrail } from '../../model/boot-trail.ts';
import { hasFailed, progressOf } from '../../model/fleet.ts';
import { isWorking } from '../../model/states.ts';
import { capitalised, duration, textOf, wordsOf } from '../kit/format.ts';
import { Card, Facts, Loaded, Tags } from '../kit/layout.tsx';
import { Ago, Meter, ToneIcon } from '../kit/status.tsx';
import { standingOf, standings, stateWords } from '../live/standing.ts';
import { useSession } from '../session/session.ts';
import { NextSteps } from './next-steps.tsx';
import { type NodeProps, useDetail, useOfNode, useOperations, useRoute } from './queries.ts';
import { Timeline } from './timeline.tsx';

function Trail({ node }: NodeProps): ReactNode {
  const allowed = useSession().may('baremetal:node:history:get', node);
  const trail = useRoute<BootTrail>(node, '/wrought/v1', '/boot-trail', allowed).data;
  const start = trail?.stages[0]?.at;
  if (!trail || !start) return null;
  const reached = trail.stages.findLastIndex(({ at }) => at);
  return (
    <Card
      title={trail.current ? 'Boot of the agent' : 'Last boot of the agent'}
      aside={<Ago time={start} className="soft small" />}
    >
      <ol className="trail">
        {trail.stages.map(({ id, name, at }, index) => {
          const next = index === reached + 1;
          const [tone, words] = at
            ? (['good', `after ${duration(Date.parse(at) - Date.parse(start))}`] as const)
            : next && trail.current
              ? (['busy', 'awaited'] as const)
              : ([next ? 'bad' : 'idle', 'not seen'] as const);
          return (
            <li key={id}>
              <ToneIcon tone={tone} />
              <span>{capitalised(name.replace(/^(the|its) /, ''))}</span>
              <span className="soft small">{at && index === 0 ? new Date(at).toLocaleTimeString() : words}</span>
            </li>
          );
        })}
      </ol>
      {!trail.current && trail.stall && <p className="soft">{capitalised(trail.stall)}</p>}
    </Card>
  );
}

function Now({ node, explanation }: NodeProps & { explanation: Explanation }): ReactNode {
  const { summary, cause, notes, next, since } = explanation;
  const { tone } = standings[standingOf(node)];
  const steps = useOperations(node).data?.find(({ status }) => status === 'running')?.steps ?? [];
  const at = steps.findIndex(({ status }) => status === 'running');
  // A lessee may not read operations, and has only the node's own, coarser count.
  const place = at >= 0 ? { id: steps[at]?.id ?? '', number: at + 1, of: steps.length } : node.step;
  const progress = isWorking(node) ? progressOf({ step: place, activity: node.activity }) : null;
  const step = isWorking(node) ? place?.id : explanation.step;
  const headline =
    isWorking(node) || hasFailed(node) ? `${stateWords(node)}${step ? `: ${wordsOf(step)}` : ''}` : summary;
  return (
    <section className={`card now ${tone}`} aria-label="Now">
      <div className="padded">
        <ToneIcon tone={tone} />
        <div className="stack tight grow">
          <div className="row">
            <h2 className="grow" aria-live="polite">
              {headline}
            </h2>
            <span className="soft small">
              {place && progress !== null ? `Step ${place.number} of ${place.of}` : <Ago time={since} />}
            </span>
          </div>
          {progress !== null && <Meter label="Progress" parts={[['busy', progress]]} />}
          {cause && <p className={tone === 'bad' ? 'cause' : 'soft'}>{cause}</p>}
          {notes.map((note) => (
            <p key={note} className="soft">
              {note}
            </p>
          ))}
        </div>
      </div>
      <NextSteps node={node} advice={next} />
    </section>
  );
}

const pairsOf = (values: object): [string, string][] =>
  Object.entries(values).map(([name, value]) => [name, textOf(value)]);

function Details({ node, detail }: NodeProps & { detail: NodeDetail }): ReactNode {
  const { cpus, cpu_arch, memory_mb, local_gb, vendor } = detail.properties;
  const size = (amount: unknown, unit: number): string =>
    Number(amount) > 0 ? formatBytes(Number(amount) * unit) : '';
  const labels = Object.entries(node.labels).map(([name, value]) => `${name}=${value}`);
  const instance = pairsOf(detail.instance_info);
  return (
    <div className="columns">
      <Card title="Machine">
        <Facts
          of={[
            ['Description', detail.description],
            ['Vendor', textOf(vendor)],
            ['Processors', [textOf(cpus), textOf(cpu_arch)].filter(Boolean).join(' × ')],
            ['Memory', size(memory_mb, 2 ** 20)],
            ['Root disk', size(local_gb, 2 ** 30)],
            ['Root disk hints', textOf(detail.properties.root_device)],
            ['Boot mode', detail.boot_mode?.toUpperCase()],
            ['Health', detail.health],
            ['Class', detail.resource_class],
            ['Labels', labels.length > 0 && <Tags of={labels} />],
            ['Traits', detail.traits.length > 0 && <Tags of={detail.traits} />],
            ['Owner', detail.owner],
            ['Lessee', detail.lessee],
            ['UUID', <code key="uuid">{detail.uuid}</code>],
            ['Added', <Ago key="added" time={detail.created_at} />],
          ]}
        />
      </Card>
      <div className="stack">
        {instance.length > 0 && (
          <Card title="Instance">
            <Facts
              of={[
                ['Name', detail.instance_name],
                ...instance.map(([name, value]): [string, string] => [wordsOf(name), value]),
              ]}
            />
          </Card>
        )}
        <Card title="Management">
          <Facts
            of={[
              ['Driver', detail.driver],
              ['Boots by', detail.boot_interface],
              ['Deploys by', detail.deploy_interface],
              ...pairsOf(detail.driver_info).map(([name, value]): [string, string] => [wordsOf(name), value]),
            ]}
          />
        </Card>
      </div>
    </div>
  );
}

export function Overview({ node }: NodeProps): ReactNode {
  const explanation = useOfNode(node, 'explanation', (client) => client.nodes.explain(node.uuid));
  const [detail, latest] = [useDetail(node), useOperations(node).data?.[0]];
  return (
    <>
      <Loaded query={explanation}>{(data) => <Now node={node} explanation={data} />}</Loaded>
      <Trail node={node} />
      {latest && <Timeline operation={latest.error === node.last_error ? { ...latest, error: null } : latest} />}
      <Loaded query={detail}>{(data) => <Details node={node} detail={data} />}</Loaded>
    </>
  );
}
