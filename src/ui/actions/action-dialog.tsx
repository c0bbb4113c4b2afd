// Every action goes through the same stages: options, plan, a confirmation if data is lost, and start.
import { useMutation, useQuery } from '@tanstack/react-query';
import { type ReactNode, useState } from 'react';
import type { Action } from '../../client/index.ts';
import type { ActionOptions } from '../../model/action.ts';
import { nodeLabel } from '../../model/node.ts';
import { Button, Field, useFields } from '../kit/controls.tsx';
import { Dialog } from '../kit/dialog.tsx';
import { count, number } from '../kit/format.ts';
import { Loading } from '../kit/layout.tsx';
import { useSending } from '../kit/sending.ts';
import { ErrorNotice, Notice } from '../kit/status.tsx';
import { useSession } from '../session/session.ts';
import type { Intent } from './buttons.tsx';
import { Confirmation, needingConfirmation, phraseFor } from './confirmation.tsx';
import { type Answers, asksFirst, noAnswers, optionsFromAnswers, Questions } from './options.tsx';
import { failsCheck, PlanView } from './plan-view.tsx';
import { mayAct, wordsFor } from './verbs.ts';

interface ActionDialogProps extends Intent {
  answers?: Answers;
  onClose: () => void;
  onStart: (action: Action, answers: Answers) => void;
}

interface ReviewProps extends Intent {
  options: ActionOptions;
  onClose: () => void;
  onStart: (action: Action) => void;
  onBack?: () => void;
}

/** With more nodes than this, checking the BMCs is slow, so it waits for the user to ask. */
const autoCheckLimit = 20;

const titleOf = ({ verb, nodes }: Intent): string =>
  `${wordsFor(verb, nodes)}: ${nodes.length === 1 && nodes[0] ? nodeLabel(nodes[0]) : count(nodes.length, 'node')}`;

function Review(props: ReviewProps): ReactNode {
  const { verb, options, onBack } = props;
  const session = useSession();
  const nodes = props.nodes.filter((node) => mayAct(session, verb, node)).map(({ uuid }) => uuid);
  const writesImage = verb === 'deploy' || verb === 'rebuild';
  const [checks, setChecks] = useState(writesImage && nodes.length <= autoCheckLimit);
  const [typed, setTyped] = useState('');
  const [pace, bound] = useFields({ concurrency: '50', failures: '' });
  // The plan must not change while it is read, so this dialog has its own query key, which never goes stale.
  const [key] = useState(Math.random);
  const request = { verb, nodes, ...options, in_bulk: props.inBulk };
  const plan = useQuery({
    queryKey: ['plan', key, checks],
    queryFn: ({ signal }) => session.client.actions.plan({ ...request, checks }, { signal }),
    staleTime: 'static',
    gcTime: 0,
  });
  const plans = plan.data?.nodes ?? [];
  const changes = plans.filter(({ outcome }) => outcome === 'change');
  const risked = needingConfirmation(changes);
  const phrase = phraseFor(verb, risked);
  const doubtful = changes.filter(failsCheck).length;
  const ready = changes.length > 0 && (risked.length === 0 || typed.trim() === phrase);
  const starting = useSending(
    (sending) =>
      session.client.actions.start(
        {
          ...request,
          // Those that the user has no right to get a result too.
          nodes: props.nodes.map(({ uuid }) => uuid),
          shown: Object.fromEntries(
            plans.flatMap((each) => (each.node_uuid ? [[each.node_uuid, each.fingerprint]] : [])),
          ),
          confirm: changes.flatMap(({ node_uuid, destroys_tenant_data }) => (destroys_tenant_data && node_uuid) || []),
          concurrency: Number(pace.concurrency) || undefined,
          max_failures: Number(pace.failures) || undefined,
        },
        sending,
      ),
    props.onStart,
  );

  /** Checking makes a new plan, so the typed confirmation is cleared. */
  function check(): void {
    setChecks(true);
    setTyped('');
  }

  const buttons = (
    <>
      {onBack && (
        <Button disabled={starting.isPending} onClick={onBack}>
          Back
        </Button>
      )}
      {writesImage && !checks && (
        <Button disabled={starting.isPending} onClick={check}>
          Check BMCs and image
        </Button>
      )}
      <Button
        type="submit"
        look={risked.length > 0 || verb === 'delete' ? 'danger' : 'primary'}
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
      busy={starting.isPending}
      onSubmit={() => ready && starting.mutate()}
      buttons={buttons}
    >
      {props.changed && (
        <Notice tone="warn">
          {props.nodes.length === 1 ? 'This node' : 'These nodes'} changed after you saw the plan, so that plan was not
          carried out. Read the new plan before you go on.
        </Notice>
      )}
      {plan.isPending && <Loading>{checks ? 'Asking the BMCs, and checking the image' : 'Making the plan'}</Loading>}
      {plan.data && (
        <>
          <p className="soft" role="status">
            {changes.length === 0 ? 'There is nothing to do.' : 'This is the plan. Nothing has changed yet.'}
            {changes.length > 0 && others > 0 && ` It leaves out ${count(others, 'node')}.`}
            {nodes.length < props.nodes.length &&
              ` You lack the right to do this to ${number(props.nodes.length - nodes.length)}.`}
          </p>
          <PlanView verb={verb} plans={plans} />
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
            <Field label="Nodes at once" type="number" min={1} {...bound('concurrency')} />
            <Field
              label="Stop after this many failures"
              type="number"
              min={1}
              placeholder="Never"
              {...bound('failures')}
            />
          </div>
        </details>
      )}
      {risked.length > 0 && <Confirmation plans={risked} phrase={phrase} typed={typed} onType={setTyped} />}
      <ErrorNotice error={plan.error ?? starting.error} />
    </Dialog>
  );
}

/** With `answers`, it skips the options and opens at the plan. */
export function ActionDialog(props: ActionDialogProps): ReactNode {
  const { verb, onClose } = props;
  const [answers, setAnswers] = useState(props.answers ?? noAnswers);
  const [options, setOptions] = useState(() =>
    asksFirst(verb) ? props.answers && optionsFromAnswers(verb, answers) : {},
  );
  const reading = useMutation({ mutationFn: async () => setOptions(optionsFromAnswers(verb, answers)) });
  if (options)
    return (
      <Review
        {...props}
        options={options}
        onStart={(action) => props.onStart(action, answers)}
        onBack={asksFirst(verb) ? () => setOptions(undefined) : undefined}
      />
    );
  const next = (
    <Button type="submit" look="primary">
      Show the plan
    </Button>
  );
  return (
    <Dialog title={titleOf(props)} onClose={onClose} onSubmit={() => reading.mutate()} buttons={next}>
      <Questions {...props} answers={answers} onChange={(change) => setAnswers({ ...answers, ...change })} />
      <ErrorNotice error={reading.error} />
    </Dialog>
  );
}
