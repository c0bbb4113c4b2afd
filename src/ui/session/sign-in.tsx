import { useMutation } from '@tanstack/react-query';
import { LogIn } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import type { SignInOffer } from '../../model/sign-in.ts';
import { Button, Field, Segments, submitting } from '../kit/controls.tsx';
import logo from '../kit/logo.svg';
import { ErrorNotice } from '../kit/status.tsx';
import type { SignInCredentials } from './credentials.ts';
import { KeystoneSignIn } from './keystone-form.tsx';

export const Brand = (): ReactNode => (
  <span className="brand">
    <img src={new URL(logo, import.meta.url).href} alt="" width={26} height={26} />
    Wrought
  </span>
);

/** The frame of the screens that are shown before sign-in. */
export function SignInFrame({ title, children }: { title: string; children: ReactNode }): ReactNode {
  return (
    <main className="door">
      <div className="card stack">
        <Brand />
        <h1>{title}</h1>
        {children}
      </div>
    </main>
  );
}

interface SignInProps {
  offer: SignInOffer;
  /** Why the last session ended, or the provider refused. */
  problem: unknown;
  signIn: (credentials: SignInCredentials) => Promise<void>;
}

const ways = [
  { value: 'keystone', label: 'Keystone' },
  { value: 'password', label: 'Password' },
  { value: 'token', label: 'Token' },
] as const;

export function SignIn({ offer: { methods, oidc }, problem, signIn }: SignInProps): ReactNode {
  const takes = {
    keystone: methods.includes('keystone'),
    password: methods.includes('http_basic'),
    token: methods.includes('token') || methods.includes('keystone') || (methods.includes('oidc') && !oidc),
  };
  const offered = ways.filter(({ value }) => takes[value]);
  const [way, setWay] = useState(offered[0]?.value);
  const [username, setUsername] = useState('');
  const [secret, setSecret] = useState('');
  const trying = useMutation({ mutationFn: (attempt: () => Promise<void>) => attempt() });

  async function withForm(): Promise<void> {
    if (way === 'password') return signIn({ username: username.trim(), password: secret });
    if (/[^!-~]/.test(secret.trim())) throw new Error('That is not a token: it has spaces or unusual characters.');
    return signIn({ token: secret.trim() });
  }
  const tokenHint = methods.includes('token') ? (
    <>
      An operator makes one with <code>wrought token create</code>.
    </>
  ) : takes.keystone ? (
    <>
      Get one with <code>openstack token issue</code>.
    </>
  ) : (
    'An access token from your OpenID Connect provider.'
  );
  return (
    <SignInFrame title="Sign in">
      <ErrorNotice error={trying.isIdle ? problem : trying.error} />
      {oidc && (
        <Button
          look="primary"
          icon={LogIn}
          onClick={() => trying.mutate(async () => (await import('./oidc.ts')).leaveForProvider(oidc))}
        >
          Continue with {new URL(oidc.issuer).hostname}
        </Button>
      )}
      {way && offered.length > 1 && (
        <Segments
          label="Sign in with"
          options={offered}
          value={way}
          onChange={(chosen) => {
            setWay(chosen);
            setSecret('');
          }}
        />
      )}
      {way === 'keystone' && (
        <KeystoneSignIn attempt={trying.mutate} busy={trying.isPending} onToken={(token) => signIn({ token })} />
      )}
      {way && way !== 'keystone' && (
        <form className="stack" onSubmit={submitting(() => trying.mutate(withForm))}>
          {way === 'password' && (
            <Field label="User name" value={username} onChange={setUsername} autoComplete="username" required />
          )}
          <Field
            label={way === 'password' ? 'Password' : 'Token'}
            type="password"
            value={secret}
            onChange={setSecret}
            autoComplete={way === 'password' ? 'current-password' : 'off'}
            hint={way === 'token' && tokenHint}
            required
          />
          <Button type="submit" look={oidc ? undefined : 'primary'} busy={trying.isPending}>
            Sign in
          </Button>
        </form>
      )}
    </SignInFrame>
  );
}
