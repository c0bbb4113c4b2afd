import { sleep } from './clock.ts';

/** Calls `work` every `ms`, never twice at once, until the signal fires. An error is reported, and the loop goes on. */
export async function repeat(
  ms: number,
  signal: AbortSignal,
  report: (error: unknown) => void,
  work: () => Promise<void>,
): Promise<void> {
  for (let pause = ms; !signal.aborted; ) {
    let began = performance.now();
    try {
      await sleep(Math.min(pause, 2 ** 31 - 1), signal);
      began = performance.now();
      await work();
    } catch (error) {
      if (!signal.aborted) report(error);
    }
    pause = Math.max(0, began + ms - performance.now());
  }
}
