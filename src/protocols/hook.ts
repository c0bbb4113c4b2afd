// Calls a site's own program or web service, with JSON in both directions. Switches, drivers and steps all use it.
//
// Guarantee: secrets travel only in the request's body and its Authorization header, and errors mask them.
import { accessSync, constants } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { isAbsolute } from 'node:path';
import { withDeadline } from '../base/clock.ts';
import { fetchAnswer } from '../base/http-request.ts';
import { isObject, type JsonObject, parseJson } from '../base/json.ts';
import { createLimiter } from '../base/limiter.ts';
import { redactText, secretsIn } from '../base/redact.ts';
import { TransientError } from '../base/retry.ts';
import { ProgramFailed, run } from '../base/spawn.ts';
import { clip, codeOf, messageOf } from '../base/text.ts';

type Section = 'switch' | 'driver_hook' | 'step_hook';
type HookSettings = Record<`${Section}.${'command' | 'url' | 'token' | 'ca_file'}`, string | null> &
  Record<`${Section}.${'timeout' | 'max_requests'}`, number>;

/** `before` runs when it is this call's turn. An answer that is not a JSON object counts as an empty one. */
export type SiteHook = (request: JsonObject, signal: AbortSignal, before?: () => Promise<void>) => Promise<JsonObject>;

type Target = { section: string; address: string; token: string | null; caFile: string | null };
type Call = (target: Target, json: JsonObject, mask: (text: string) => string, signal: AbortSignal) => Promise<string>;

/** EX_TEMPFAIL of sysexits.h. */
const tryAgainStatus = 75;
const transientStatuses = [202, 408, 409, 425, 429];
const longestReason = 500;

const callCommand: Call = async ({ section, address }, json, mask, signal) => {
  try {
    return (await run(address, [], { input: `${JSON.stringify(json)}\n`, signal })).stdout;
  } catch (error) {
    if (!(error instanceof ProgramFailed)) throw error;
    const { status, stderr } = error.result;
    const message = `${section}.command ended with status ${status}. ${mask(stderr).slice(-longestReason)}`.trim();
    throw status === tryAgainStatus ? new TransientError(message) : new Error(message);
  }
};

/** A redirect is not followed, so the token goes nowhere else. */
const callHttp: Call = async ({ section, address, token, caFile }, json, mask, signal) => {
  const headers: Record<string, string> = token ? { authorization: `Bearer ${token}` } : {};
  const ca = caFile ? await readFile(caFile, 'utf8') : undefined;
  const request = { method: 'POST', headers, json, ca, signal, rules: 'any host', maxBytes: 1024 ** 2 } as const;
  const { status, text } = await fetchAnswer(new URL(address), request).catch((error: unknown) => {
    signal.throwIfAborted();
    throw new TransientError(`${section}.url can't be reached: ${codeOf(error) ?? messageOf(error)}.`);
  });
  const passes = status >= 500 || transientStatuses.includes(status);
  if (status < 300 && !passes) return text;
  const message = `${section}.url answered with status ${status}. ${clip(mask(text), longestReason)}`.trim();
  throw passes ? new TransientError(message) : new Error(message);
};

function isUsable(path: string, mode: number): boolean {
  try {
    accessSync(path, mode);
    return isAbsolute(path);
  } catch {
    return false;
  }
}

function problemOf(kind: 'command' | 'url', { address, token, caFile }: Target): string | undefined {
  if (kind === 'command' && isUsable(address, constants.X_OK)) return undefined;
  if (kind === 'command') return 'command must be the absolute path of a program, without arguments';
  if (!/^https?:\/\/[^@/]+(\/|$)/.test(address) || !URL.canParse(address))
    return 'url must be an http or https address without a password';
  if (!/^[!-~]*$/.test(token ?? '')) return 'token must be ASCII without spaces';
  if (caFile && !isUsable(caFile, constants.R_OK)) return 'ca_file must be the absolute path of a readable file';
  return undefined;
}

/** The hook of one section of the settings, if it has one. Throws if it is set wrongly, so call it at start-up. */
export function openHook(settings: HookSettings, section: Section, chosen?: 'command' | 'url'): SiteHook | undefined {
  const given = (['command', 'url'] as const).filter((key) => settings[`${section}.${key}`]);
  const [kind, another] = chosen ? [chosen] : given;
  if (another) throw new Error(`Set ${section}.command or ${section}.url, not both.`);
  if (!kind) return undefined;
  const [token, caFile] = [settings[`${section}.token`], settings[`${section}.ca_file`]];
  const target = { section, address: settings[`${section}.${kind}`] ?? '', token, caFile };
  const problem = problemOf(kind, target);
  if (problem) throw new Error(`${section}.${problem}.`);
  const seconds = settings[`${section}.timeout`];
  const turns = createLimiter(settings[`${section}.max_requests`]);
  const late = (): Error =>
    new TransientError(`${section}.${kind} did not answer within ${seconds} s (${section}.timeout).`);
  const call = kind === 'command' ? callCommand : callHttp;
  return (request, signal, before) =>
    turns.run(async () => {
      await before?.();
      const mask = (text: string): string => redactText(text.trim(), secretsIn({ request, token }));
      const text = await withDeadline(seconds * 1000, signal, late, (inTime) => call(target, request, mask, inTime));
      const answer = parseJson(text);
      return isObject(answer) ? answer : {};
    }, signal);
}
