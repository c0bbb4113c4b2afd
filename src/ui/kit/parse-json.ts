import { messageOf } from '../../base/text.ts';

/** The service checks the shape. `what` is plural, and starts the message. */
export function jsonFromField<T>(text: string, what: string): T {
  try {
    return JSON.parse(text) as T;
  } catch (cause) {
    throw new Error(`${what} are not JSON: ${messageOf(cause)}`, { cause });
  }
}
