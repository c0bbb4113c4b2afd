// Real BMCs, replayed. The right answers were worked out apart from this code.
import { readFileSync } from 'node:fs';
import { describe, expect, onTestFinished, test } from 'vitest';
import type { Json, JsonObject } from '../../src/base/json.ts';
import { valueIfKnown } from '../../src/base/reading.ts';
import type { OnWrite } from '../../src/base/write-report.ts';
import { driversForTest, failureOf, noAbort } from '../support/drivers.ts';
import { lacksShared, sharedPath } from '../support/shared.ts';

const missing = lacksShared('redfish');
const machines: Record<string, any> = missing
  ? {}
  : JSON.parse(readFileSync(sharedPath('redfish', 'expected.json'), 'utf8')).machines;
const systems = Object.entries(machines).flatMap(([file, { systems }]) =>
  systems.map((system: any) => ({ file, ...system })),
);

async function replay(file: string, info: JsonObject = {}, onWrite?: OnWrite) {
  const { startReplay } = await import(sharedPath('redfish', 'replay.mjs'));
  const { url, close } = await startReplay(sharedPath('redfish', file));
  onTestFinished(close);
  const drivers = driversForTest();
  const node = drivers.node(
    'redfish',
    {
      redfish_address: url,
      redfish_username: 'root',
      redfish_password: 'calvin',
      ...info,
    },
    { raid_interface: 'redfish' },
  );
  return drivers.bind(node, undefined, onWrite);
}

describe.skipIf(missing)('recordings', () => {
  test.each([
    ['dell-r750-idrac9-v6', null],
    ['hpe-dl380a-gen11-ilo6', { selfTest: 'over', stage: 'FinishedPost', isOfThisStart: true }],
    ['lenovo-sr670v2-xcc', { selfTest: 'over', stage: 'BootingOSOrInUndetectedOS', isOfThisStart: true }],
    [
      'supermicro-sys821ge-x13',
      { selfTest: 'over', stage: 'SystemHardwareInitializationComplete', isOfThisStart: false },
    ],
  ])('%s shows its boot progress', async (name, progress) => {
    expect(await (await replay(`${name}.json.gz`)).management.readBootProgress!(noAbort)).toEqual(progress);
  });

  test.each([
    ['dell-r750-idrac9-v6', []],
    ['hpe-dl380a-gen11-ilo6', ['1']],
    ['hpe-dl385-gen10plus-ilo5', ['1']],
    ['lenovo-sr670v2-xcc', []],
    ['supermicro-sys821ge-x13', []],
  ])('%s shows its BIOS registry, its firmware and its RAID volumes', async (name, levels) => {
    const { bios, firmware, raid } = await replay(`${name}.json.gz`);
    const attributes = valueIfKnown(await bios!.read(noAbort))!;
    const choices = attributes.filter(({ registry }) => registry.attribute_type === 'Enumeration');
    const valid = choices.filter(({ value, registry }) => (registry.allowable_values as Json[]).includes(value));
    expect(valid.length).toBeGreaterThan(Math.max(50, choices.length * 0.9));
    const version = expect.stringMatching(/\d/);
    expect((await firmware!.read(noAbort)).onBoard).toMatchObject([
      { name: 'bios', version },
      { name: 'bmc', version },
    ]);
    expect(
      valueIfKnown(await raid!.read(noAbort))!.flatMap(({ volumes }) => volumes.map(({ level }) => level)),
    ).toEqual(levels);
  });

  test.each(systems)('$file $path', async (expected) => {
    const { inspect, power, management } = await replay(expected.file, { redfish_system_id: expected.path });
    const { inventory, plugin_data } = (await inspect.collect!(noAbort)) as any;
    expect({
      memory_mib: inventory.memory?.physical_mb ?? null,
      logical_cpus: inventory.cpu?.count ?? null,
      cpu_arch: inventory.cpu?.architecture ?? null,
      macs: inventory.interfaces?.map((nic: any) => nic.mac_address).sort() ?? null,
      other_macs: plugin_data.other_adapter_macs?.sort() ?? [],
      sizes: inventory.disks?.map((disk: any) => disk.size ?? null).sort((a: number, b: number) => a - b) ?? null,
    }).toEqual({
      memory_mib: expected.memory_mib,
      logical_cpus: expected.logical_cpus,
      cpu_arch: expected.cpu_arch,
      macs: expected.macs,
      other_macs: expected.macs_only_in_network_adapters,
      sizes: expected.drives?.sizes_bytes ?? null,
    });
    // A system that says nothing of itself is described by its chassis.
    const { manufacturer = null, product_name: model = null, serial_number: serial = null } = inventory.system_vendor;
    if (expected.manufacturer === null)
      expect({ manufacturer, model }).toEqual({ manufacturer: 'NVIDIA', model: 'GB200 NVL' });
    else if (manufacturer === 'Dell Inc.')
      expect({ model, serial }).toEqual({ model: expected.model, serial: 'F54P1G3' });
    else expect(expected).toMatchObject({ manufacturer, model, serial });
    expect(JSON.stringify(inventory)).not.toMatch(/:(null|""|\[\]|\{\})/);

    expect(await power.read(noAbort)).toBe(`power ${expected.power_state.toLowerCase()}`);
    const discs = (await management.media!.list(noAbort)).filter((slot) => slot.media_types.includes('CD'));
    const own = expected.virtual_media_cd.filter((path: string) => path.startsWith(expected.path));
    expect(discs).toHaveLength(own.length || expected.virtual_media_cd.length);
    // The recording refuses every write, so 405 shows that the action and its type were found.
    const { message } = await failureOf(power.request('power off', 'hard', noAbort));
    expect(message).toMatch(expected.reset_types ? /ComputerSystem.Reset with HTTP 405/ : /has no power control/);
  });

  test.each([
    ['nvidia-dgxh100-ami.json.gz', '/redfish/v1/systems/dgx'],
    ['nvidia-gb200-openbmc.json.gz', '/redfish/v1/systems/system_0'],
  ])('the GPU board of %s is not taken for a second server', async (file, system) => {
    const { management } = await replay(file);
    expect(await management.identify!(noAbort)).toMatchObject({ system });
    expect(await management.supportedBootDevices(noAbort)).toEqual(expect.arrayContaining(['pxe', 'disk', 'cdrom']));
  });

  test('among four blades none is guessed', async () => {
    const { message } = await failureOf((await replay('dmtf-bladed.json.gz')).power.read(noAbort));
    for (const { path } of machines['dmtf-bladed.json.gz'].systems) expect(message).toContain(path);
    expect(message).toMatch(/several servers.*redfish_system_id/);
  });

  test.each([
    ['bios', '/redfish/v1/Systems/1'],
    ['bmc', '/redfish/v1/Managers/1'],
  ])("an update of the X13's %s names a target from its list", async (component, target) => {
    const ways: string[] = [];
    const { firmware } = await replay('supermicro-sys821ge-x13.json.gz', {}, ({ failures }) =>
      ways.push(...failures.map(({ way }) => way)),
    );
    await expect(firmware!.updateFromUrl(component, 'http://127.0.0.1:1/image', noAbort)).rejects.toThrow('HTTP 405');
    expect(ways).toEqual([`SimpleUpdate for ${target}`]);
  });

  test("Dell's service tag is its first serial number", async () => {
    const { management } = await replay('dell-r750-idrac9-v6.json.gz');
    expect((await management.identify!(noAbort)).serials).toEqual(['F54P1G3', 'CNIVC0014M0388']);
  });

  test.each([
    ['hpe-dl385-gen10plus-ilo5.json.gz', '0538'],
    ['hpe-dl380a-gen11-ilo6.json.gz', '0538'],
    ['lenovo-sr670v2-xcc.json.gz', '0522'],
  ])('the Matrox display of %s has one spelling', async (file, product_id) => {
    const { inventory } = await (await replay(file)).inspect.collect!(noAbort);
    expect(inventory.pci_devices).toContainEqual(
      expect.objectContaining({ vendor_id: '102b', product_id, class: '030000' }),
    );
  });

  test("Intel's missing drive, listed 32 times, is one warning", async () => {
    const { warnings } = await (await replay('intel-s2600bpb.json.gz')).inspect.collect!(noAbort);
    expect(warnings).toEqual([
      expect.stringContaining('/Chassis/RackMount with HTTP 404'),
      expect.stringMatching(/Drives.* with HTTP 404/),
    ]);
  });
});
