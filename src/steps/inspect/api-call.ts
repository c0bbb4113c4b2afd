import { withDeadline } from '../../base/clock.ts';
import { sendRequest } from '../../base/http-request.ts';
import { retry, TransientError } from '../../base/retry.ts';
import { codeOf, messageOf } from '../../base/text.ts';
import type { ApiCall } from '../../inspection/kit/draft.ts';

const transientStatuses = [429, 500, 502, 503, 504];

async function get({ url, headers, proxy }: ApiCall, signal: AbortSignal): Promise<number> {
  const answer = await sendRequest(new URL(url), {
    // Via tells our own API that the request is not a local user's. User-Agent can't, since a rule may set it.
    headers: { ...headers, via: '1.1 wrought' },
    proxies: { http: proxy ?? undefined, https: proxy ?? undefined, trusted: true },
    rules: 'any host',
    signal,
  }).catch((error: unknown) => Promise.reject(new TransientError(codeOf(error) ?? 'no answer')));
  answer.destroy();
  return answer.statusCode ?? 0;
}

/** Its errors name the host alone: the rest of a rule's URL may be a secret. */
export async function makeApiCall(call: ApiCall, signal: AbortSignal): Promise<void> {
  const late = (): Error => new TransientError(`no answer in ${call.timeoutSeconds} s`);
  const pace = { attempts: call.retries + 1, firstMs: call.backoffSeconds * 1000, longestMs: 60_000, signal };
  try {
    await retry(pace, async () => {
      const status = await withDeadline(call.timeoutSeconds * 1000, signal, late, (limited) => get(call, limited));
      if (status >= 400) throw new (transientStatuses.includes(status) ? TransientError : Error)(`status ${status}`);
    });
  } catch (error) {
    signal.throwIfAborted();
    throw new Error(
      `Inspection rule ${call.rule} failed at api-call to ${new URL(call.url).host}: ${messageOf(error)}.`,
    );
  }
}
