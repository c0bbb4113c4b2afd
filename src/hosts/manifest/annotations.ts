// The annotations by which Metal³'s users steer a host.
import { isObject, type JsonObject } from '../../base/json.ts';
import type { HostRecord } from '../../model/host-record.ts';

export const paused = 'baremetalhost.metal3.io/paused';
export const detached = 'baremetalhost.metal3.io/detached';
export const formerStatus = 'baremetalhost.metal3.io/status';
export const inspect = 'inspect.metal3.io';
export const reboot = 'reboot.metal3.io';

/** While a host has one of these, it stays off. */
export const isPhasedReboot = (key: string): boolean => key.startsWith(`${reboot}/`);

/** Undefined for a value that is neither empty nor a JSON object. */
export function argumentsOf(value = ''): JsonObject | undefined {
  try {
    const parsed: unknown = JSON.parse(value.trim() || '{}');
    return isObject(parsed) ? parsed : undefined;
  } catch {
    return undefined;
  }
}

/** Leaves out the one-time annotations that have been acted on. */
export function liveAnnotations({ annotations, progress }: HostRecord): Record<string, string> {
  return Object.fromEntries(Object.entries(annotations).filter(([key]) => !progress.spent?.includes(key)));
}
