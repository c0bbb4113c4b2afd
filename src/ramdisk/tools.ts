import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { programPath } from '../base/spawn.ts';

/** Programs by name, or files by path, each with the Debian package that has it. */
export type Tools = Readonly<Record<string, string>>;

/** Names everything that is missing at once, before any slow work starts. */
export function requireTools(purpose: string, tools: Tools): void {
  const isThere = (tool: string): boolean =>
    tool.startsWith('/') ? existsSync(tool) : programPath.split(':').some((folder) => existsSync(join(folder, tool)));
  const missing = Object.entries(tools).filter(([tool]) => !isThere(tool));
  if (missing.length === 0) return;
  const packages = [...new Set(missing.map(([, name]) => name))].join(' ');
  throw new Error(
    `${purpose} needs ${missing.map(([tool]) => tool).join(', ')}. ` +
      `On Debian or Ubuntu: sudo apt-get install --no-install-recommends ${packages}`,
  );
}

export const grubFolder = '/usr/lib/grub';

export function requireBuildTools(): void {
  // Without one of GRUB's platforms, grub-mkrescue silently makes a CD that boots in the other mode only.
  requireTools('Building the ramdisk', {
    mmdebstrap: 'mmdebstrap',
    '/usr/share/keyrings/debian-archive-keyring.gpg': 'debian-archive-keyring',
    mksquashfs: 'squashfs-tools',
    xorriso: 'xorriso',
    mformat: 'mtools',
    'grub-mkrescue': 'grub-common',
    [`${grubFolder}/i386-pc`]: 'grub-pc-bin',
    [`${grubFolder}/x86_64-efi`]: 'grub-efi-amd64-bin',
  });
}
