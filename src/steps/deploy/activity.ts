import type { Tell } from '../../interfaces/images.ts';
import type { StepContext } from '../../interfaces/step.ts';

/** Runs work that keeps the step busy for long, and shows what it tells as the node's activity. */
export async function withActivity<T>(
  { save }: Pick<StepContext, 'save'>,
  work: (tell: Tell) => Promise<T>,
): Promise<T> {
  let saving = Promise.resolve();
  const tell: Tell = (note) => {
    saving = saving.then(() => save({ kind: 'activity', note }));
    // A failure is thrown once the work has ended.
    saving.catch(() => {});
  };
  try {
    return await work(tell);
  } finally {
    await saving;
  }
}
