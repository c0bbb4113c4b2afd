// The one way to change something on a BMC, in any protocol: write, follow the task if there is one, read back, try the
// next known way, and fail with the BMC's own words.
//
// Guarantees:
// - A write is `confirmed` only if it was read back.
// - A write without `check`, or with `once`, is never sent again after the BMC may have taken it.
// - Every write is reported once, with the way that worked and the time that it took.
import { sleep, steadyNow } from '../base/clock.ts';
import { backoff } from '../base/retry.ts';
import { messageOf } from '../base/text.ts';
import type { OnWrite, WriteReport } from '../base/write-report.ts';

/** What the BMC answered when it took a request. */
export interface Receipt {
  /** Its remarks, which may explain why nothing happens. */
  said?: string;
  /** Throws if the task has failed or takes too long. The result is read back unless the task is `running`. */
  task?: () => Promise<'running' | 'waiting' | 'ended'>;
  /** The BMC has made a job for it. With `mayShowLater`, nothing more is then sent. */
  isQueued?: boolean;
}

export interface Way {
  /** Such as `PATCH of the settings object`. */
  name: string;
  send(): Promise<Receipt | undefined>;
  /** Its result is worse, so it is tried only after an earlier, accepted way has had all of `limitMs` to show. */
  isSecondBest?: boolean;
  /** Left out for a way that is always worth trying. */
  fits?(failures: readonly Failure[]): boolean;
}

/** `error` is missing where the BMC took the request and nothing changed. */
export type Failure = { way: string; reason: string; error?: unknown };

export interface Write {
  /** Completes "The BMC could not ...". */
  what: string;
  /** Best first. */
  ways: Iterable<Way> | AsyncIterable<Way>;
  /** Reads back. Yields what the BMC shows instead, such as `it shows Disabled`, or undefined if the change is there. */
  check?: () => Promise<string | undefined>;
  /** How long the change may take to show, before the next way is tried. */
  settleMs?: number;
  /** How long after the first request an accepted change may still show. */
  limitMs?: number;
  /** A second request would do harm, as a second press of the power button does. */
  once?: boolean;
  /** Some BMCs show this change only after a restart. If it doesn't show, it is `accepted`, and the caller checks later. */
  mayShowLater?: boolean;
}

export interface WriteRules {
  signal: AbortSignal;
  /** Whether the BMC said no and did nothing, so that another way may work. Any other error ends the write. */
  isRefusal: (error: unknown) => boolean;
  report: OnWrite;
}

/** No way worked. */
export class WriteFailed extends Error {
  readonly what: string;
  readonly failures: readonly Failure[];

  constructor(what: string, failures: readonly Failure[]) {
    const reasons = [...new Set(failures.map(({ reason }) => reason))].slice(0, 3);
    const tries = failures.length > 1 ? `, in ${failures.length} tries` : '';
    super(`The BMC could not ${what}${tries}. ${reasons.join(' ')}`.trim());
    this.what = what;
    this.failures = failures;
  }
}

/** Like `check`, but follows the task first, and goes on looking for `waitMs` after it has ended. */
async function awaitChange(
  { check }: Write,
  { task }: Receipt,
  waitMs: number,
  signal: AbortSignal,
): Promise<string | undefined> {
  let until: number | undefined;
  for (let round = 0; ; round++) {
    const state = until === undefined && task ? await task() : 'ended';
    if (state === 'ended') until ??= steadyNow() + waitMs;
    if (state !== 'running') {
      const instead = await check?.();
      if (instead === undefined || steadyNow() >= (until ?? Infinity)) return instead;
    }
    await sleep(Math.min(backoff(round, 100, 3000), Math.max(0, (until ?? Infinity) - steadyNow())), signal);
  }
}

type Success = Pick<WriteReport, 'result' | 'way'>;

async function tryWays(write: Write, { signal, isRefusal }: WriteRules, failures: Failure[]): Promise<Success> {
  const { check, settleMs = 0, limitMs = 0 } = write;
  const deadline = steadyNow() + limitMs;
  const result = check ? 'confirmed' : 'accepted';
  const ignored: Way[] = [];
  let maySendMore = true;

  async function works(way: Way): Promise<boolean> {
    let receipt: Receipt | undefined;
    try {
      receipt = (await way.send()) ?? {};
      const instead = await awaitChange(write, receipt, settleMs, signal);
      if (instead === undefined) return true;
      const said = receipt.said ? ` It said: ${receipt.said}` : '';
      failures.push({ way: way.name, reason: `It accepted the request, but ${instead}.${said}` });
      ignored.push(way);
      maySendMore = !write.once && !(write.mayShowLater && receipt.isQueued);
      return false;
    } catch (error) {
      const isRefused = !receipt && isRefusal(error);
      // A BMC may refuse to do what is already done.
      if (isRefused && check && (await check()) === undefined) return true;
      failures.push({ way: way.name, reason: messageOf(error), error });
      if (isRefused) return false;
      throw error;
    }
  }

  const showsLate = async (): Promise<boolean> =>
    ignored.length > 0 && (await awaitChange(write, {}, deadline - steadyNow(), signal)) === undefined;

  for await (const way of write.ways) {
    if (way.isSecondBest && (await showsLate())) return { result, way: ignored[0]?.name ?? null };
    if (way.fits?.(failures) !== false && (await works(way))) return { result, way: way.name };
    if (!maySendMore) break;
  }
  const [first] = ignored;
  if (!first) throw new WriteFailed(write.what, failures);
  // Some BMCs drop a request now and then, and others are slow to show one.
  if (maySendMore && ignored.length <= 2 && (await works(first))) return { result, way: `${first.name}, sent twice` };
  if (write.mayShowLater) return { result: 'accepted', way: (maySendMore ? first : (ignored.at(-1) ?? first)).name };
  if (await showsLate()) return { result, way: first.name };
  throw new WriteFailed(write.what, failures);
}

/**
 * Throws WriteFailed if no way works, and passes on any error that is not a refusal.
 *
 *     await writeAndCheck({
 *       what: 'power the machine on',
 *       ways: [{ name: 'chassis power on', send: () => control(bmc, 'on') }],
 *       check: async () => ((await isOn(bmc)) ? undefined : 'it is still off'),
 *       settleMs: 20_000,
 *     }, rules);
 */
export async function writeAndCheck(write: Write, rules: WriteRules): Promise<WriteReport> {
  const started = steadyNow();
  const failures: Failure[] = [];
  function report(outcome: Success): WriteReport {
    const whole = {
      what: write.what,
      ...outcome,
      seconds: (steadyNow() - started) / 1000,
      failures: failures.map(({ way, reason }) => ({ way, reason })),
    };
    rules.report(whole);
    return whole;
  }
  try {
    return report(await tryWays(write, rules, failures));
  } catch (error) {
    report({ result: 'failed', way: null });
    throw error;
  }
}
