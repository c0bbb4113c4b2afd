// Every action takes the same way: its options, its plan, a confirmation where data is lost, and the start.
import { useMutation, useQuery } from '@tanstack/react-query';
import { Eraser } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import type { Action, NodePlan } from '../../client/index.ts';
import type { ActionOptions } from '../../model/action.ts';
import { nodeLabel } from '../../model/node.ts';
import { Button, Field } from '../kit/controls.tsx';
import { Dialog } from '../kit/dialog.tsx';
import { count, number } from '../kit/format.ts';
import { Loading } from '../kit/layout.tsx';
import { Notice, Problem } from '../kit/status.tsx';
import { useSession } from '../session/session.ts';
import type { Intent } from './buttons.tsx';
import { asksFirst, firstAnswers, optionsOf, Questions } from './options.tsx';
import { failsCheck, PlanView } from './plan-view.tsx';
import { mayAct, wordsFor } from './verbs.ts';

interface ActionDialogProps extends Intent {
  onClose: () => void;
  onStart: (action: Action) => void;
}

/** Asking more BMCs than this takes long enough to be the user's choice. */
const mostCheckedUnasked = 20;

const titleOf = ({ verb, nodes }: Intent): string =>
  `${wordsFor(verb, nodes)}: ${nodes.length === 1 && nodes[0] ? nodeLabel(nodes[0]) : count(nodes.length, 'node')}`;

const uuidsOf = (plans: readonly NodePlan[]): string[] => plans.flatMap(({ node_uuid }) => node_uuid ?? []);

function phraseFor(losses: readonly NodePlan[]): string {
  const [only] = losses;
  return only && losses.length === 1 ? `erase ${only.name ?? only.node_uuid}` : `erase ${losses.length} nodes`;
}

function Review(props: ActionDialogProps & { options: ActionOptions; onBack?: () => void }): ReactNode {
  const { verb, options, onBack } = props;
  const session = useSession();
  const nodes = props.nodes.filter((node) => mayAct(session, verb, node)).map(({ uuid }) => uuid);
  const writesImage = verb === 'deploy' || verb === 'rebuild';
  const [checks, setChecks] = useState(writesImage && nodes.length <= mostCheckedUnasked);
  const [typed, setTyped] = useState('');
  const [pace, setPace] = useState({ concurrency: '50', failures: '' });
  // A plan never changes under the reader's eyes: the key is this dialog's own, and it is never stale.
  const [key] = useState(Math.random);
  const plan = useQuery({
    queryKey: ['plan', key, checks],
    queryFn: ({ signal }) => session.client.actions.plan({ verb, nodes, ...options, checks }, { signal }),
    staleTime: 'static',
    gcTime: 0,
  });
  const plans = plan.data?.nodes ?? [];
  const changes = plans.filter(({ outcome }) => outcome === 'change');
  const losses = changes.filter(({ destroys_tenant_data }) => destroys_tenant_data);
  const doubtful = changes.filter(failsCheck).length;
  const ready = changes.length > 0 && (losses.length === 0 || typed.trim() === phraseFor(losses));
  const starting = useMutation({
    mutationFn: () =>
      session.client.actions.start({
        verb,
        nodes: uuidsOf(changes),
        ...options,
        confirm: uuidsOf(losses),
        concurrency: Number(pace.concurrency) || undefined,
        max_failures: Number(pace.failures) || undefined,
      }),
    onSuccess: props.onStart,
  });

  const buttons = (
    <>
      {onBack && <Button onClick={onBack}>Back</Button>}
      {writesImage && !checks && <Button onClick={() => setChecks(true)}>Check BMCs and image</Button>}
      <Button
        type="submit"
        look={losses.length > 0 || verb === 'delete' ? 'danger' : 'primary'}
        disabled={!ready}
        busy={starting.isPending}
      >
        {wordsFor(verb, props.nodes)}
        {plans.length > 1 && ` (${number(changes.length)})`}
        {doubtful > 0 && ' anyway'}
      </Button>
    </>
  );
  const others = props.nodes.length - changes.length;
  return (
    <Dialog
      title={titleOf(props)}
      onClose={props.onClose}
      onSubmit={() => ready && starting.mutate()}
      buttons={buttons}
    >
      {plan.isPending && <Loading>{checks ? 'Asking the BMCs, and checking the image' : 'Making the plan'}</Loading>}
      {plan.data && (
        <>
          <p className="soft" role="status">
            {changes.length === 0 ? 'There is nothing to do.' : 'This is the plan. Nothing has changed yet.'}
            {changes.length > 0 && others > 0 && ` It leaves out ${count(others, 'node')}.`}
            {nodes.length < props.nodes.length &&
              ` You lack the right to do this to ${number(props.nodes.length - nodes.length)}.`}
          </p>
          <PlanView plans={plans} />
        </>
      )}
      {doubtful > 0 && (
        <Notice tone="warn">A check has failed for {count(doubtful, 'node')}, so this is likely to fail too.</Notice>
      )}
      {changes.length > 1 && (
        <details className="more-fields">
          <summary>
            Pace: {pace.concurrency || 50} at once,{' '}
            {pace.failures ? `until ${pace.failures} fail` : 'however many fail'}
          </summary>
          <div className="fields">
            <Field
              label="Nodes at once"
              type="number"
              min={1}
              value={pace.concurrency}
              onChange={(concurrency) => setPace({ ...pace, concurrency })}
            />
            <Field
              label="Stop after this many failures"
              type="number"
              min={1}
              placeholder="Never"
              value={pace.failures}
              onChange={(failures) => setPace({ ...pace, failures })}
            />
          </div>
        </details>
      )}
      {losses.length > 0 && (
        <Notice tone="bad" icon={Eraser}>
          <div className="stack tight">
            <strong>This destroys a tenant’s data on {count(losses.length, 'node')}, and cannot be undone.</strong>
            <Field
              label={
                <>
                  To go on, type <code>{phraseFor(losses)}</code>
                </>
              }
              value={typed}
              onChange={setTyped}
            />
          </div>
        </Notice>
      )}
      <Problem error={plan.error ?? starting.error} />
    </Dialog>
  );
}

export function ActionDialog(props: ActionDialogProps): ReactNode {
  const { verb, onClose } = props;
  const [answers, setAnswers] = useState(firstAnswers);
  const reading = useMutation({ mutationFn: async () => optionsOf(verb, answers) });
  if (!asksFirst(verb)) return <Review {...props} options={{}} />;
  if (reading.data) return <Review {...props} options={reading.data} onBack={reading.reset} />;
  const next = (
    <Button type="submit" look="primary">
      Show the plan
    </Button>
  );
  return (
    <Dialog title={titleOf(props)} onClose={onClose} onSubmit={() => reading.mutate()} buttons={next}>
      <Questions {...props} answers={answers} onChange={(change) => setAnswers({ ...answers, ...change })} />
      <Problem error={reading.error} />
    </Dialog>
  );
}
