// A guide from an empty fleet to its first deployed machine.
import { Link } from '@tanstack/react-router';
import { ArrowRight, FileSpreadsheet, Server, X } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import type { ActionVerb, FleetNode } from '../../client/index.ts';
import { type ProvisionState, tenantStates } from '../../model/states.ts';
import { ActionButton } from '../actions/buttons.tsx';
import { mayAct } from '../actions/verbs.ts';
import { Button } from '../kit/controls.tsx';
import { Card, EmptyCard, Page } from '../kit/layout.tsx';
import { ToneIcon } from '../kit/status.tsx';
import { type PageSession, useSession } from '../session/session.ts';

export const mayAdd = ({ may }: PageSession): boolean => may('baremetal:node:create:self_owned_node');

const stages: { title: string; about: string; verbs: ActionVerb[]; from?: ProvisionState }[] = [
  { title: 'Add machines', about: 'All it takes is each BMC’s address and account.', verbs: [] },
  {
    title: 'Verify',
    about: 'Wrought signs in to each BMC. Nothing on the machine changes.',
    verbs: ['manage'],
    from: 'enroll',
  },
  {
    title: 'Make available',
    about: 'This erases the disks. Inspect first to see what they are.',
    verbs: ['inspect', 'provide'],
    from: 'manageable',
  },
  {
    title: 'Deploy',
    about: 'Write an image to a first machine, with your SSH key.',
    verbs: ['deploy'],
    from: 'available',
  },
];

/** The guide deploys one machine. If none is free, the plan says why it leaves the first one out. */
const oneToDeploy = (nodes: FleetNode[]): FleetNode[] =>
  [nodes.find(({ instance_uuid, lessee }) => !instance_uuid && !lessee) ?? nodes[0] ?? []].flat();

function Stages({ all, shown }: Record<'all' | 'shown', readonly FleetNode[]>): ReactNode {
  const waitingIn = (state?: ProvisionState): FleetNode[] => shown.filter((node) => node.provision_state === state);
  const reached =
    all.length === 0
      ? 0
      : all.some(({ provision_state }) => provision_state === 'available')
        ? 3
        : all.some(({ provision_state }) => !['enroll', 'verifying'].includes(provision_state))
          ? 2
          : 1;
  return (
    <ol className="stages">
      {stages.map(({ title, about, verbs, from }, index) => (
        <li key={title} aria-current={index === reached ? 'step' : undefined}>
          <strong className="inline">
            {index < reached ? <ToneIcon tone="good" /> : <span className="ordinal">{index + 1}</span>}
            {title}
            {index < reached && <span className="unseen">, done</span>}
          </strong>
          <p className="soft small">{about}</p>
          <div className="row">
            {verbs.map((verb) => (
              <ActionButton
                key={verb}
                verb={verb}
                nodes={verb === 'deploy' ? oneToDeploy(waitingIn(from)) : waitingIn(from)}
                inBulk
                advised
                primary={index === reached && verb !== 'inspect'}
              />
            ))}
          </div>
        </li>
      ))}
    </ol>
  );
}

const guideKey = 'wrought.guide';

/** Shown until a machine is deployed or the user hides it. Its buttons act only on `shown`. */
export function Guide({ all, shown }: Record<'all' | 'shown', readonly FleetNode[]>): ReactNode {
  const session = useSession();
  const [hidden, setHidden] = useState(() => localStorage.getItem(guideKey) !== null);
  const pointless = all.some((node) => tenantStates.includes(node.provision_state));
  if (hidden || pointless || !all.some((node) => mayAct(session, 'deploy', node))) return null;
  function hide(): void {
    localStorage.setItem(guideKey, 'hidden');
    setHidden(true);
  }
  return (
    <Card title="Getting started" aside={<Button look="quiet" icon={X} label="Hide the guide" onClick={hide} />} flush>
      <Stages all={all} shown={shown} />
    </Card>
  );
}

export function Welcome(): ReactNode {
  if (!mayAdd(useSession()))
    return (
      <Page title="Fleet">
        <EmptyCard icon={Server} title="No nodes yet">
          Those that an administrator adds, or gives to your project, appear here.
        </EmptyCard>
      </Page>
    );
  return (
    <div className="welcome">
      <Page
        title="Welcome to Wrought"
        about="It takes a server from racked and cabled to running your image. Start with the machines that you have."
      >
        <div className="ways">
          <Link to="/add" className="card way">
            <Server />
            <h2 className="inline">
              Add a machine <ArrowRight />
            </h2>
            <p className="soft">Type its BMC’s address and account, and test them on the spot.</p>
          </Link>
          <Link to="/add" search={{ from: 'sheet' }} className="card way">
            <FileSpreadsheet />
            <h2 className="inline">
              Import a sheet <ArrowRight />
            </h2>
            <p className="soft">Drop in the spreadsheet of a whole rack. Every row is checked before any is added.</p>
          </Link>
        </div>
        <Card flush>
          <Stages all={[]} shown={[]} />
        </Card>
        <p className="soft">
          No hardware at hand? <code>wrought demo</code> starts a service with practice machines.
        </p>
      </Page>
    </div>
  );
}
