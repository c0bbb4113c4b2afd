import { type ReactNode, useState } from 'react';
import { createClient } from '../../client/index.ts';
import type { KeystoneForm, KeystoneOutcome } from '../../model/sign-in.ts';
import { Button, Field, submitting } from '../kit/controls.tsx';
import { serviceUrl } from './place.ts';

interface KeystoneFormProps {
  /** Runs an attempt, and shows its error. */
  attempt: (work: () => Promise<void>) => void;
  busy: boolean;
  onToken: (token: string) => Promise<void>;
}

const askKeystone = (body: KeystoneForm): Promise<KeystoneOutcome> =>
  createClient({ url: serviceUrl, headers: { 'x-requested-with': 'fetch' } }).request(
    'POST',
    '/wrought/v1/sign-in/keystone',
    { body },
  );

/** Only the token is kept, never the password. A user with several projects is asked for one. */
export function KeystoneSignIn({ attempt, busy, onToken }: KeystoneFormProps): ReactNode {
  const [form, setForm] = useState<KeystoneForm>({ username: '', password: '', domain: 'Default' });
  const [scopes, setScopes] = useState<[id: string, name: string][]>([]);
  const bound = (key: 'username' | 'password' | 'domain') => ({
    value: form[key],
    required: true,
    onChange(text: string) {
      setForm({ ...form, [key]: text, scope: undefined });
      setScopes([]);
    },
  });

  async function send(): Promise<void> {
    const outcome = await askKeystone({ ...form, username: form.username.trim(), domain: form.domain.trim() });
    if ('token' in outcome) return onToken(outcome.token);
    setScopes(outcome.scopes.map(({ id, name }) => [id, name]));
    setForm({ ...form, scope: outcome.scopes[0]?.id });
  }

  return (
    <form className="stack" onSubmit={submitting(() => attempt(send))}>
      <Field label="User name" autoComplete="username" {...bound('username')} />
      <Field label="Password" type="password" autoComplete="current-password" {...bound('password')} />
      <Field label="Domain" {...bound('domain')} />
      {scopes.length > 0 && (
        <Field
          label="Work in"
          options={scopes}
          value={form.scope ?? ''}
          onChange={(scope) => setForm({ ...form, scope })}
        />
      )}
      <Button type="submit" look="primary" busy={busy}>
        Sign in
      </Button>
    </form>
  );
}
