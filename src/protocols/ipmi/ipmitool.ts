// IPMI through ipmitool. Mostly raw bytes in and out, since its text output differs between versions.
//
// Guarantees:
// - A BMC that is silent or busy is tried again until the time is up.
// - A password that the BMC has refused is not tried again, with any cipher suite. Many BMCs lock the account.
// - A request marked `once` is not sent again after it may have arrived.
import { pause, withDeadline } from '../../base/clock.ts';
import { backoff } from '../../base/retry.ts';
import { ProgramFailed, run } from '../../base/spawn.ts';
import { IpmiError, ipmiErrorOf, nameOf } from './errors.ts';

export interface IpmiEndpoint {
  host: string;
  port: number;
  version: '1.5' | '2.0';
  username: string;
  password: string;
  privilege: string;
  cipherSuite?: number;
  /** ipmitool's bridging options, with their values, for a controller behind the BMC. */
  bridge: readonly string[];
}

/** Sends network function, command and data, and returns the response's data. */
export type Send = (request: readonly number[], once?: boolean) => Promise<number[]>;

export function sendingRaw(runWords: (words: readonly string[], once?: boolean) => Promise<string>): Send {
  return async (request, once) => {
    const output = await runWords(['raw', ...request.map((byte) => `0x${byte.toString(16)}`)], once);
    return (output.match(/\b[0-9a-f]{2}\b/g) ?? []).map((byte) => Number.parseInt(byte, 16));
  };
}

/** Best first. They differ only in the hash, and both encrypt. */
const usualSuites = [17, 3];

/** By BMC: the suite that last opened a session. Asking for a BMC's list costs 5 s if it doesn't answer that. */
const workingSuites = new Map<string, number>();

export function invocation(
  endpoint: IpmiEndpoint,
  words: readonly string[],
  suite = endpoint.cipherSuite ?? workingSuites.get(nameOf(endpoint)),
): { args: string[]; env: Record<string, string> } {
  const { host, port, version, username, password, privilege, bridge } = endpoint;
  const args = [
    ['-I', version === '2.0' ? 'lanplus' : 'lan', '-H', host, '-p', String(port), '-L', privilege],
    username ? ['-U', username] : [],
    suite === undefined ? [] : ['-C', String(suite)],
    bridge,
    // -E takes the password from the environment, which other users cannot read. Without -v, a wrong password looks the
    // same as no answer.
    ['-E', '-v'],
    // Each packet gets 5 s, as in Ironic. Only commands of many packets let ipmitool itself repeat one.
    ['-N', '5', '-R', words[0] === 'raw' ? '1' : '2'],
    words,
  ].flat();
  return { args, env: { IPMITOOL_PASSWORD: password } };
}

export interface Call {
  words: readonly string[];
  /** A second request would do harm. */
  once?: boolean;
  /** How long one run of ipmitool may take, and for how long new ones are started. */
  timeoutMs: number;
  signal: AbortSignal;
  /** Stands around each run. */
  around?: <T>(attempt: () => Promise<T>) => Promise<T>;
}

type Attempt = { output: string; error?: IpmiError; suite: number | undefined };

async function attempt(endpoint: IpmiEndpoint, call: Call, suite: number | undefined): Promise<Attempt> {
  const { words, timeoutMs, signal, around = (work) => work() } = call;
  const { args, env } = invocation(endpoint, words, suite);
  const late = (): Error =>
    new IpmiError('silent', `The BMC at ${nameOf(endpoint)} did not answer within ${timeoutMs / 1000} s.`, 'request');
  const suiteIn = (stderr: string): number | undefined =>
    suite ?? (Number(/best available cipher suite (\d+)/.exec(stderr)?.[1]) || undefined);
  try {
    const { stdout, stderr } = await around(() =>
      withDeadline(timeoutMs, signal, late, (limited) => run('ipmitool', args, { env, signal: limited })),
    );
    return { output: stdout, suite: suiteIn(stderr) };
  } catch (error) {
    if (error instanceof IpmiError) return { output: '', error, suite };
    if (!(error instanceof ProgramFailed)) throw error;
    const { stderr } = error.result;
    return { output: '', error: ipmiErrorOf(endpoint, stderr), suite: suiteIn(stderr) };
  }
}

export async function runIpmitool(endpoint: IpmiEndpoint, call: Call): Promise<string> {
  const name = nameOf(endpoint);
  const until = performance.now() + call.timeoutMs;
  const choosesSuite = endpoint.version === '2.0' && endpoint.cipherSuite === undefined;
  const refusedSuites = new Set<number | undefined>();
  let wanted = choosesSuite ? workingSuites.get(name) : endpoint.cipherSuite;
  let doubtfulSignIns = 0;
  for (let round = 0; ; round++) {
    const { output, error, suite } = await attempt(endpoint, call, wanted);
    if (choosesSuite && suite !== undefined && (!error || error.stage === 'request')) workingSuites.set(name, suite);
    if (!error) return output;
    const { problem, stage } = error;
    wanted = suite;
    // A BMC's list of suites proves nothing: it may refuse or ignore one of them. No password is checked at this stage.
    if (choosesSuite && stage === 'offer' && problem !== 'busy') {
      if (problem !== 'silent') refusedSuites.add(suite);
      const other = usualSuites.find((each) => each !== suite && !refusedSuites.has(each));
      wanted = other ?? suite;
      if (other !== undefined && problem !== 'silent') continue;
    }
    if (call.once && stage === 'request' && problem === 'silent')
      throw new IpmiError(
        'unknown',
        `${error.message} It is unknown whether the request arrived, so it was not repeated.`,
        stage,
      );
    const mayPass = problem === 'busy' || problem === 'silent' || (stage === 'activation' && ++doubtfulSignIns < 2);
    if (!mayPass || performance.now() >= until) throw error;
    await pause(backoff(round, 500, 5000), call.signal);
  }
}
