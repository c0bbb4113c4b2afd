// Any other switch: the wanted state of a node's ports goes, as JSON, to the operator's program or web service.
import { readFile } from 'node:fs/promises';
import { checkServerIdentity } from '../../base/certificate.ts';
import { ownUserAgent } from '../../base/http-request.ts';
import { TransientError } from '../../base/retry.ts';
import { ProgramFailed, run } from '../../base/spawn.ts';
import { clip, codeOf, messageOf } from '../../base/text.ts';
import type { Settings } from '../../model/settings/index.ts';
import type { Wiring } from '../../model/wiring.ts';

/** EX_TEMPFAIL of sysexits.h. */
const tryAgainStatus = 75;
const transientStatuses = [202, 408, 409, 425, 429];
const longestReason = 500;

export async function callCommand(wiring: Wiring, settings: Settings, signal: AbortSignal): Promise<void> {
  try {
    await run(settings['switch.command'] ?? '', [], { input: `${JSON.stringify(wiring)}\n`, signal });
  } catch (error) {
    if (!(error instanceof ProgramFailed)) throw error;
    const { status, stderr } = error.result;
    const message = `switch.command ended with status ${status}. ${stderr.trim().slice(-longestReason)}`.trim();
    throw status === tryAgainStatus ? new TransientError(message) : new Error(message);
  }
}

async function post(body: string, settings: Settings, signal: AbortSignal): Promise<{ status: number; text: string }> {
  const { Agent, request } = await import('undici');
  const [token, caFile] = [settings['switch.token'], settings['switch.ca_file']];
  const dispatcher = new Agent({
    headersTimeout: 0,
    connect: { ca: caFile ? await readFile(caFile) : undefined, checkServerIdentity },
  });
  const headers = {
    'user-agent': ownUserAgent,
    'content-type': 'application/json',
    ...(token && { authorization: `Bearer ${token}` }),
  };
  try {
    const answer = await request(settings['switch.url'] ?? '', { method: 'POST', headers, body, signal, dispatcher });
    let text = '';
    for await (const chunk of answer.body as AsyncIterable<Buffer>) {
      text += chunk.toString();
      if (text.length > 16 * longestReason) break;
    }
    return { status: answer.statusCode, text: token ? text.replaceAll(token, '******') : text };
  } finally {
    await dispatcher.destroy();
  }
}

/** A redirect is not followed, so the token goes nowhere else. */
export async function callHttp(wiring: Wiring, settings: Settings, signal: AbortSignal): Promise<void> {
  const { status, text } = await post(JSON.stringify(wiring), settings, signal).catch((error: unknown) => {
    signal.throwIfAborted();
    throw new TransientError(`switch.url can't be reached: ${codeOf(error) ?? messageOf(error)}.`);
  });
  const passes = status >= 500 || transientStatuses.includes(status);
  if (status < 300 && !passes) return;
  const message = `switch.url answered with status ${status}. ${clip(text.trim(), longestReason)}`.trim();
  throw passes ? new TransientError(message) : new Error(message);
}
