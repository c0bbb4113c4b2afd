// The forms of OpenStack's ids.
import { randomUUID } from 'node:crypto';

export const isUuid = (text: string): boolean => /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i.test(text);

/** A service logs a caller's request id only if it has this form. */
export const newRequestId = (): string => `req-${randomUUID()}`;
