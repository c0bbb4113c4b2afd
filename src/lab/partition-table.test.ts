import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { run } from '../base/spawn.ts';
import { holdsPartitionTable } from './partition-table.ts';
import { practiceImage } from './practice-image.ts';

const dir = mkdtempSync(join(tmpdir(), 'wrought-table-'));
const path = join(dir, 'disk.raw');
afterAll(() => rmSync(dir, { recursive: true }));

const image = () => practiceImage(Buffer.alloc(1024 ** 2, 'payload'));

test('sgdisk finds no fault in the practice image', async () => {
  writeFileSync(path, image());
  const { stdout, stderr } = await run('sgdisk', ['--verify', '--print', path]);
  expect(stderr).toBe('');
  expect(stdout).toMatch(/No problems found[^]*2048 +4095 .* 8300 +root/);
});

test.each([
  ['an intact GPT', image(), true],
  ['an MBR with a partition', image().fill(0x83, 450, 451).fill(0, 512), true],
  ['an empty disk', Buffer.alloc(4096), false],
  ['an MBR without partitions', image().fill(0, 446, 510), false],
  ['a GPT without its MBR', image().fill(0, 0, 512), false],
  ['a damaged GPT header', image().fill(1, 570, 574), false],
  ['damaged GPT entries', image().fill(1, 2000, 2001), false],
])('firmware and %s', async (_, bytes, boots) => {
  writeFileSync(path, bytes);
  expect(await holdsPartitionTable(path)).toBe(boots);
});
