import { ScanSearch } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import type { JsonObject } from '../../base/json.ts';
import type { InspectionRule } from '../../model/resources.ts';
import { Check, Field, useFields } from '../kit/controls.tsx';
import { FormDialog, type SendAttempt } from '../kit/dialog.tsx';
import { textOf } from '../kit/format.ts';
import { Card, Page, Records } from '../kit/layout.tsx';
import { jsonFromField } from '../kit/parse-json.ts';
import { patchOf, saveChanges } from '../kit/saving.ts';
import { useSession } from '../session/session.ts';
import { DeleteButton, EditButton, NewButton, useRecords } from './records.tsx';
import { RuleTrial } from './rule-trial.tsx';

const example = {
  conditions: [{ op: 'gt', args: ['{inventory[memory][physical_mb]}', 262144] }],
  actions: [{ op: 'add-trait', args: ['CUSTOM_BIG_MEMORY'] }],
};

const oneOnEachLine = (entries: readonly object[]): string =>
  `[\n${entries.map((each) => `  ${JSON.stringify(each)}`).join(',\n')}\n]`;

function RuleDialog({ rule, onClose }: { rule?: InspectionRule; onClose: () => void }): ReactNode {
  const { client } = useSession();
  const [{ description, priority, phase, conditions, actions }, bound] = useFields({
    description: rule?.description ?? '',
    priority: String(rule?.priority ?? 0),
    phase: rule?.phase ?? 'main',
    conditions: oneOnEachLine((rule ?? example).conditions),
    actions: oneOnEachLine((rule ?? example).actions),
  });
  const [sensitive, setSensitive] = useState(false);
  const typed = (): object => ({
    description: description.trim() || null,
    priority: Number(priority),
    phase,
    sensitive,
    conditions: jsonFromField(conditions.trim() || '[]', 'The conditions'),
    actions: jsonFromField(actions, 'The actions'),
  });
  async function send({ idempotencyKey, overruled }: SendAttempt): Promise<void> {
    if (!rule) return client.request('POST', '/v1/inspection_rules', { body: typed(), idempotencyKey });
    return saveChanges(client, {
      route: `/v1/inspection_rules/${rule.uuid}`,
      opened: rule,
      overruled,
      patch: patchOf(rule, typed()),
      together: ['/conditions', '/actions', '/phase'],
    });
  }
  return (
    <FormDialog title={rule ? 'Edit the rule' : 'New rule'} verb="Save" send={send} onClose={onClose}>
      <Field label="Description" {...bound('description')} />
      <div className="fields">
        <Field
          label="Priority"
          type="number"
          min={0}
          max={9999}
          hint="The highest runs first."
          {...bound('priority')}
        />
        <Field label="Phase" options={['main', 'servicing', 'deploying']} {...bound('phase')} />
      </div>
      <Field label="Conditions, as JSON" lines={4} {...bound('conditions')} />
      <Field label="Actions, as JSON" lines={4} {...bound('actions')} />
      <Check checked={sensitive} onChange={setSensitive}>
        It holds a secret: never show its conditions and actions again
      </Check>
      <RuleTrial rules={() => [typed()]} />
    </FormDialog>
  );
}

/** A sensitive rule has neither list. */
function Entries({ of }: { of: JsonObject[] | null }): ReactNode {
  if (!of?.length) return <span className="soft">{of ? 'Always' : 'Hidden'}</span>;
  return of.map(({ op, args }, index) => (
    <code key={index} className="prose">
      <strong>{textOf(op)}</strong> {Array.isArray(args) ? args.map(textOf).join(', ') : textOf(args)}
    </code>
  ));
}

const nameOf = (rule: InspectionRule): string => rule.description ?? rule.uuid;

export function RulesPage(): ReactNode {
  const mayEdit = useSession().may('baremetal:inspection_rule:create');
  const [editing, setEditing] = useState<{ rule?: InspectionRule }>();
  const query = useRecords<InspectionRule>('inspection_rules');
  const add = mayEdit && <NewButton noun="rule" onClick={() => setEditing({})} />;
  return (
    <Page title="Inspection rules" about="After each inspection, they change a node by what was found." buttons={add}>
      <Records
        label="Inspection rules"
        query={query}
        empty={{
          icon: ScanSearch,
          title: 'No rules',
          children: 'A rule can give every machine with a GPU a trait, or set the class by the amount of memory.',
        }}
        columns={{
          Rule: ({ description, uuid, priority, phase }) => (
            <>
              <strong>{description ?? uuid.slice(0, 8)}</strong>
              <span className="prose soft small">
                Priority {priority}, phase {phase}
              </span>
            </>
          ),
          When: ({ conditions }) => <Entries of={conditions} />,
          Then: ({ actions }) => <Entries of={actions} />,
          Actions: (rule) =>
            mayEdit && (
              <span className="row end">
                {!rule.sensitive && <EditButton name={nameOf(rule)} onClick={() => setEditing({ rule })} />}
                <DeleteButton record={rule} name={nameOf(rule)} route={`/v1/inspection_rules/${rule.uuid}`}>
                  What it has done to nodes stays.
                </DeleteButton>
              </span>
            ),
        }}
      />
      {mayEdit && Boolean(query.data?.length) && (
        <Card title="Try the rules" aside={<span className="soft small">A trial changes nothing</span>}>
          <RuleTrial />
        </Card>
      )}
      {editing && <RuleDialog {...editing} onClose={() => setEditing(undefined)} />}
    </Page>
  );
}
