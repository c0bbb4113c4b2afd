// One signed request, as the Standard Webhooks specification has it.
import { createHmac } from 'node:crypto';
import { realNow, timestamp, withDeadline } from '../base/clock.ts';
import { HostRefused } from '../base/host-rules.ts';
import { sendRequest } from '../base/http-request.ts';
import type { JsonObject } from '../base/json.ts';
import { codeOf } from '../base/text.ts';
import type { Webhook } from '../model/webhook.ts';

const patienceSeconds = 10;

const reasons: Readonly<Record<string, string>> = {
  ECONNREFUSED: 'the connection was refused',
  ECONNRESET: 'it hung up',
  ENOTFOUND: 'its name is not known',
  EPROTO: 'it does not speak TLS',
};

function signedHeaders(hook: Webhook, id: string, body: string): Record<string, string> {
  const time = String(Math.floor(realNow() / 1000));
  const overlaps = hook.old_secret !== null && (hook.old_secret_until ?? '') > timestamp();
  const signatures = [hook.secret, ...(overlaps ? [hook.old_secret ?? ''] : [])].map((secret) => {
    const key = Buffer.from(secret.slice('whsec_'.length), 'base64');
    return `v1,${createHmac('sha256', key).update(`${id}.${time}.${body}`).digest('base64')}`;
  });
  return { 'webhook-id': id, 'webhook-timestamp': time, 'webhook-signature': signatures.join(' ') };
}

/** Null if the receiver accepted it; otherwise the reason, which never quotes the URL or the response. */
export async function post(
  hook: Webhook,
  id: string,
  payload: JsonObject,
  signal?: AbortSignal,
): Promise<string | null> {
  if (!hook.secret || !URL.canParse(hook.url))
    return 'Its address and secret were lost with their key. Set both again.';
  const url = new URL(hook.url);
  const body = JSON.stringify(payload);
  const headers = { 'content-type': 'application/json', ...signedHeaders(hook, id, body) };
  const late = new Error(`The receiver did not answer within ${patienceSeconds} s.`);
  try {
    const answer = await withDeadline(
      patienceSeconds * 1000,
      signal,
      () => late,
      (limited) => sendRequest(url, { method: 'POST', headers, body, signal: limited }),
    );
    answer.destroy();
    const status = answer.statusCode ?? 0;
    if (status >= 200 && status < 300) return null;
    return `The receiver answered with HTTP status ${status}.${status < 400 ? ' Redirects are not followed.' : ''}`;
  } catch (error) {
    signal?.throwIfAborted();
    if (error === late) return late.message;
    const code = codeOf(error) ?? 'no reason given';
    const reason = error instanceof HostRefused ? 'its address is link-local or unspecified' : (reasons[code] ?? code);
    const advice = /CERT|SIGNATURE/.test(code)
      ? " For a private authority, set the service's NODE_EXTRA_CA_CERTS."
      : '';
    return `The receiver cannot be reached: ${reason}.${advice}`;
  }
}
