// What ipmitool's messages mean. They are those of src/plugins/lan and src/plugins/lanplus in its release 1.8.19.
import { clip } from '../../base/text.ts';

/** `unknown`: a request that must not be repeated got no answer. */
export type IpmiProblem =
  | 'no-address'
  | 'silent'
  | 'busy'
  | 'unknown'
  | 'sign-in'
  | 'privilege'
  | 'cipher'
  | 'version'
  | 'unsupported'
  | 'refused';

/** How far the session got. `offer` proposes a cipher suite; `activation` is where IPMI 1.5 checks the password. */
export type IpmiStage = 'session' | 'offer' | 'activation' | 'request';

export class IpmiError extends Error {
  readonly problem: IpmiProblem;
  readonly stage: IpmiStage;
  constructor(problem: IpmiProblem, message: string, stage: IpmiStage = 'session') {
    super(message);
    this.problem = problem;
    this.stage = stage;
  }
}

/** The BMC answered, and said no. */
export const isRefusal = (error: unknown): boolean =>
  error instanceof IpmiError && (error.problem === 'refused' || error.problem === 'unsupported');

type Symptom = readonly [pattern: RegExp, problem: IpmiProblem, meaning: string, stage?: IpmiStage];

const busy = 'Node busy|Timeout|Out of space|BMC initialization in progress|Device firmware in update mode';
const noPrivilege = 'refused the privilege level';
const noAnswer = 'cannot be reached: it does not answer';

/** The first that fits is used. ipmitool tries a sign-in several times, so a refusal comes before any silence. */
const ofSession: readonly Symptom[] = [
  [/Address lookup/, 'no-address', 'cannot be reached: its name is not known'],
  [
    /RAKP 2 HMAC is invalid|unauthorized name|invalid name length|Invalid user name|NULL user name|integrity check/,
    'sign-in',
    'refused the user name or password',
  ],
  [/insufficient resources|No (session )?slot available/, 'busy', 'is busy: it has no free session'],
  [
    new RegExp(
      `(Capabilities (error|command failed)|Challenge command failed|Level to \\w+ failed|Session error):\\s+(${busy})`,
    ),
    'busy',
    'is busy',
  ],
  // A suite that is switched off has no privilege level.
  [/open session response message : (invalid|unauthorized) role/, 'privilege', noPrivilege, 'offer'],
  [
    /unauthorized role|invalid role|Level to \w+ failed:|(Requested|Insufficient) privilege level/,
    'privilege',
    noPrivilege,
  ],
  [
    /open session response message|Unsupported cipher suite|algorithm 0x\w+ is not what|RAKP 2 .*: (illegal|no matching|invalid \w+ algorithm)/,
    'cipher',
    'refused the cipher suite',
    'offer',
  ],
  [/does not support IPMI v2|No supported authtypes/, 'version', 'does not speak this version of IPMI'],
  [
    /Activate Session command failed/,
    'sign-in',
    'did not answer the sign-in. In IPMI 1.5, that usually means a wrong password',
    'activation',
  ],
  [
    /no response from RAKP 1/,
    'silent',
    'stopped answering when it was given the user name. Some do so for an unknown user',
  ],
  [
    /no response from RAKP 3|Level to \w+ failed|Challenge command failed|RAKP \d message|Session error/,
    'silent',
    'stopped answering during the sign-in',
  ],
  [/Get Auth Capabilities|Could not open socket|v1\.5 \/ RMCP session|LAN session/, 'silent', noAnswer],
  [/./, 'silent', 'answers, but opens no session', 'offer'],
];

const ofRequest: readonly Symptom[] = [
  // With these two codes, the BMC may have done the work all the same.
  [/rsp=0x(c3|ce)/, 'silent', 'is busy: the request timed out inside it'],
  [/rsp=0x(c0|c4|d0|d1|d2)/, 'busy', 'is busy'],
  [/rsp=0xd4/, 'privilege', noPrivilege],
  [/rsp=0xc1/, 'unsupported', 'does not know this command'],
  [/Unable to send RAW command \([^)]*cmd=0x[0-9a-f]+\)/, 'silent', 'stopped answering after the sign-in'],
];

export const nameOf = ({ host, port }: { host: string; port: number }): string =>
  `${host.includes(':') ? `[${host}]` : host}:${port}`;

export function ipmiErrorOf(endpoint: { host: string; port: number }, stderr: string): IpmiError {
  const bmc = `The BMC at ${nameOf(endpoint)}`;
  const hadSession = !/Unable to establish|Address lookup|Could not open socket/.test(stderr);
  const [, problem, meaning, stage = hadSession ? 'request' : 'session'] =
    (hadSession ? ofRequest : ofSession).find(([pattern]) => pattern.test(stderr)) ?? [];
  if (problem) return new IpmiError(problem, `${bmc} ${meaning}.`, stage);
  const last = stderr.split('\n').findLast((line) => line.trim() && !line.includes('Close Session')) ?? '';
  return new IpmiError('refused', `${bmc} refused the request: ${clip(last.trim(), 300)}.`, 'request');
}
