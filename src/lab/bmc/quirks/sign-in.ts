// The service root, and signing in.
import { sleep } from '../../../base/clock.ts';
import { problem } from '../exchange.ts';
import { notSignedIn } from '../sessions.ts';
import { paths } from '../state.ts';
import { type Quirk, refusing } from './quirk.ts';

const changeDemand = {
  MessageId: 'Base.1.19.PasswordChangeRequired',
  Message: 'The password provided for this account must be changed before access is granted.',
  MessageArgs: [`${paths.root}/AccountService/Accounts/admin`],
};

export const signInQuirks = {
  'slow-to-answer': (pass) => {
    let awake: Promise<void> | undefined;
    return async (request) => {
      await (awake ??= sleep(20_000));
      return pass(request);
    };
  },
  'root-without-slash': (pass) =>
    refusing(pass, ({ path, endsInSlash }) => path === paths.root && endsInSlash && notSignedIn),
  'basic-only': (pass) => refusing(pass, ({ path }) => path.startsWith(paths.sessionService) && notSignedIn),
  'relative-locations': (pass) => async (request) => {
    const reply = await pass(request);
    const Location = reply.headers?.Location?.replace(`${paths.root}/`, '');
    // The body is left out, because it has the absolute path.
    return Location ? { status: reply.status, headers: { ...reply.headers, Location } } : reply;
  },
  'password-change-required': (pass) => async (request) => {
    const signsOut = request.method === 'DELETE' && request.path.startsWith(paths.sessions);
    if (request.path === paths.root || signsOut) return pass(request);
    if (request.path !== paths.sessions)
      return problem(403, 'InsufficientPrivilege', 'The account lacks the privilege.');
    const reply = await pass(request);
    return reply.status === 201
      ? { ...reply, body: { ...reply.body, '@Message.ExtendedInfo': [changeDemand] } }
      : reply;
  },
} satisfies Record<string, Quirk>;
