// How a node names a file: by a URL, or by what Glance or Swift calls it.

import { isSourceUrl } from '../boot-values.ts';
import type { Settings } from '../settings/index.ts';
import { isLinked } from '../settings/openstack.ts';

/** The keys of `instance_info` and `driver_info` that name a file. */
export const isFileKey = (key: string): boolean =>
  /^(image_source|boot_iso|((deploy|rescue)_)?(kernel|ramdisk)|(deploy|rescue)_iso)$/.test(key);

/** `glance://UUID`, a UUID or a name. What looks like a path or a mistyped URL is no name. */
export const isGlanceImage = (value: unknown): value is string =>
  typeof value === 'string' && (/^glance:\/\/./i.test(value) || /^(?![./]|.*:\/)\P{Cc}{1,255}$/u.test(value));

export const isSwiftObject = (value: unknown): value is string =>
  typeof value === 'string' && /^swift:\/\/[^/]+\/./i.test(value) && URL.canParse(value);

/** The address of the image that a Glance image names in its property `kernel_id` or `ramdisk_id`. */
export const partOf = (image: string, part: 'kernel' | 'ramdisk'): string => `glance+${part}://${image}`;

/** Completes "KEY must be", for a value that names no file. Without settings, Glance and Swift count as set. */
export function referenceProblem(value: unknown, settings?: Settings): string | undefined {
  const [glance, swift] = (['glance', 'swift'] as const).map((name) => !settings || isLinked(settings, name));
  if (isSourceUrl(value) || (glance && isGlanceImage(value)) || (swift && isSwiftObject(value))) return undefined;
  const urls = `a URL that starts with http://, https://, file://, oci://${swift ? ', swift://CONTAINER/' : ''}`;
  if (isSwiftObject(value)) return `${urls}, since Swift is not set (swift.auth_type)`;
  if (isGlanceImage(value)) return `${urls}, since Glance is not set (glance.auth_type)`;
  return glance ? `${urls}, or the UUID or name of an image in Glance` : urls;
}
