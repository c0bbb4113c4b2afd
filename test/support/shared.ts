// Recordings of real BMCs and a real Ironic are kept beside the repository. Tests that need them skip without them.
import { existsSync } from 'node:fs';
import { packagePath } from '../../src/base/package.ts';

export const sharedPath = (...parts: string[]) => packagePath('..', 'shared', ...parts);

/** For `describe.skipIf(lacksShared('redfish'))`. */
export function lacksShared(part: string) {
  if (existsSync(sharedPath(part))) return false;
  console.warn(`Skipped: these tests need ${sharedPath(part)}, which is not part of the repository.`);
  return true;
}

/** The peer runs from a chroot, so it also needs root. `scripts/test --full` installs it. */
export function lacksPeer() {
  if (lacksShared('peer/peer')) return true;
  if (process.getuid?.() === 0) return false;
  console.warn('Skipped: these tests run Ironic and its clients in a chroot, which needs root.');
  return true;
}
