import { pause } from './clock.ts';

/** Calls `work` every `ms`, never twice at once, until the signal fires. An error is reported, and the loop goes on. */
export async function repeat(
  ms: number,
  signal: AbortSignal,
  report: (error: unknown) => void,
  work: () => Promise<unknown>,
): Promise<void> {
  for (let tookMs = 0; ; ) {
    await pause(Math.max(0, ms - tookMs), signal);
    if (signal.aborted) return;
    const began = performance.now();
    await work().catch((error: unknown) => signal.aborted || report(error));
    tookMs = performance.now() - began;
  }
}
