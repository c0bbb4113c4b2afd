import { Link, Outlet, useLocation } from '@tanstack/react-router';
import {
  BookOpen,
  Disc3,
  ListChecks,
  LogOut,
  type LucideIcon,
  Network,
  Radio,
  ScanSearch,
  Server,
  Ticket,
  WifiOff,
} from 'lucide-react';
import { type ReactNode, useEffect, useRef } from 'react';
import type { PolicyName } from '../../model/policy.ts';
import { ActionHost } from '../actions/action-host.tsx';
import { Button } from '../kit/controls.tsx';
import { Notice } from '../kit/status.tsx';
import { useConnectionLost } from '../live/live.ts';
import { keepCredentials } from '../session/credentials.ts';
import { useSession } from '../session/session.ts';
import { Brand } from '../session/sign-in.tsx';
import { ThemeChoice } from './theme.tsx';

const places: [to: string, words: string, icon: LucideIcon, needs: PolicyName][] = [
  ['/', 'Fleet', Server, 'baremetal:node:list'],
  ['/actions', 'Actions', ListChecks, 'baremetal:node:list'],
  ['/allocations', 'Allocations', Ticket, 'baremetal:allocation:list'],
  ['/runbooks', 'Runbooks', BookOpen, 'baremetal:runbook:list'],
  ['/rules', 'Inspection rules', ScanSearch, 'baremetal:inspection_rule:get'],
  ['/images', 'Images', Disc3, 'baremetal:conductor:get'],
  ['/conductors', 'Conductors', Network, 'baremetal:conductor:get'],
];

function signOut(): void {
  keepCredentials(null);
  location.reload();
}

function Account(): ReactNode {
  const { user, project, roles } = useSession().identity;
  return (
    <div className="inline">
      <div className="account-name grow">
        <p className="clip">{user ?? 'Signed in'}</p>
        <p className="clip soft small">
          {roles.join(', ')} {project === null ? 'of the system' : `in ${project}`}
        </p>
      </div>
      <Button look="quiet" icon={LogOut} label="Sign out" onClick={signOut} />
    </div>
  );
}

export function Shell(): ReactNode {
  const { may, identity, signedIn } = useSession();
  const lost = useConnectionLost();
  const pathname = useLocation({ select: (location) => location.pathname });
  const section = /^\/(nodes|add)\b/.test(pathname) ? '/' : `/${pathname.split('/')[1]}`;
  const main = useRef<HTMLElement>(null);
  const shown = useRef(pathname);
  useEffect(() => {
    if (shown.current !== pathname) main.current?.focus({ preventScroll: true });
    shown.current = pathname;
  }, [pathname]);

  return (
    <div className="shell">
      <header className="side">
        <button type="button" className="button skip" onClick={() => main.current?.focus()}>
          Skip to the content
        </button>
        <Brand />
        <nav aria-label="Sections">
          {places
            .filter(([, , , needs]) => may(needs))
            .map(([to, words, Icon]) => (
              <Link key={to} to={to} activeOptions={{ exact: true }} aria-current={to === section ? 'page' : undefined}>
                <Icon />
                {words}
              </Link>
            ))}
        </nav>
        <footer>
          <p className="connection inline small soft">
            {lost ? <WifiOff className="toned warn" /> : <Radio className="toned good" />}
            {lost ? 'Reconnecting' : 'Live'} · {identity.version}
          </p>
          <ThemeChoice />
          {signedIn && <Account />}
        </footer>
      </header>
      <div>
        {lost && (
          <aside className="offline" aria-label="Connection">
            <Notice tone="warn" icon={WifiOff}>
              <strong>The connection to the service is lost.</strong> This page may be out of date, and will catch up by
              itself.
            </Notice>
          </aside>
        )}
        <main ref={main} tabIndex={-1}>
          <ActionHost>
            <Outlet />
          </ActionHost>
        </main>
      </div>
    </div>
  );
}
