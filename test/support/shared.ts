// Recordings of real BMCs and other people's files are kept beside the repository. Tests that need them skip without them.
import { existsSync } from 'node:fs';
import { packagePath } from '../../src/base/package.ts';

export const sharedPath = (...parts: string[]) => packagePath('..', 'shared', ...parts);

/** For `describe.skipIf(lacksShared('redfish'))`. */
export function lacksShared(part: string) {
  if (existsSync(sharedPath(part))) return false;
  console.warn(`Skipped: these tests need ${sharedPath(part)}, which is not part of the repository.`);
  return true;
}
