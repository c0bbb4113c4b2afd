import { expect, test } from 'vitest';
import { disk, nic } from '../../test/support/inventories.ts';
import type { JsonObject } from '../base/json.ts';
import { hardwareDifferences } from './differences.ts';

const between = (old: JsonObject, fresh: JsonObject) =>
  hardwareDifferences({ inventory: old, plugin_data: {} }, { inventory: fresh, plugin_data: {} }).map(
    (each) => each.summary,
  );
const dimms = (...slots: string[]) => ({
  memory: { physical_mb: slots.length * 16384, modules: slots.map((slot) => ({ slot, size_mb: 16384 })) },
});
const [a, b] = [disk('sda', 8, 'A'), disk('sdb', 16, 'B')];

test.each<[string, JsonObject, JsonObject, string[]]>([
  [
    'a DIMM gone',
    dimms('A1', 'A2', 'B1'),
    dimms('A1', 'B1'),
    ['memory module removed: A2, 16 GiB', 'memory (MiB) changed: 49152 -> 32768'],
  ],
  [
    'a disk swapped',
    { disks: [a, b] },
    { disks: [a, disk('sdb', 16, 'C')] },
    ['disk replaced: sdb, 16 GiB, B -> sdb, 16 GiB, C'],
  ],
  ['a disk added', { disks: [a] }, { disks: [a, b] }, ['disk added: sdb, 16 GiB, B']],
  ['the last disk gone', { disks: [a] }, { disks: [] }, ['disk removed: sda, 8 GiB, A']],
  [
    'a volume grown',
    { disks: [a] },
    { disks: [disk('sda', 9, 'A')] },
    ['disk changed: sda, 8 GiB, A -> sda, 9 GiB, A'],
  ],
  ['disks that traded names', { disks: [a, b] }, { disks: [disk('sda', 16, 'B'), disk('sdb', 8, 'A')] }, []],
  ['a source without serial numbers', { disks: [a] }, { disks: [{ name: 'Bay 1', size: a.size }] }, []],
  ['a part that one side does not cover', { disks: [a], ...dimms('A1') }, {}, []],
  [
    'a NIC swapped, and one with a new address',
    { interfaces: [nic('e1', '52:54:00:00:00:01'), nic('e2', '52:54:00:00:00:02')] },
    { interfaces: [nic('e1', '52:54:00:00:00:01', { ipv4_address: '192.0.2.1' }), nic('e2', '52:54:00:00:00:03')] },
    ['NIC replaced: e2, 52:54:00:00:00:02 -> e2, 52:54:00:00:00:03'],
  ],
])('%s', (_, old, fresh, expected) => expect(between(old, fresh)).toEqual(expected));
