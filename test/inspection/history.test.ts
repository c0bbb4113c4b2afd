import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { lastMoment } from '../../src/services/inventory-refresh.ts';
import { historyOf } from '../support/fakes.ts';
import {
  addDisk,
  clean,
  expectRefusal,
  portsOf,
  redfishNode,
  service,
  step,
  storedData,
} from '../support/inspection.ts';
import { gibibyte } from '../support/inventories.ts';
import { deploy, imageForTest, labSettings, machineForTest, type Operator, operate, story } from '../support/lab.ts';
import { serviceForTest } from '../support/service.ts';

const inventoriesOf = async (api: Operator, uuid: string) =>
  (await api.call<any>('GET', `/wrought/v1/nodes/${uuid}/inventories`)).inventories;

test('the verb boots the agent, stores what it sent, makes the port and switches the machine off', async () => {
  const api = operate((await serviceForTest({ set: { 'inspector.hooks': '$default_hooks,memory,root-device' } })).url, {
    pollMs: 50,
  });
  const machine = await machineForTest();
  const { uuid } = await api.call<any>('POST', '/v1/nodes', machine.node);
  await api.drive(uuid, 'manage');
  const node = await api.drive(uuid, 'inspect');
  expect(node.properties).toMatchObject({ memory_mb: 8192, local_gb: 7 });
  expect(await portsOf(api, uuid)).toMatchObject([{ address: machine.hardware.macs[0] }]);
  expect((await storedData(api, uuid)).inventory.system_vendor.serial_number).toBe(machine.hardware.serial);
  expect(story(machine)).toEqual(['power-on', 'agent', 'power-off']);
});

test('an active machine gets another disk: servicing shows it with no power event, and merge keeps what only the agent saw', async () => {
  const api = operate((await serviceForTest({ set: labSettings })).url, { pollMs: 50 });
  const { machine, uuid } = await redfishNode(api);
  await clean(api, uuid, step('inspect.inspect_in_band'));
  const byAgent = await storedData(api, uuid);
  expect(byAgent.inventory.cpu.flags.length).toBeGreaterThan(0);
  await api.drive(uuid, 'provide');
  await deploy(api, uuid, await imageForTest());
  await expect.poll(() => story(machine).at(-1)).toBe('disk');
  const before = story(machine);

  await addDisk(machine, 16 * gibibyte);
  await service(api, uuid, step('inspect.inspect', { data_handling: 'merge' }));

  const { inventory, plugin_data } = await storedData(api, uuid);
  expect(inventory.disks.map((disk: any) => disk.size)).toEqual([8 * gibibyte, 16 * gibibyte]);
  expect(inventory.cpu.flags).toEqual(byAgent.inventory.cpu.flags);
  expect(plugin_data.root_disk).toEqual(byAgent.plugin_data.root_disk);
  expect(story(machine)).toEqual(before);
  expect(await historyOf(api, uuid)).toContainEqual(expect.stringMatching(/disk added: .*16 GiB/));

  await service(api, uuid, step('inspect.inspect'));
  expect((await storedData(api, uuid)).inventory.cpu).not.toHaveProperty('flags');
});

test('history keeps a bounded number of distinct inventories, and compares any two', async () => {
  const api = operate((await serviceForTest({ set: { 'inventory.history_limit': 3 } })).url, { pollMs: 50 });
  const { machine, uuid } = await redfishNode(api);
  const inspect = () => clean(api, uuid, step('inspect.inspect'));
  const compare = (query = '') => api.call<any>('GET', `/wrought/v1/nodes/${uuid}/inventory-differences${query}`);
  await inspect();
  await inspect();
  const [oldest, ...others] = await inventoriesOf(api, uuid);
  expect(others).toEqual([]);

  machine.hardware.disks[0]!.serial = 'SPARE';
  await inspect();
  machine.hardware.memoryMib = 4096;
  await inspect();
  expect(await historyOf(api, uuid)).toContainEqual(
    expect.stringMatching(/^The hardware has changed: disk replaced: .* -> .*SPARE/),
  );
  expect((await compare()).values).toContainEqual({ path: '/memory/physical_mb', before: 8192, after: 4096 });
  expect((await compare()).hardware).not.toContainEqual(expect.objectContaining({ part: 'disk' }));
  expect((await compare(`?from=${oldest.uuid}`)).hardware).toContainEqual(
    expect.objectContaining({ part: 'disk', change: 'replaced' }),
  );
  expect(
    (await api.call<any>('GET', `/wrought/v1/nodes/${uuid}/inventories/${oldest.uuid}`)).inventory.memory.physical_mb,
  ).toBe(8192);

  await addDisk(machine, 9 * gibibyte);
  await inspect();
  const kept = await inventoriesOf(api, uuid);
  expect(kept).toHaveLength(3);
  expect(kept[0].changes).toEqual([expect.stringContaining('disk added')]);
  await expectRefusal(compare(`?from=${oldest.uuid}`), 404, 'could not be found');
});

test('the scheduled refresh notices a change, and touches neither state, properties nor power', async () => {
  const api = operate((await serviceForTest({ set: { 'inventory.refresh_interval': 0.5 } })).url, { pollMs: 50 });
  const { machine, uuid } = await redfishNode(api);
  const inBand = await redfishNode(api, { inspect_interface: 'agent' });
  const { properties } = await api.drive(uuid, 'adopt');
  await expect.poll(() => inventoriesOf(api, uuid)).toHaveLength(1);
  await addDisk(machine, 16 * gibibyte);
  await expect
    .poll(() => historyOf(api, uuid))
    .toContainEqual(expect.stringContaining('The hardware has changed: disk added'));

  await api.set(uuid, 'driver_info/redfish_password', 'wrong');
  await expect.poll(() => historyOf(api, uuid)).toContainEqual(expect.stringContaining('Step inspect.inspect failed'));
  const node = await api.node(uuid);
  expect(node).toMatchObject({ provision_state: 'active', maintenance: false, last_error: null });
  expect(node.properties).toEqual(properties);
  expect(story(machine)).toEqual([]);
  expect(await inventoriesOf(api, inBand.uuid)).toEqual([]);
});

test("a fleet's refreshes are spread over the interval", () => {
  const [day, now] = [86_400_000, 1_800_000_000_000];
  const perHour = Array<number>(24).fill(0);
  for (let node = 0; node < 2400; node++)
    perHour[Math.floor((now - lastMoment(`node-${node}`, day, now)) / 3_600_000)]!++;
  expect(perHour).toHaveLength(24);
  expect(Math.max(...perHour)).toBeLessThan(140);
  const uuid = randomUUID();
  expect(lastMoment(uuid, day, now + day) - lastMoment(uuid, day, now)).toBeCloseTo(day, 0);
});
