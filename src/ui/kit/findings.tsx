import type { ReactNode } from 'react';
import { type Tone, ToneIcon } from './status.tsx';

export type Finding = { tone: Tone; subject: string; message: ReactNode };

const spoken: Partial<Record<Tone, string>> = { good: 'Passed', bad: 'Failed', warn: 'Warning', idle: 'Skipped' };

/** The results of checks, one on each line. */
export function FindingList({ of }: { of: readonly Finding[] }): ReactNode {
  return (
    <ul className="findings">
      {of.map(({ tone, subject, message }, index) => (
        <li key={index}>
          <strong>
            <ToneIcon tone={tone} />
            <span className="unseen">{spoken[tone]}: </span>
            {subject}
          </strong>
          <span className={tone === 'bad' ? undefined : 'soft'}>{message}</span>
        </li>
      ))}
    </ul>
  );
}
