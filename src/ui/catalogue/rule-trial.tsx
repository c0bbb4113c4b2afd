import { useMutation } from '@tanstack/react-query';
import { FlaskConical } from 'lucide-react';
import { type ReactNode, useId, useState } from 'react';
import { path } from '../../client/connection.ts';
import { nodeLabel } from '../../model/node.ts';
import type { ConditionReport, RuleTrialResult, ValueChange } from '../../model/rule-trial.ts';
import { Button, Field } from '../kit/controls.tsx';
import { type Finding, FindingList } from '../kit/findings.tsx';
import { textOf } from '../kit/format.ts';
import { Facts } from '../kit/layout.tsx';
import { Badge, bringIntoView, ErrorNotice } from '../kit/status.tsx';
import { useFleet } from '../live/live.ts';
import { useSession } from '../session/session.ts';

const findingOf = ({ op, holds, checks = [] }: ConditionReport): Finding => ({
  tone: holds ? 'good' : 'bad',
  subject: op,
  message: checks
    .map(({ args, missing }) => `${textOf(args)}${missing.length > 0 ? ` (there is no ${missing.join(', ')})` : ''}`)
    .join('; '),
});

function Effects({ changes }: { changes: NonNullable<RuleTrialResult['changes']> }): ReactNode {
  const edits = (prefix: string, list: ValueChange[]): [string, string][] =>
    list.map(({ path: where, before, after }) => [
      prefix + where,
      `${textOf(before) || 'nothing'} → ${textOf(after) || 'nothing'}`,
    ]);
  const effects: [string, string][] = [
    ...edits('node', changes.node),
    ...edits('plugin_data', changes.plugin_data),
    ...changes.ports.flatMap(({ uuid, fields }) => edits(`port ${uuid}`, fields)),
    ['Logs', changes.logs.map(({ message }) => message).join(' ')],
    ['Calls', changes.api_calls.map(({ url }) => url).join(' ')],
  ];
  if (!effects.some(([, text]) => text)) return <p className="soft">Nothing would change.</p>;
  return (
    <>
      <h3>What would change</h3>
      <Facts of={effects} />
    </>
  );
}

/** `rules` gives the rules to try; without it, all saved rules are. */
export function RuleTrial({ rules }: { rules?: () => unknown[] }): ReactNode {
  const { client } = useSession();
  const names = [...(useFleet()?.values() ?? [])].map(nodeLabel);
  const [node, setNode] = useState('');
  const list = useId();
  const trying = useMutation({
    mutationFn: async () =>
      client.request<RuleTrialResult>('POST', path`/wrought/v1/nodes/${node.trim()}/try-rules`, {
        body: { rules: rules?.() },
      }),
  });
  return (
    <>
      <div className="row bottom">
        <Field
          label="Try on the stored inventory of"
          placeholder="A node’s name"
          list={list}
          value={node}
          onChange={setNode}
          onKeyDown={(event) => {
            if (event.key !== 'Enter') return;
            event.preventDefault();
            trying.mutate();
          }}
        />
        <datalist id={list}>
          {names
            .filter((name) => name.includes(node))
            .slice(0, 20)
            .map((name) => (
              <option key={name} value={name} />
            ))}
        </datalist>
        <Button icon={FlaskConical} disabled={!node.trim()} busy={trying.isPending} onClick={() => trying.mutate()}>
          Try
        </Button>
      </div>
      <ErrorNotice error={trying.error ?? trying.data?.error} />
      {trying.data && (
        <ul ref={bringIntoView} className="plan lines" aria-label="Result of the trial">
          {trying.data.rules.map(({ uuid, description, matched, conditions }) => (
            <li key={uuid} className="stack tight">
              <div className="row">
                <strong className="grow">{description ?? 'A rule without a description'}</strong>
                {matched ? <Badge tone="good">Matches</Badge> : <Badge tone="idle">Does not match</Badge>}
              </div>
              <FindingList of={conditions.map(findingOf)} />
            </li>
          ))}
          {trying.data.changes && (
            <li className="stack tight">
              <Effects changes={trying.data.changes} />
            </li>
          )}
        </ul>
      )}
    </>
  );
}
