import { redactText } from '../../base/redact.ts';
import { messageOf } from '../../base/text.ts';

export interface Finding {
  name: string;
  /** `failed` keeps the service from starting, or a node from working. */
  result: 'passed' | 'warning' | 'failed';
  message: string;
}

export type Verdict = Omit<Finding, 'name'>;
export const passed = (message: string): Verdict => ({ result: 'passed', message });
export const warning = (message: string): Verdict => ({ result: 'warning', message });
export const failed = (message: string): Verdict => ({ result: 'failed', message });

/** Records a verdict. An error is a failure, and undefined means that there is nothing to say. */
export type Check = (name: string, look: () => Verdict | void | Promise<Verdict | void>) => Promise<void>;

export const checking =
  (findings: Finding[]): Check =>
  async (name, look) => {
    const verdict = await (async () => look())().catch((error: unknown) => failed(messageOf(error)));
    if (verdict) findings.push({ name, ...verdict, message: redactText(verdict.message) });
  };

/** The first few of many names. */
export const some = (names: readonly string[]): string =>
  names.slice(0, 5).join(', ') + (names.length > 5 ? ` and ${names.length - 5} more` : '');
