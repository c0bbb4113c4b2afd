import fc from 'fast-check';
import { expect, test } from 'vitest';
import { arrangePartitions, type LayoutRequest, planLayout } from './layout.ts';

const mib = 2 ** 20;
const options = { seed: 1, numRuns: 500 };
const maybe = (max: number) => fc.oneof(fc.constant(0), fc.integer({ min: 1, max }));
const requests = fc.record({
  disk_label: fc.constantFrom('gpt', 'msdos'),
  deploy_boot_mode: fc.constantFrom('uefi', 'bios'),
  root_mb: fc.integer({ min: 1, max: 500_000 }),
  swap_mb: maybe(70_000),
  ephemeral_mb: maybe(500_000),
  configDriveBytes: maybe(64 * mib),
});
const extra = (r: LayoutRequest) => (r.deploy_boot_mode === 'uefi' ? 550 : r.disk_label === 'gpt' ? 1 : 0);
const sizesOf = (r: LayoutRequest) =>
  [extra(r), r.ephemeral_mb, r.swap_mb, Math.ceil(r.configDriveBytes / mib), r.root_mb].filter(Boolean);
const possible = requests.filter((r) => r.disk_label === 'gpt' || sizesOf(r).length <= 4);

test('partitions have the sizes asked for, are aligned, never overlap, and fit or are refused', () => {
  const slack = fc.integer({ min: -3 * 256, max: 6 * 256 });
  const property = fc.property(possible, slack, fc.constantFrom(512, 4096), (request, blocks, sectorSize) => {
    const sum = sizesOf(request).reduce((a, b) => a + b) * mib;
    const disk = { size: sum + blocks * 4096, sectorSize };
    const tables = request.disk_label === 'gpt' ? 2 * mib : mib;
    if (disk.size < sum + tables) {
      expect(() => planLayout(request, disk)).toThrow(/need \d+ MiB .* has -?\d+ MiB/);
      return;
    }
    const partitions = planLayout(request, disk);
    expect(partitions.map((each) => each.size / mib)).toEqual(sizesOf(request));
    expect(partitions.at(-1)!.role).toBe('root');
    let end = 6 * 4096;
    for (const [index, { number, start, size }] of partitions.entries()) {
      expect([number, start % mib, start >= end]).toEqual([index + 1, 0, true]);
      end = start + size;
    }
    expect(end).toBeLessThanOrEqual(disk.size - (request.disk_label === 'gpt' ? 5 * 4096 : 0));
  });
  fc.assert(property, options);
});

test('the ephemeral partition stays where it is, whatever the config drive', () => {
  const property = fc.property(requests, maybe(64 * mib), (request, configDriveBytes) => {
    const ephemeral = (change: object) =>
      arrangePartitions({ ...request, disk_label: 'gpt', ...change }).find((each) => each.role === 'ephemeral');
    expect(ephemeral({ configDriveBytes })).toEqual(ephemeral({}));
  });
  fc.assert(property, options);
});

test('what an msdos disk cannot hold is refused', () => {
  const request = {
    disk_label: 'msdos',
    deploy_boot_mode: 'uefi',
    root_mb: 3 * mib,
    swap_mb: 1,
    ephemeral_mb: 1,
    configDriveBytes: 0,
  } as const;
  expect(() => arrangePartitions({ ...request, configDriveBytes: 1 })).toThrow('needs 5');
  expect(() => planLayout(request, { size: 2 ** 42, sectorSize: 512 })).toThrow('ends at 2 TiB');
  expect(planLayout(request, { size: 2 ** 42, sectorSize: 4096 })).toHaveLength(4);
});
