import { requestIdOf } from '../../auth/request-id.ts';
import { packageVersion } from '../../base/package.ts';
import { invalid } from '../../model/errors.ts';
import type { Settings } from '../../model/settings/index.ts';
import { type Identity, type SignInOffer, signInMethods } from '../../model/sign-in.ts';
import { record, required, text } from '../kit/kinds.ts';
import { type Route, route } from '../kit/route.ts';

export function signInOffer(settings: Settings): SignInOffer {
  const methods = signInMethods(settings);
  const { 'oidc.issuer': issuer, 'oidc.client_id': client_id, 'oidc.audience': audience } = settings;
  const inBrowser = methods.includes('oidc') && issuer && client_id && audience;
  return { methods, oidc: inBrowser ? { issuer, client_id, audience, scope: settings['oidc.scope'] } : null };
}

export const signInRoutes: Route[] = [
  route({
    method: 'GET',
    path: '/wrought/v1/sign-in',
    summary: 'List the ways to sign in',
    policy: 'public',
    handle: ({ app }) => signInOffer(app.settings),
  }),
  route({
    method: 'POST',
    path: '/wrought/v1/sign-in/keystone',
    summary: "Get a token from Keystone for a user's password, or the scopes that the user must choose from",
    policy: 'public',
    bodyLimit: 16_384,
    body: record({
      username: required(text(255, 1)),
      password: required(text(4096, 1)),
      domain: text(),
      scope: text(64),
    }),
    handle({ app, body, request, reply }) {
      if (!app.keystone) throw invalid('This service does not use Keystone. GET /wrought/v1/sign-in lists its ways.');
      reply.header('cache-control', 'no-store');
      return app.keystone.signIn({ ...body, domain: body.domain || 'Default' }, requestIdOf(request), request.ip);
    },
  }),
  route({
    method: 'GET',
    path: '/wrought/v1/whoami',
    summary: "Show the caller's name, project and roles, and the service's version",
    policy: 'baremetal:node:list',
    handle: ({ caller: { user, project, roles, rights } }): Identity => ({
      user,
      project,
      roles,
      rights,
      version: packageVersion(),
    }),
  }),
];
