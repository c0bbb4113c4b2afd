// ETags, compression, sessions, and answers that fail for a while.
import { omit } from '../../../base/json.ts';
import { type BmcReply, hangUp, problem } from '../exchange.ts';
import { notSignedIn } from '../sessions.ts';
import { paths } from '../state.ts';
import { countdown, type Quirk, refusing, showing } from './quirk.ts';

const mismatch = problem(412, 'PreconditionFailed', 'The ETag does not match.');

function retagged(reply: BmcReply, change: (etag: string) => string): BmcReply {
  if (!reply.headers?.ETag) return reply;
  const ETag = change(reply.headers.ETag);
  return { ...reply, headers: { ...reply.headers, ETag }, body: { ...reply.body, '@odata.etag': ETag } };
}

/** Yields `failure` for one read in four. */
function everyFourthRead(failure: BmcReply): Quirk {
  return (pass) => {
    let reads = 0;
    return refusing(pass, ({ method }) => method === 'GET' && ++reads % 4 === 1 && failure);
  };
}

const otherSessions = `${paths.root}/Logins`;
const usesPerToken = 8;

export const transportQuirks = {
  'drops-connections': everyFourthRead(hangUp),
  'passing-500s': everyFourthRead(problem(500, 'InternalError', 'The request failed.')),

  'refuses-identity-encoding': (pass) =>
    refusing(
      pass,
      ({ headers }) => headers['accept-encoding'] === 'identity' && problem(406, 'GeneralError', 'Not acceptable.'),
    ),
  compresses: (pass) => async (request) => {
    const reply = await pass(request);
    if (request.headers['accept-encoding'] === 'identity' || !reply.body) return reply;
    const weakened = retagged(reply, (etag) => `W/${etag.replace(/^W\//, '')}`);
    return { ...weakened, headers: { ...weakened.headers, 'Content-Encoding': 'gzip' } };
  },

  'sessions-elsewhere': (pass) => {
    const shown = showing(pass, paths.root, (root) => ({
      ...root,
      Links: { Sessions: { '@odata.id': otherSessions } },
    }));
    return async (request) => {
      // Basic authentication would hide a client that guesses the path.
      if (request.headers.authorization) return notSignedIn;
      if (request.method === 'POST' && request.path === paths.sessions)
        return problem(404, 'ResourceMissingAtURI', 'Not here.');
      return shown(request.path === otherSessions ? { ...request, path: paths.sessions } : request);
    };
  },
  'tokens-expire': (pass) => {
    let [path, token, uses] = ['', '', 0];
    return async (request) => {
      if (request.headers['x-auth-token'] === token && ++uses === usesPerToken)
        await pass({ ...request, method: 'DELETE', path });
      const reply = await pass(request);
      const { Location, 'X-Auth-Token': issued } = reply.headers ?? {};
      if (Location && issued) [path, token, uses] = [Location, issued, 0];
      return reply;
    };
  },

  'busy-after-writes': (pass) => {
    const busy = countdown(1);
    const detail = { MessageId: 'IDRAC.2.8.SYS518', Message: 'The controller is not ready to take requests.' };
    return async (request) => {
      if (busy.holds())
        return { status: 400, body: { error: { code: 'Base.1.8.GeneralError', '@Message.ExtendedInfo': detail } } };
      const reply = await pass(request);
      if (request.method !== 'GET' && reply.status === 204) busy.start();
      return reply;
    };
  },

  'etag-required': (pass) =>
    refusing(
      pass,
      ({ method, headers }) =>
        method === 'PATCH' && !headers['if-match'] && problem(428, 'PreconditionRequired', 'If-Match is missing.'),
    ),
  'etag-weak': (pass) => async (request) => {
    if (request.method === 'PATCH' && !request.headers['if-match']?.startsWith('"')) return mismatch;
    return retagged(await pass(request), (etag) => `W/${etag}`);
  },
  'etag-refused': (pass) => refusing(pass, ({ headers }) => 'if-match' in headers && mismatch),
  'etag-empty': (pass) => async (request) => {
    if ('if-match' in request.headers) return problem(400, 'GeneralError', 'A header is empty.');
    const reply = retagged(await pass(request), () => '');
    return { ...reply, headers: omit(reply.headers ?? {}, ['ETag']) };
  },
  'etag-on-actions': (pass) => async (request) => {
    const [owner = '', action] = request.path.split('/Actions/');
    if (request.method !== 'POST' || !action) return pass(request);
    const { headers } = await pass({ ...request, method: 'GET', path: owner });
    return headers?.ETag === request.headers['if-match'] ? pass(request) : mismatch;
  },
  // The header has an ETag of the web server's, which is not the one to send.
  'etag-in-body': (pass) => async (request) => {
    if (request.method === 'PATCH' && (request.headers['if-match'] ?? '*') === '*') return mismatch;
    const reply = await pass(request);
    return reply.headers?.ETag ? { ...reply, headers: { ...reply.headers, ETag: '"static"' } } : reply;
  },
} satisfies Record<string, Quirk>;
