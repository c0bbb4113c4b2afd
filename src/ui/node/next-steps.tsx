// The service's advice, each piece with a button that does what its command would do.
import { Link } from '@tanstack/react-router';
import { BadgeCheck, Pencil, PlugZap } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import type { Advice } from '../../model/explanation.ts';
import type { PolicyName } from '../../model/policy.ts';
import { isWorking } from '../../model/states.ts';
import { ActionButton } from '../actions/buttons.tsx';
import { Button } from '../kit/controls.tsx';
import { useSession } from '../session/session.ts';
import { EditDialog, ProbeDialog } from './dialogs.tsx';
import { VouchDialog } from './disks.tsx';
import type { NodeProps } from './queries.ts';

const tabs: [command: RegExp, tab: string, words: string, needs: PolicyName][] = [
  [/^wrought logs .* --agent/, 'logs', 'Agent logs', 'baremetal:node:history:get'],
  [/^wrought logs /, 'activity', 'Activity', 'baremetal:node:history:get'],
  [/^wrought console /, 'console', 'Console', 'baremetal:node:set_console_state'],
  [/^wrought (describe|disks) /, 'hardware', 'Hardware', 'baremetal:node:inventory:get'],
];

export function NextSteps({ node, advice }: NodeProps & { advice: readonly Advice[] }): ReactNode {
  const { may } = useSession();
  const [Open, setOpen] = useState<typeof EditDialog>();
  function buttonFor({ verb, command }: Advice): ReactNode {
    const named = command?.split(' ')[1];
    const action = verb ?? (named === 'deploy' || named === 'rescue' ? named : null);
    if (action) return <ActionButton verb={action} nodes={[node]} advised />;
    const [, tab, words, needs] = tabs.find(([pattern]) => pattern.test(command ?? '')) ?? [];
    const mayEdit = may('baremetal:node:update:driver_info', node);
    return (
      <>
        {needs && may(needs, node) && (
          <Link className="button" to="/nodes/$node" params={{ node: node.uuid }} search={{ tab }}>
            {words}
          </Link>
        )}
        {mayEdit && (named === 'probe' || named === 'describe' || named === 'vouch') && (
          <Button icon={Pencil} onClick={() => setOpen(() => EditDialog)}>
            Edit
          </Button>
        )}
        {mayEdit && named === 'vouch' && (
          <Button icon={BadgeCheck} onClick={() => setOpen(() => VouchDialog)}>
            Answer
          </Button>
        )}
        {mayEdit && named === 'probe' && (
          <Button icon={PlugZap} onClick={() => setOpen(() => ProbeDialog)}>
            Test the BMC
          </Button>
        )}
      </>
    );
  }
  // Leave out `watch` and `abort`: this page already follows the work, and its header has the abort button.
  const shown = advice.filter(
    ({ command, verb }) => !command?.startsWith('wrought watch ') && !(isWorking(node) && verb === 'abort'),
  );
  return (
    <>
      {shown.length > 0 && (
        <ul className="lines" aria-label="What to do next">
          {shown.map((each, index) => (
            <li key={index} className="row">
              <div className="advice">
                <p>{each.text}</p>
                {each.command && <code className="soft">{each.command}</code>}
              </div>
              {buttonFor(each)}
            </li>
          ))}
        </ul>
      )}
      {Open && <Open node={node} onClose={() => setOpen(undefined)} />}
    </>
  );
}
