import { Link, useParams } from '@tanstack/react-router';
import { Lock, LockOpen, Pencil, PlugZap, SearchX, Shield } from 'lucide-react';
import { lazy, type ReactNode, Suspense, useState } from 'react';
import { nodeLabel } from '../../model/node.ts';
import type { PolicyName } from '../../model/policy.ts';
import { ActionButtons } from '../actions/buttons.tsx';
import { EmptyCard, Loading, Page } from '../kit/layout.tsx';
import { Badge, bringIntoView } from '../kit/status.tsx';
import { useUrlState } from '../kit/url-state.ts';
import { useFleet } from '../live/live.ts';
import { PowerSign, StateBadge } from '../live/node-signs.tsx';
import { useSession } from '../session/session.ts';
import { Activity } from './activity.tsx';
import { AgentLogs } from './agent-logs.tsx';
import { Configuration } from './configuration.tsx';
import { Declared, useHost } from './declared.tsx';
import { EditDialog, LockDialog, ProbeDialog } from './dialogs.tsx';
import { Erasures } from './erasures.tsx';
import { HardwareTab } from './hardware.tsx';
import { Overview } from './overview.tsx';
import type { NodeProps } from './queries.ts';

const Console = lazy(async () => ({ default: (await import('./console.tsx')).Console }));

const tabs: [id: string, words: string, view: (props: NodeProps) => ReactNode, needs: PolicyName][] = [
  ['', 'Overview', Overview, 'baremetal:node:get'],
  ['activity', 'Activity', Activity, 'baremetal:node:history:get'],
  ['hardware', 'Hardware', HardwareTab, 'baremetal:node:inventory:get'],
  ['configuration', 'BIOS, RAID, firmware', Configuration, 'baremetal:node:bios:get'],
  ['erasures', 'Erase records', Erasures, 'baremetal:node:history:get'],
  ['logs', 'Agent logs', AgentLogs, 'baremetal:node:history:get'],
  ['console', 'Console', Console, 'baremetal:node:set_console_state'],
  ['declared', 'Declared host', Declared, 'baremetal:node:get'],
];

function OneNode({ node, named }: NodeProps & { named: string }): ReactNode {
  const { may } = useSession();
  const [{ tab }] = useUrlState<'tab'>();
  const [Open, setOpen] = useState<typeof EditDialog>();
  const host = useHost(node).data;
  const offered = tabs.filter(([id, , , needs]) => may(needs, node) && (id !== 'declared' || host));
  const [current, , View = Overview] = offered.find(([id]) => id === tab) ?? [''];
  const dialogs = [
    ['Edit', Pencil, EditDialog, 'baremetal:node:update:driver_info'],
    ['Test the BMC', PlugZap, ProbeDialog, 'baremetal:node:update:driver_info'],
    [
      node.power_lock ? 'Unlock power' : 'Lock power',
      node.power_lock ? LockOpen : Lock,
      LockDialog,
      'baremetal:node:set_maintenance',
    ],
  ] as const;
  const more = dialogs
    .filter(([, , , needs]) => may(needs, node))
    .map(([words, Icon, dialog]) => (
      <button key={words} type="button" onClick={() => setOpen(() => dialog)}>
        <Icon className="soft" />
        {words}
      </button>
    ));
  const badges = (
    <>
      <StateBadge node={node} />
      {node.protected && (
        <Badge tone="ready" icon={Shield}>
          Protected
        </Badge>
      )}
      {node.power_state && <PowerSign node={node} />}
    </>
  );
  return (
    <Page
      title={nodeLabel(node)}
      back={['/', 'Fleet']}
      badges={badges}
      buttons={<ActionButtons nodes={[node]} more={more.length > 0 && more} />}
    >
      <nav className="tabs" aria-label="Views of this node">
        {offered.map(([id, words]) => (
          <Link
            key={id}
            to="/nodes/$node"
            params={{ node: named }}
            search={id ? { tab: id } : {}}
            activeOptions={{ exact: true }}
            aria-current={id === current ? 'page' : undefined}
            ref={id === current ? bringIntoView : undefined}
          >
            {words}
          </Link>
        ))}
      </nav>
      <Suspense fallback={<Loading />}>
        <View node={node} />
      </Suspense>
      {Open && <Open node={node} onClose={() => setOpen(undefined)} />}
    </Page>
  );
}

export function NodePage(): ReactNode {
  const { node: named = '' }: { node?: string } = useParams({ strict: false });
  const fleet = useFleet();
  if (!fleet) return <Loading />;
  const node = fleet.get(named) ?? [...fleet.values()].find(({ name }) => name === named);
  if (node) return <OneNode key={node.uuid} node={node} named={named} />;
  return (
    <Page title={named} back={['/', 'Fleet']}>
      <EmptyCard icon={SearchX} title="There is no such node">
        It may have been deleted or renamed, or belong to another project.
      </EmptyCard>
    </Page>
  );
}
