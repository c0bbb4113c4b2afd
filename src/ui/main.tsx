// Signs the user in, and then shows the fleet.
import './styles/index.css';
import { QueryClient, QueryClientProvider } from '@tanstack/react-query';
import { RouterProvider } from '@tanstack/react-router';
import type { ReactNode } from 'react';
import { createRoot } from 'react-dom/client';
import { ApiError } from '../client/index.ts';
import type { SignInOffer } from '../model/sign-in.ts';
import { ErrorNotice } from './kit/status.tsx';
import { followFleet, LiveContext } from './live/live.ts';
import { createPageRouter } from './routes.tsx';
import { keepCredentials, keptCredentials, type SignInCredentials } from './session/credentials.ts';
import { askHowToSignIn, openSession, SessionContext } from './session/session.ts';
import { SignIn, SignInFrame } from './session/sign-in.tsx';
import { applyTheme } from './shell/theme.tsx';

// The service may be reachable while the browser believes itself offline. The event stream decides when to ask again.
const queries = new QueryClient({
  defaultOptions: { queries: { retry: false, networkMode: 'always' }, mutations: { networkMode: 'always' } },
});
const root = createRoot(document.getElementById('page') ?? document.body);
const show = (content: ReactNode): void =>
  root.render(<QueryClientProvider client={queries}>{content}</QueryClientProvider>);

function askToSignIn(offer: SignInOffer, problem?: unknown): void {
  keepCredentials(null);
  show(<SignIn offer={offer} problem={problem} signIn={(credentials) => enter(offer, credentials)} />);
}

async function enter(offer: SignInOffer, credentials: SignInCredentials | null): Promise<void> {
  const ended = new AbortController();
  const session = await openSession(offer, credentials, () => ended.abort());
  ended.signal.onabort = () => {
    queries.clear();
    keepCredentials(null);
    // The service may have been restarted with other ways to sign in.
    void start(new Error('Your sign-in has expired or was revoked.'));
  };
  show(
    <SessionContext value={session}>
      <LiveContext value={followFleet(session.client, queries, ended.signal)}>
        <RouterProvider router={createPageRouter()} />
      </LiveContext>
    </SessionContext>,
  );
}

async function start(problem?: Error): Promise<void> {
  let offer: SignInOffer | undefined;
  try {
    offer = await askHowToSignIn();
    if (offer.methods.length === 0) return await enter(offer, null);
    const provider = /[?&]state=/.test(location.search) && offer.oidc;
    const returned = provider && (await (await import('./session/oidc.ts')).returnFromProvider(provider));
    const credentials = returned || keptCredentials();
    if (credentials) return await enter(offer, credentials);
    if (problem || !offer.methods.includes('local')) return askToSignIn(offer, problem);
    // The service's own user needs no form. Anyone else gets the form, without an error message.
    const offered = offer;
    return await enter(offer, null).catch((error: unknown) =>
      error instanceof ApiError && error.status === 401 ? askToSignIn(offered) : Promise.reject(error),
    );
  } catch (error) {
    const passing = error instanceof ApiError && (error.status === 0 || error.status >= 500);
    if (offer?.methods.length && !passing) return askToSignIn(offer, error);
    show(
      <SignInFrame title="The service is not answering">
        <ErrorNotice error={error} />
        <p className="soft">This page keeps trying.</p>
      </SignInFrame>,
    );
    setTimeout(() => void start(problem), 3000);
  }
}

// Make the icon's URL absolute, or the browser would resolve it again at every navigation.
const icon = document.querySelector<HTMLLinkElement>('link[rel=icon]');
icon?.setAttribute('href', icon.href);

applyTheme();
void start();
