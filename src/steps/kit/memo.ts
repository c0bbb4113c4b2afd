// What a step remembers between its calls. It is stored with the operation, so never rename a key or change its type.
import { steadyNow } from '../../base/clock.ts';
import type { Json, JsonObject } from '../../base/json.ts';
import type { Effect, StepContext } from '../../interfaces/step.ts';
import type { Attempt } from '../../model/operation.ts';

type NumberKey<T> = keyof { [K in keyof T as T[K] extends number ? K : never]: true } & string;

interface Memo<T> {
  read(operation: { attempt: Attempt }): Partial<T>;
  /** An effect for `record()` or `save()`. */
  set<K extends keyof T & string>(name: K, value: T[K]): Effect;
  /** Runs `work` the first time that the step gets here, and returns the stored value on later calls. */
  once<K extends keyof T & string>(context: StepContext, name: K, work: () => Promise<T[K]> | T[K]): Promise<T[K]>;
  /** Seconds since the step first got here. */
  secondsSince(context: StepContext, name: NumberKey<T>): Promise<number>;
}

const set = (name: string, value: Json | undefined): Effect => ({ kind: 'memo', memo: { [name]: value } });

async function once<V extends Json | undefined>(
  context: StepContext,
  name: string,
  work: () => Promise<V> | V,
): Promise<V> {
  const kept = context.operation.attempt.memo[name];
  if (kept !== undefined) return kept as V;
  const value = await work();
  await context.save(set(name, value));
  return value;
}

/**
 * Declares what a step, or a helper of steps, remembers: `const memo = defineMemo<{ stopped: boolean }>()`. A step
 * shares one set of keys with the helpers that it calls. The casts hold because a memo starts empty at each step, and
 * is written only with the declared types.
 */
export const defineMemo = <T extends JsonObject>(): Memo<T> => ({
  read: ({ attempt }) => attempt.memo as Partial<T>,
  set,
  once,
  async secondsSince(context, name) {
    const then = await once(context, name, steadyNow);
    return (steadyNow() - then) / 1000;
  },
});
