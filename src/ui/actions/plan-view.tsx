import { Eraser, TriangleAlert } from 'lucide-react';
import type { ReactNode } from 'react';
import { clip } from '../../base/text.ts';
import type { ActionVerb, NodePlan } from '../../client/index.ts';
import { coreInterface } from '../../model/operation.ts';
import { diskInWords } from '../../model/plan.ts';
import { FindingList } from '../kit/findings.tsx';
import { capitalised, wordsOf } from '../kit/format.ts';
import { Facts, useFirst } from '../kit/layout.tsx';
import { Badge } from '../kit/status.tsx';
import { surelyErases } from './confirmation.tsx';
import { wordsFor } from './verbs.ts';

const checkNames = { bmc: 'BMC', image: 'Image', disk: 'Disk' };

export const failsCheck = ({ checks }: NodePlan): boolean => checks.some(({ ok }) => !ok);

/** What the reader must not miss comes first. */
const weightOf = (plan: NodePlan): number =>
  [plan.destroys_tenant_data, failsCheck(plan), plan.outcome === 'change', plan.outcome !== 'unchanged', true].indexOf(
    true,
  );

function Verdict({ plan }: { plan: NodePlan }): ReactNode {
  if (plan.outcome === 'unchanged') return <Badge tone="idle">Nothing to do</Badge>;
  if (plan.outcome !== 'change') return <Badge tone="warn">Left out</Badge>;
  if (!plan.destroys_tenant_data && plan.erases.length === 0) return null;
  return (
    <Badge tone="bad" icon={plan.data_stays ? TriangleAlert : Eraser}>
      {plan.destroys_tenant_data ? 'Has a tenant’s data' : surelyErases(plan) ? 'Is erased' : 'May be erased'}
    </Badge>
  );
}

function stepWords({ id, args, child }: NodePlan['steps'][number]): string {
  const given = Object.keys(args).length > 0 && !id.startsWith(`${coreInterface}.`) && clip(JSON.stringify(args), 300);
  const details = [given, child && `on ${child}`].filter(Boolean).join(', ');
  return wordsOf(id) + (details && ` (${details})`);
}

/** Shortens a key but keeps its end, which tells two keys apart. */
const keyWords = (key: string): string => key.replace(/ (\S{8})\S{8,}(\S{12})/, ' $1…$2');

function Keys({ of }: { of: NodePlan['ssh_keys'] }): ReactNode {
  if (!of?.length) return of ? 'None' : 'Those in its config drive, which cannot be listed';
  return of.map((key, index) => (
    <code key={index} className="prose" title={key}>
      {keyWords(key)}
    </code>
  ));
}

function OnePlan({ verb, plan }: { verb: ActionVerb; plan: NodePlan }): ReactNode {
  const { erases, writes, checks, image, verbs } = plan;
  const steps = plan.steps.map((step, at) => {
    const begins = step.only_if !== plan.steps[at - 1]?.only_if;
    const lead = begins ? `\n${step.only_if ? `Only if ${step.only_if}` : 'Then'}: ` : at > 0 ? ' › ' : '';
    return lead + stepWords(step);
  });
  const erased = erases.map(({ step, what, disks, others }) => (
    <div key={step}>
      {capitalised(what)}
      {disks.map((disk) => (
        <p key={disk.name} className="soft">
          {diskInWords(disk)}
        </p>
      ))}
      {others && <p className="soft">{disks.length > 0 ? `And ${others}` : capitalised(others)}</p>}
    </div>
  ));
  const found = checks.map(
    ({ name, ok, message }) => ({ tone: ok ? 'good' : 'bad', subject: checkNames[name], message }) as const,
  );
  return (
    <li className="stack tight">
      <div className="row">
        <strong>{plan.name ?? plan.node_uuid}</strong>
        <span className="soft small grow">{plan.provision_state}</span>
        <Verdict plan={plan} />
      </div>
      {plan.message && <p className="soft small">{plan.message}</p>}
      {plan.notes.map((note) => (
        <p key={note} className="toned warn small">
          {note}
        </p>
      ))}
      {plan.outcome === 'change' && (
        <Facts
          of={[
            ['Does', verbs.some((each) => each !== verb) && verbs.map((each) => wordsFor(each, [plan])).join(' › ')],
            ['Tenant', plan.destroys_tenant_data && plan.tenant],
            ['Data', plan.data_loss],
            ['Erases', erased.length > 0 && erased],
            ['Writes to', writes && (writes.disk ? diskInWords(writes.disk) : capitalised(writes.note))],
            [
              'Image',
              image && (
                <span key="image" className="prose">
                  {image.source}
                </span>
              ),
            ],
            [
              'Checksum',
              image?.checksum && (
                <code key="checksum" className="prose">
                  {image.checksum}
                </code>
              ),
            ],
            ['SSH keys', image && <Keys key="keys" of={plan.ssh_keys} />],
            [
              'Steps',
              steps.length > 0 &&
                steps
                  .join('')
                  .trim()
                  .split('\n')
                  .map((line, at) => <p key={at}>{line}</p>),
            ],
            ['Checks', found.length > 0 && <FindingList of={found} />],
          ]}
        />
      )}
    </li>
  );
}

export function PlanView({ verb, plans }: { verb: ActionVerb; plans: readonly NodePlan[] }): ReactNode {
  const [shown, foot] = useFirst(
    plans.toSorted((a, b) => weightOf(a) - weightOf(b)),
    50,
  );
  return (
    <div className="plan plan-frame" role="group" aria-label="Plan" tabIndex={0}>
      <ul className="lines">
        {shown.map((plan) => (
          <OnePlan key={plan.node_uuid ?? plan.name} verb={verb} plan={plan} />
        ))}
      </ul>
      {foot}
    </div>
  );
}
