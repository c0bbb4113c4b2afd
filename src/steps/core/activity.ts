import type { ReportActivity } from '../../interfaces/images.ts';
import type { StepContext } from '../../interfaces/step.ts';

/** Runs long work, and shows its progress messages as the node's activity. */
export async function withActivity<T>(
  { save }: Pick<StepContext, 'save'>,
  work: (tell: ReportActivity) => Promise<T>,
): Promise<T> {
  let saving = Promise.resolve();
  const tell: ReportActivity = (note) => {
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
