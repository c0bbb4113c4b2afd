// One sign-in to one BMC, shared by all callers.
//
// Guarantee: BMCs lock accounts, so a refused password is tried once in a call. Only at its very first refusal is it
// tried a second time, by basic authentication, since some BMCs refuse every session.

import { unlessAborted } from '../../base/abort.ts';
import { steadyNow } from '../../base/clock.ts';
import { isObject, type JsonObject } from '../../base/json.ts';
import { secretsIn } from '../../base/redact.ts';
import type { Place } from './connect.ts';
import { errorMessages, RedfishError } from './errors.ts';
import { refusals } from './quirks.ts';
import { lastSegment, linkAt, pathInLocation, textAt } from './resource.ts';
import type { RedfishAnswer, Request, Transport } from './transport.ts';

export interface RedfishEndpoint extends Place {
  /** The path of the service root, ending in `/redfish/v1/`. */
  rootPath: string;
  account?: { username: string; password: string };
  /** `auto` uses a session if the BMC offers one, and basic authentication otherwise. */
  auth: 'auto' | 'session' | 'basic';
}

export interface RedfishSession {
  root(signal: AbortSignal): Promise<JsonObject>;
  /** Throws a RedfishError for any status but success. */
  send(request: Request, signal: AbortSignal): Promise<RedfishAnswer>;
  /** Never throws. */
  logOut(signal: AbortSignal): Promise<void>;
}

interface SignIn {
  headers: Record<string, string>;
  /** The path of the BMC's session, if there is one. */
  location?: string;
  /** Set while basic authentication is used because no session could be opened. */
  standIn?: { until: number; because: RedfishError };
  /** The BMC's answer, if it gave the session only for changing the password. */
  restricted?: RedfishAnswer;
}

/** What is known of one account on one BMC. It outlives the session, so that a new probe doesn't begin anew. */
export interface SignInRecord {
  /** Missing until the BMC has answered a request for a session. */
  sessions?: 'work' | 'refused';
  /** Whose turn it is, while sessions are refused. */
  basicIsNext?: boolean;
}

const standInMs = 60_000;
/** Each request for a session may count towards a lock-out. */
const afterRefusalMs = 24 * 3_600_000;

export function createSession(endpoint: RedfishEndpoint, transport: Transport, record: SignInRecord): RedfishSession {
  const { origin, rootPath, account } = endpoint;
  const lifetime = new AbortController();
  const basicToken = account ? Buffer.from(`${account.username}:${account.password}`).toString('base64') : '';
  const basic: SignIn = { headers: account ? { Authorization: `Basic ${basicToken}` } : {} };
  let greeting: Promise<JsonObject> | undefined;
  let signingIn: Promise<SignIn> | undefined;

  function signInError(answer: RedfishAnswer): RedfishError {
    if (refusals.passwordChange(answer)) {
      const where = /\/redfish\/v1\/AccountService\/Accounts\/[\w.-]*\w/.exec(answer.text)?.[0];
      return new RedfishError(
        'password-change',
        `The BMC at ${origin} allows nothing until the password of "${account?.username}" is changed (PasswordChangeRequired). ` +
          `Change it in the BMC's web page, or PATCH a new "Password" to ${where ?? 'its account under /redfish/v1/AccountService'}.`,
      );
    }
    if (!account) return new RedfishError('sign-in', `The BMC at ${origin} asks for a user name and password.`, answer);
    const what = account.password === '' ? 'without a password' : 'with this password';
    const message = `The BMC at ${origin} refused the sign-in of "${account.username}" ${what} (HTTP ${answer.status}).`;
    return new RedfishError('sign-in', message, answer);
  }

  function refusal({ method, path, body, headers }: Request, answer: RedfishAnswer): RedfishError {
    // A BMC may quote what it was sent, and the address of a medium is a secret.
    const addresses = [body?.Image, body?.ImageURI, textAt(body, 'Boot', 'HttpBootUri')].filter(
      (each) => typeof each === 'string',
    );
    const secrets = [
      ...addresses,
      ...secretsIn(body),
      account?.password ?? '',
      basicToken,
      headers?.['X-Auth-Token'] ?? '',
    ];
    const reason = errorMessages(answer.json, secrets).replace(/\.$/, '');
    const message = `The BMC at ${origin} answered ${method} ${path} with HTTP ${answer.status}${reason && `: ${reason}`}.`;
    const problem = refusals.notReady(answer) ? 'not-ready' : answer.status === 403 ? 'privilege' : 'refused';
    return new RedfishError(problem, message, answer);
  }

  async function greet(): Promise<JsonObject> {
    const request: Request = { method: 'GET', path: rootPath };
    let answer = await transport.send(request, lifetime.signal);
    if ([400, 401, 403, 404].includes(answer.status)) {
      const withoutSlash = await transport.send({ ...request, path: rootPath.slice(0, -1) }, lifetime.signal);
      if (withoutSlash.status === 200) answer = withoutSlash;
    }
    // By the standard the service root needs no sign-in, but some BMCs require one.
    if (answer.status === 401 && account) answer = await transport.send({ ...request, ...basic }, lifetime.signal);
    const { status, json, text } = answer;
    if (status === 200 && isObject(json) && (json.RedfishVersion ?? json.Systems) !== undefined) return json;
    if (status === 401 || refusals.passwordChange(answer)) throw signInError(answer);
    if (status >= 500 || status === 429 || refusals.notNow(refusal(request, answer))) throw refusal(request, answer);
    const hint =
      status === 400 && /HTTPS|SSL/.test(text) ? ' This port speaks TLS: its address must begin with https://.' : '';
    throw new RedfishError(
      'not-redfish',
      `There is no Redfish service at ${origin}${rootPath} (HTTP ${status}).${hint}`,
    );
  }

  function root(signal: AbortSignal): Promise<JsonObject> {
    greeting ??= greet().catch((error: unknown) => {
      greeting = undefined;
      throw error;
    });
    return unlessAborted(greeting, signal);
  }

  async function signIn(): Promise<SignIn> {
    const serviceRoot = await root(lifetime.signal);
    if (!account || endpoint.auth === 'basic') return basic;
    const standIn = (ms: number, because: RedfishError): SignIn => ({
      ...basic,
      standIn: { until: steadyNow() + ms, because },
    });
    const instead = (status: number): SignIn => {
      record.basicIsNext = false;
      return standIn(afterRefusalMs, signInError({ status, text: '', json: undefined, headers: {} }));
    };
    if (record.basicIsNext) return instead(401);
    const path = linkAt(serviceRoot, 'Links', 'Sessions') ?? `${rootPath}SessionService/Sessions`;
    const request: Request = { method: 'POST', path, body: { UserName: account.username, Password: account.password } };
    const answer = await transport.send(request, lifetime.signal);
    const token = answer.headers['x-auth-token'];
    if (answer.status < 300 && typeof token === 'string' && token !== '') {
      record.sessions = 'work';
      const link = answer.headers.location ?? linkAt(answer.json) ?? textAt(answer.json, 'Id') ?? '';
      // BMCs disagree on what a relative path is relative to. A session is always a member of its collection.
      const isWhole = /^(\w+:\/\/[^/]*)?(\/.*)?\/redfish\//i.test(link);
      const own = isWhole ? pathInLocation(link) : link && `${path.replace(/\/$/, '')}/${lastSegment(link)}`;
      const restricted = refusals.passwordChange(answer) ? answer : undefined;
      return { headers: { 'X-Auth-Token': token }, location: own || undefined, restricted };
    }
    if (refusals.passwordChange(answer)) throw signInError(answer);
    if (refusals.password(answer)) {
      if (endpoint.auth === 'session' || record.sessions === 'work') throw signInError(answer);
      const isFirst = record.sessions === undefined;
      Object.assign(record, { sessions: 'refused', basicIsNext: true });
      if (isFirst) return instead(answer.status);
      throw signInError(answer);
    }
    const hasNoSessions = answer.status < 300 || [404, 405, 501].includes(answer.status);
    const because = hasNoSessions
      ? new RedfishError('sign-in', `The BMC at ${origin} offers no sessions, only basic authentication.`)
      : /SessionLimit/.test(answer.text)
        ? new RedfishError('busy', `The BMC at ${origin} has no free session.`)
        : refusal(request, answer);
    if (endpoint.auth === 'session') throw because;
    return hasNoSessions ? basic : standIn(standInMs, because);
  }

  async function sendSignedIn(request: Request, signal: AbortSignal, mayRenew: boolean): Promise<RedfishAnswer> {
    signingIn ??= signIn().catch((error: unknown) => {
      signingIn = undefined;
      throw error;
    });
    const used = signingIn;
    const { headers, standIn, restricted, location } = await unlessAborted(used, signal);
    const drop = (): void => {
      if (signingIn === used) signingIn = undefined;
    };
    const signed = { ...request, headers: { ...request.headers, ...headers } };
    const answer = await transport.send(signed, signal);
    if (standIn && steadyNow() > standIn.until) drop();
    if (answer.status >= 200 && answer.status < 300) {
      if (standIn && record.sessions === 'refused') record.basicIsNext = true;
      return answer;
    }
    const demand = refusals.passwordChange(answer) ? answer : [401, 403].includes(answer.status) && restricted;
    if (demand) {
      // Such a session stays restricted even after the password is changed.
      drop();
      if (location) await transport.send({ method: 'DELETE', path: location, headers }, signal).catch(() => {});
      throw signInError(demand);
    }
    if (!refusals.expiredToken(answer)) throw refusal(signed, answer);
    const hadToken = 'X-Auth-Token' in headers;
    // Keep a new token even if it is refused at once. Otherwise each call would use up one of the BMC's few sessions.
    if (hadToken && !mayRenew)
      throw new RedfishError(
        'busy',
        `The BMC at ${origin} accepted the password, but refuses the session that it gave.`,
        answer,
      );
    drop();
    if (hadToken) return sendSignedIn(request, signal, false);
    throw standIn?.because ?? signInError(answer);
  }

  async function logOut(signal: AbortSignal): Promise<void> {
    try {
      const { location, headers } = signingIn ? await unlessAborted(signingIn, signal) : basic;
      if (location) await transport.send({ method: 'DELETE', path: location, headers }, signal);
    } catch {
      // The BMC ends a forgotten session by itself.
    }
    lifetime.abort(new RedfishError('dropped', `The session with the BMC at ${origin} was closed.`));
    transport.close();
  }

  return { root, send: (request, signal) => sendSignedIn(request, signal, true), logOut };
}
