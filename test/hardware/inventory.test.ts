// Out-of-band inspection of the lab's BMC, with its answers bent.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { TransientError } from '../../src/base/retry.ts';
import { componentPaths } from '../../src/lab/bmc/components.ts';
import { type BmcReply, problem } from '../../src/lab/bmc/exchange.ts';
import { paths } from '../../src/lab/bmc/state.ts';
import { driversForTest, failureOf, noAbort } from '../support/drivers.ts';
import { machineForTest } from '../support/lab.ts';

const GiB = 1024 ** 3;
const drive = (number: number) => `${componentPaths.Storage}/1/Drives/${number}`;

async function setUp() {
  const machine = await machineForTest({ disks: [8 * GiB, 16 * GiB] });
  const { inspect } = driversForTest({ 'redfish.connection_attempts': 1 }).redfish(machine.node.driver_info);
  /** A change for a path is a whole reply, or properties to lay over the real ones. */
  function collect(changes: Record<string, BmcReply | object> = {}): Promise<any> {
    machine.bmc.faults.intercept = async (request, pass) => {
      const change = changes[request.path];
      if (change && 'status' in change) return change as BmcReply;
      const reply = await pass(request);
      return change ? { status: 200, body: { ...(reply.status === 200 && reply.body), ...change } } : reply;
    };
    return inspect.collect!(noAbort);
  }
  return { ...machine, collect };
}

const nics = (...bodies: object[]) => ({
  [componentPaths.EthernetInterfaces]: {
    Members: bodies.map((body, index) => ({ '@odata.id': `/nic/${index}`, ...body })),
  },
});

test('a lab machine, with one request for each collection', async () => {
  const { hardware, bmc, collect } = await setUp();
  expect(await collect()).toMatchObject({
    inventory: {
      cpu: { architecture: 'x86_64', count: 4, socket_count: 1, frequency: '2000' },
      memory: { physical_mb: 8192, modules: [{ slot: 'DIMM 1', size_mb: 8192 }] },
      disks: hardware.disks.map(({ bytes, serial }) => ({ size: bytes, serial, rotational: false, tran: 'sata' })),
      interfaces: [{ name: 'NIC1', mac_address: hardware.macs[0], has_carrier: true, speed_mbps: 1000 }],
      system_vendor: { serial_number: hardware.serial, system_uuid: hardware.uuid },
      boot: { current_boot_mode: 'uefi' },
    },
    warnings: [],
  });
  expect(bmc.requests.filter((request) => /DIMM1|CPU1|NIC1/.test(request))).toEqual([]);
});

test('a BMC that advertises $expand and refuses it', async () => {
  const { bmc, collect, node } = await setUp();
  const expected = await collect();
  bmc.faults.intercept = (request, pass) =>
    request.query.has('$expand') ? problem(501, 'QueryNotSupported', 'No.') : pass(request);
  expect(await driversForTest().redfish(node.driver_info).inspect.collect!(noAbort)).toEqual(expected);
});

test.each([404, 403, 500, 0])('a drive that answers %d costs that drive', async (status) => {
  const { inventory, warnings } = await (await setUp()).collect({ [drive(1)]: { status } });
  expect(inventory.disks).toMatchObject([{ size: 16 * GiB }]);
  expect(warnings).toHaveLength(1);
});

test('odd values cost that value, and the summary makes up for a lost module', async () => {
  const { inventory, warnings } = await (await setUp()).collect({
    [drive(1)]: { CapacityBytes: 'big' },
    [drive(2)]: { Name: 'Disk 1', Identifiers: [{ DurableName: '5000C500A1B2C3D4', DurableNameFormat: 'NAA' }] },
    [componentPaths.Memory]: { Members: [{ '@odata.id': '/gone' }, { '@odata.id': '/half', CapacityMiB: 4096 }] },
  });
  expect(inventory.disks[0]).not.toHaveProperty('size');
  expect(inventory.disks[1]).toMatchObject({ name: 'Disk 1 (2)', wwn: '0x5000c500a1b2c3d4' });
  expect(inventory.memory.physical_mb).toBe(8192);
  expect(warnings).toEqual([expect.stringContaining('is "big"'), expect.stringContaining('/gone')]);
});

test('only real, distinct MACs become interfaces', async () => {
  const { inventory, warnings } = await (await setUp()).collect(
    nics(
      { MACAddress: '20:00:00:25:B5:00:00:0F' },
      { MACAddress: '00:00:00:00:00:00' },
      { MACAddress: 'Not Available' },
      { MACAddress: 'BE:3A:F2:B6:05:9F', Links: { HostInterface: { '@odata.id': '/host' } } },
      { MACAddress: '', PermanentMACAddress: 'AC-1F-6B-18-A4-5A', Status: { State: 'Disabled' } },
      { MACAddress: 'ac1f6b18a45a' },
    ),
  );
  expect(inventory.interfaces).toEqual([{ name: '4', mac_address: 'ac:1f:6b:18:a4:5a' }]);
  expect(warnings).toEqual(Array(3).fill(expect.stringContaining('is not a MAC address')));
});

test("without NICs of the system, those of its chassis's adapters count, with their neighbours", async () => {
  const mac = '58:a2:e1:03:96:f2';
  const LLDPReceive = {
    ChassisId: '1C:34:DA:00:00:01',
    ChassisIdSubtype: 'MacAddr',
    PortId: '73:77:70:31',
    PortIdSubtype: 'IfName',
  };
  const adapters = (systems: string[]) => ({
    ...nics(),
    [paths.chassis]: {
      NetworkAdapters: { '@odata.id': '/adapters' },
      Links: { ComputerSystems: systems.map((path) => ({ '@odata.id': path })) },
    },
    '/adapters': {
      Members: [
        {
          '@odata.id': '/adapter',
          NetworkDeviceFunctions: { '@odata.id': '/functions' },
          Ports: { '@odata.id': '/ports' },
        },
      ],
    },
    '/functions': {
      Members: [{ '@odata.id': '/functions/f0', NetDevFuncType: 'Ethernet', Ethernet: { MACAddress: mac } }],
    },
    '/ports': { Members: [{ '@odata.id': '/ports/0', Ethernet: { AssociatedMACAddresses: [mac], LLDPReceive } }] },
  });
  const { collect } = await setUp();
  expect(await collect(adapters([paths.system]))).toMatchObject({
    inventory: { interfaces: [{ name: 'f0', mac_address: mac }] },
    plugin_data: { parsed_lldp: { f0: { switch_chassis_id: '1c:34:da:00:00:01', switch_port_id: 'swp1' } } },
  });
  expect((await collect(adapters([paths.system, '/neighbour']))).inventory).not.toHaveProperty('interfaces');
});

test('pages are followed, and a loop of them ends', async () => {
  const page = (name: string, next: string) => ({
    Members: [{ '@odata.id': `/${name}`, CapacityMiB: 1024 }],
    'Members@odata.nextLink': next,
  });
  const { inventory } = await (await setUp()).collect({
    [componentPaths.Memory]: page('a', '/page2'),
    '/page2': page('b', '/page2'),
  });
  expect(inventory.memory.physical_mb).toBe(2048);
});

test('a BMC that dies halfway gives no inventory', async () => {
  const { collect } = await setUp();
  const everyPart = Object.fromEntries(
    [...Object.values(componentPaths), paths.chassis].map((path) => [path, { status: 0 }]),
  );
  expect(await failureOf(collect(everyPart))).toBeInstanceOf(TransientError);
});

test('no value of any type fails an inspection', async () => {
  const { collect } = await setUp();
  const keys =
    'Id Name Status CapacityMiB CapacityBytes TotalThreads MACAddress Links Drives Devices Identifiers IPv4Addresses Model'.split(
      ' ',
    );
  const body = fc.dictionary(fc.constantFrom(...keys), fc.jsonValue({ maxDepth: 2 }), { minKeys: 5 });
  await fc.assert(
    fc.asyncProperty(body, async (odd) => {
      const lists = Object.values(componentPaths).map((path) => [
        path,
        { Members: [{ ...odd, '@odata.id': `${path}/1` }, odd, 7] },
      ]);
      const { inventory } = await collect({ ...Object.fromEntries(lists), [paths.system]: odd });
      expect(JSON.stringify(inventory)).not.toContain('\\u0000');
      expect(inventory.memory.physical_mb).toBeGreaterThan(0);
    }),
    { seed: 6, numRuns: 30 },
  );
});

const withDrives = (Drives: unknown) => ({
  [componentPaths.Storage]: { Members: [{ '@odata.id': `${componentPaths.Storage}/1` }] },
  [`${componentPaths.Storage}/1`]: { Drives },
});

test.each<[string, Record<string, BmcReply | object>, unknown]>([
  ['an empty list is none', withDrives([]), []],
  ['no list is unknown', withDrives(undefined), undefined],
  ['no controller is unknown', { [componentPaths.Storage]: { Members: [] } }, undefined],
  [
    'drives that cannot be read are unknown',
    Object.fromEntries([1, 2].map((number) => [drive(number), problem(500, 'InternalError', 'Later.')])),
    undefined,
  ],
])('disks: %s', async (_, changes, disks) => {
  const { collect } = await setUp();
  expect((await collect({ ...changes, [paths.system]: { PowerState: 'On' } })).inventory.disks).toEqual(disks);
  expect(await collect(changes), 'while the machine is off').toMatchObject({ notYet: expect.any(String) });
});
