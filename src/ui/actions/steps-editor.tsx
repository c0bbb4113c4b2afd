import { useQuery } from '@tanstack/react-query';
import { ArrowUp, X } from 'lucide-react';
import type { ReactNode } from 'react';
import type { JsonObject } from '../../base/json.ts';
import { stepId } from '../../model/operation.ts';
import type { StepRequest } from '../../model/resources.ts';
import { Button, Field } from '../kit/controls.tsx';
import { jsonFromField } from '../kit/parse-json.ts';
import { ErrorNotice } from '../kit/status.tsx';
import { useSession } from '../session/session.ts';

/** A step as it is being typed. */
export type StepDraft = { id: string; args: string };

export const stepDraftOf = (step: StepRequest): StepDraft => ({
  id: stepId(step),
  args: Object.keys(step.args ?? {}).length > 0 ? JSON.stringify(step.args) : '',
});

export function stepsFromDrafts(drafts: readonly StepDraft[]): StepRequest[] {
  if (drafts.length === 0) throw new Error('Add at least one step.');
  return drafts.map(({ id, args }) => {
    const [owner = '', step = ''] = id.split('.');
    return { interface: owner, step, args: jsonFromField<JsonObject>(args.trim() || '{}', `The arguments of ${id}`) };
  });
}

interface StepsEditorProps {
  /** The node whose steps are on offer; by default, any node's are. */
  node?: string;
  phases: readonly string[];
  steps: StepDraft[];
  onChange: (steps: StepDraft[]) => void;
}

export function StepsEditor({ node, phases, steps, onChange }: StepsEditorProps): ReactNode {
  const { client } = useSession();
  const catalogue = useQuery({ queryKey: ['steps', node], queryFn: () => client.nodes.steps(node) });
  const offered = (catalogue.data ?? []).filter(({ priorities }) => phases.some((phase) => phase in priorities));
  return (
    <>
      {steps.length > 0 && (
        <ol className="plan lines">
          {steps.map((step, index) => {
            const offer = offered.find((each) => stepId(each) === step.id);
            const args = Object.entries(offer?.args ?? {});
            const hint = args.map(([name, { description, required }]) => (
              <span key={name} className="prose">
                <code>{name}</code>
                {required && ' (required)'}: {description}
              </span>
            ));
            const earlier = (): void => onChange(steps.toSpliced(index, 1).toSpliced(index - 1, 0, step));
            return (
              <li key={index} className="stack tight">
                <div className="row">
                  <div className="grow">
                    <code>{step.id}</code>
                    <p className="soft small">{offer?.summary}</p>
                  </div>
                  {index > 0 && (
                    <Button look="quiet" icon={ArrowUp} label={`Run ${step.id} earlier`} onClick={earlier} />
                  )}
                  <Button
                    look="quiet"
                    icon={X}
                    label={`Remove ${step.id}`}
                    onClick={() => onChange(steps.toSpliced(index, 1))}
                  />
                </div>
                {(!offer || args.length > 0) && (
                  <Field
                    label="Arguments, as JSON"
                    lines={1}
                    value={step.args}
                    placeholder={args[0] ? `{"${args[0][0]}": …}` : '{}'}
                    hint={hint.length > 0 && hint}
                    onChange={(text) => onChange(steps.with(index, { ...step, args: text }))}
                  />
                )}
              </li>
            );
          })}
        </ol>
      )}
      <Field
        label="Add a step"
        value=""
        options={[['', 'Choose…'], ...offered.map(stepId)]}
        onChange={(id) => id && onChange([...steps, { id, args: '' }])}
      />
      <ErrorNotice error={catalogue.error} />
    </>
  );
}
