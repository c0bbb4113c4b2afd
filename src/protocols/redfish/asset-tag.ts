import { isRefusal, RedfishError } from './errors.ts';
import { setProperty } from './property.ts';
import type { Machine } from './system.ts';

/** Undefined where the system has no such property; one that is null has not been set. */
export function assetTagOf({ system: { body } }: Machine): string | undefined {
  if (typeof body.AssetTag === 'string') return body.AssetTag;
  return body.AssetTag === null ? '' : undefined;
}

/** False if the BMC refuses the tag, or does not show it afterwards. */
export async function setAssetTag(machine: Machine, tag: string): Promise<boolean> {
  if (assetTagOf(machine) === tag) return true;
  try {
    // The machine boots without it too, so it gets no extra time to show.
    return await setProperty(machine, machine.system, ['AssetTag', tag], { what: 'set the asset tag', limitMs: 0 });
  } catch (error) {
    const isDeclined = error instanceof RedfishError && ['privilege', 'ignored', 'task'].includes(error.problem);
    if (isDeclined || isRefusal(error, 400, 404, 405, 500, 501)) return false;
    throw error;
  }
}
