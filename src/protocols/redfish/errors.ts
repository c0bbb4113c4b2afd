import { isObject, type Json, type JsonObject, objectIn } from '../../base/json.ts';
import { clip } from '../../base/text.ts';

export type RedfishProblem =
  | 'unreachable'
  | 'timeout'
  | 'dropped'
  | 'not-tls'
  | 'certificate'
  | 'not-redfish'
  | 'other-origin'
  | 'sign-in'
  | 'privilege'
  /** The account may do nothing until its password is changed. */
  | 'password-change'
  | 'system'
  /** An answer that is too large or cannot be read. */
  | 'bad-answer'
  /** An error status. */
  | 'refused'
  /** The BMC went on saying "not now" for longer than we wait. */
  | 'busy'
  /** The BMC can't see the device until the machine is on and has finished its self-test. */
  | 'not-ready'
  /** The BMC accepted a change and never showed it. */
  | 'ignored'
  /** The BMC's task for a change has failed. */
  | 'task'
  /** The BMC would not mount a medium. */
  | 'medium'
  | 'unsupported';

/** Says what happened. The caller adds which setting to change. */
export class RedfishError extends Error {
  readonly problem: RedfishProblem;
  /** The HTTP status; 0 when there was no answer. */
  readonly status: number;
  readonly #body: string;

  constructor(problem: RedfishProblem, message: string, answer?: { status: number; text: string }) {
    super(message);
    this.problem = problem;
    this.status = answer?.status ?? 0;
    this.#body = answer?.text.slice(0, 65_536) ?? '';
  }

  /** The same error in other words. */
  retold(message: string, problem = this.problem): RedfishError {
    return new RedfishError(problem, message, { status: this.status, text: this.#body });
  }

  /** Searches the whole answer, since vendors put the reason in different fields. */
  mentions(pattern: RegExp): boolean {
    return pattern.test(this.#body);
  }
}

/** Whether the BMC answered with an error status, and with one of these if any are given. */
export function isRefusal(error: unknown, ...statuses: number[]): error is RedfishError {
  return (
    error instanceof RedfishError &&
    error.problem === 'refused' &&
    (statuses.length === 0 || statuses.includes(error.status))
  );
}

/** Whether a retry may succeed. */
export function isFlaky(error: unknown): error is RedfishError {
  return error instanceof RedfishError && (error.problem === 'dropped' || isRefusal(error, 429, 500, 502, 503, 504));
}

/** Where there is no sentence, the message's id and its arguments are all that the BMC says. */
function wordsOf({ Message, MessageId, MessageID, MessageArgs }: JsonObject): Json | undefined {
  const id = MessageId ?? MessageID;
  if (Message || typeof id !== 'string') return Message;
  const given = [MessageArgs].flat().filter((each) => typeof each === 'string');
  return `${id}${given.length > 0 ? ` (${given.join(', ')})` : ''}.`;
}

/** The messages of a Redfish answer on one line, without the given secrets. */
export function errorMessages(body: Json | undefined, secrets: readonly string[]): string {
  const whole = objectIn(body);
  const error = { ...whole, ...objectIn(whole.error) };
  // OpenBMC puts a message beside the property that it is about, and iLO 4 has `Messages`. Dell may send no list.
  const details = Object.entries(error)
    .flatMap(([key, value]) => (key.endsWith('@Message.ExtendedInfo') || key === 'Messages' ? value : []))
    .filter(isObject);
  const texts = details.length > 0 ? details.map(wordsOf) : [error.message ?? error.Message ?? error.error];
  const joined = [...new Set(texts.filter((text) => typeof text === 'string'))].join(' ');
  const hidden = secrets.filter(Boolean).reduce((text, secret) => text.replaceAll(secret, '******'), joined);
  return clip(hidden.replace(/[\s\p{Cc}]+/gu, ' ').trim(), 500);
}
