import fc from 'fast-check';
import { expect, test } from 'vitest';
import type { Disk } from '../kit/host.ts';
import { bootPartitions, planArrays } from './raid-plan.ts';

const gib = 2 ** 30;
const disksOf = (...sizes: number[]) => sizes.map((size, n) => ({ name: `/dev/d${n}`, size: size * gib }) as Disk);
const volume = (raid_level: string, size_gb: number | string, more = {}) => ({
  controller: 'software',
  raid_level,
  size_gb,
  ...more,
});

test('partitions are aligned, apart and on their disks, and a volume holds what was asked', () => {
  const level = fc.constantFrom('0', '1', '5', '6', '1+0');
  const sizes = fc.array(fc.double({ min: 100, max: 20_000, noNaN: true }), { minLength: 4, maxLength: 9 });
  const fixed = fc.array(fc.tuple(level, fc.integer({ min: 1, max: 30 })), { maxLength: 3 });
  const check = fc.property(sizes, level, fixed, (diskSizes, maxLevel, wanted) => {
    const disks = disksOf(...diskSizes);
    const arrays = planArrays(
      { logical_disks: [volume(maxLevel, 'MAX'), ...wanted.map((each) => volume(...each))] },
      disks,
    );
    for (const [n, [, size]] of wanted.entries()) expect(Math.floor(arrays[n + 1]!.bytes / gib)).toBe(size);
    for (const disk of disks) {
      const own = arrays.flatMap(({ members }) => members.filter((m) => m.disk === disk).map((m) => m.partition));
      let end = 2 ** 20;
      for (const { start, size } of [...bootPartitions, ...own].sort((a, b) => a.number - b.number)) {
        expect([start, size % 2 ** 20]).toEqual([end, 0]);
        end += size;
      }
      expect(end).toBeLessThanOrEqual(disk.size - 2 ** 20);
    }
  });
  fc.assert(check, { seed: 1, numRuns: 50 });
});

test('hints choose the disks, one each, and the first RAID 1 is the root', () => {
  const small = [{ size: '< 100' }, { size: '< 100' }];
  const large = [{ size: '> 100' }, { size: '> 100' }];
  const logical_disks = [volume('1', 'MAX', { physical_disks: small }), volume('0', 'MAX', { physical_disks: large })];
  const arrays = planArrays({ logical_disks }, disksOf(500, 50, 500, 50));
  expect(arrays.map(({ name, root, members }) => [name, root, members.map(({ disk }) => disk.name).join()])).toEqual([
    ['root', true, '/dev/d1,/dev/d3'],
    ['volume2', false, '/dev/d0,/dev/d2'],
  ]);
});

test.each([
  [[volume('5', 1)], 'RAID 5 needs 3 disks'],
  [[volume('2', 1)], '"raid_level" must be one of'],
  [[volume('1', 20)], 'has only 9.5 GiB left'],
  [[volume('1', 'MAX'), volume('0', 'MAX')], 'has only 0 bytes left'],
  [[volume('0', 1, { is_root_volume: true })], 'must be RAID 1'],
  [[volume('1', 1, { controller: 'RAID.Slot.1' })], '"controller"'],
  [[volume('1', 1, { volume_name: '../sda' })], '"volume_name"'],
  [[volume('1', 1), volume('0', 1, { volume_name: 'root' })], 'same volume_name'],
  [[volume('1', 1, { physical_disks: [{ size: 99 }] })], 'No further disk'],
])('refuses %j', (logical_disks, reason) => {
  expect(() => planArrays({ logical_disks }, disksOf(10, 10))).toThrow(reason);
});
