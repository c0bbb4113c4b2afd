import { expect, test } from 'vitest';
import { diskFile, mib, readAt } from '../../../test/support/agent.ts';
import { run } from '../../base/spawn.ts';
import { listFat } from './fat.ts';

test.each([
  [12, 512, 1],
  [16, 512, 8],
  [32, 512, 40],
  [32, 4096, 300],
])('lists FAT%i with %i-byte sectors', async (bits, sector, size) => {
  const path = diskFile(size * mib);
  await run('mkfs.vfat', ['-F', `${bits}`, '-S', `${sector}`, '-s', '1', '-n', 'LABEL', path]);
  // Enough long names for a folder of several clusters.
  const names = Array.from({ length: 12 }, (_, n) => `/EFI/some vendor/a rather long file name ${n}.efi`);
  const script = `mmd -i "$0" ::/EFI '::/EFI/some vendor'; for name; do mcopy -i "$0" "$FILE" "::$name"; done; mdel -i "$0" "::$1"`;
  await run('sh', ['-ec', script, path, ...names, '/EFI/A.EFI'], { env: { FILE: diskFile(700) } });
  const read = async (offset: number, length: number) => readAt(path, offset, length);
  expect(await listFat(read, 2)).toEqual([...names.slice(1), '/EFI/A.EFI']);
  expect(await listFat(read, 1)).toEqual(['/EFI/A.EFI']);
});

test('finds nothing where there is no FAT', async () => {
  expect(await listFat(async (_, length) => Buffer.alloc(length), 3)).toEqual([]);
});
