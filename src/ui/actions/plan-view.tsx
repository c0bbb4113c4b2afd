import { Eraser } from 'lucide-react';
import type { ReactNode } from 'react';
import { formatBytes } from '../../base/text.ts';
import type { NodePlan } from '../../client/index.ts';
import { coreInterface } from '../../model/operation.ts';
import type { PlanDisk } from '../../model/plan.ts';
import { Findings } from '../kit/findings.tsx';
import { capitalised, wordsOf } from '../kit/format.ts';
import { Facts, useFirst } from '../kit/layout.tsx';
import { Badge } from '../kit/status.tsx';

const checkNames = { bmc: 'BMC', image: 'Image', disk: 'Disk' };

const diskWords = ({ name, size, model, serial }: PlanDisk): string =>
  `${name} (${[formatBytes(size), model, serial && `serial ${serial}`].filter(Boolean).join(', ')})`;

export const failsCheck = ({ checks }: NodePlan): boolean => checks.some(({ ok }) => !ok);

/** What the reader must not miss comes first. */
const weightOf = (plan: NodePlan): number =>
  [plan.destroys_tenant_data, failsCheck(plan), plan.outcome === 'change', plan.outcome === 'refused', true].indexOf(
    true,
  );

function Verdict({ plan }: { plan: NodePlan }): ReactNode {
  if (plan.outcome === 'refused') return <Badge tone="warn">Left out</Badge>;
  if (plan.outcome === 'unchanged') return <Badge tone="idle">Nothing to do</Badge>;
  if (!plan.destroys_tenant_data) return null;
  return (
    <Badge tone="bad" icon={Eraser}>
      {plan.erases.length > 0 || plan.writes ? 'Tenant’s data is destroyed' : 'Its tenant loses it'}
    </Badge>
  );
}

function OnePlan({ plan }: { plan: NodePlan }): ReactNode {
  const { erases, writes, checks } = plan;
  const steps = plan.steps.filter(({ id }) => !id.startsWith(`${coreInterface}.`)).map(({ id }) => wordsOf(id));
  const erased = erases.map(({ step, what, disks }) => (
    <div key={step}>
      {capitalised(what)}
      {disks.map((disk) => (
        <p key={disk.name} className="soft">
          {diskWords(disk)}
        </p>
      ))}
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
      {plan.outcome === 'change' && erased.length + steps.length + checks.length > 0 && (
        <Facts
          of={[
            ['Tenant', plan.destroys_tenant_data && plan.tenant],
            ['Erases', erased.length > 0 && erased],
            ['Writes to', writes && (writes.disk ? diskWords(writes.disk) : capitalised(writes.note))],
            ['Steps', steps.join(' › ')],
            ['Checks', found.length > 0 && <Findings of={found} />],
          ]}
        />
      )}
    </li>
  );
}

export function PlanView({ plans }: { plans: readonly NodePlan[] }): ReactNode {
  const [shown, foot] = useFirst(
    plans.toSorted((a, b) => weightOf(a) - weightOf(b)),
    50,
  );
  return (
    <div className="plan plan-frame" role="group" aria-label="Plan" tabIndex={0}>
      <ul className="lines">
        {shown.map((plan) => (
          <OnePlan key={plan.node_uuid ?? plan.name} plan={plan} />
        ))}
      </ul>
      {foot}
    </div>
  );
}
