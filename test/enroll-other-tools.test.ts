// Enrolling from other tools' files, and from sheets whose columns could mislead. Only a lab's BMC is ever contacted.
import { readFileSync } from 'node:fs';
import { describe, expect, onTestFinished, test } from 'vitest';
import type { JsonObject } from '../src/base/json.ts';
import { packagePath } from '../src/base/package.ts';
import { createClient } from '../src/client/index.ts';
import type { Remark } from '../src/model/enrollment.ts';
import { withStore } from '../src/server/open.ts';
import { apiForSuite } from './support/api.ts';
import { machineForTest } from './support/lab.ts';
import { wrought } from './support/service.ts';
import { lacksShared, sharedPath } from './support/shared.ts';

const api = apiForSuite();
const client = () => createClient({ url: api.service().url });
const samplePath = (name: string) => packagePath('test', 'fixtures', 'other-tools', name);
const sample = (name: string) => readFileSync(samplePath(name), 'utf8');
const said = (remarks: Remark[]) => remarks.map(({ column, message }) => `${column}: ${message}`);
const matching = (...patterns: RegExp[]) => patterns.map((pattern) => expect.stringMatching(pattern));

/** A file, or the cells of one row. */
type Input = string | JsonObject;

/** The stored nodes have their passwords, and their MACs as `macs`. */
async function enroll(input: Input, more = {}) {
  const content = typeof input === 'string' ? { file: Buffer.from(input) } : { rows: [input] };
  const result = await client().enroll({ ...content, cells: true, ...more });
  expect(JSON.stringify(result)).not.toContain('hunter2');
  const uuids = result.rows.flatMap(({ uuid }) => uuid ?? []);
  const nodes = await withStore({ dataDir: api.service().dataDir }, (store) =>
    Promise.all(
      uuids.map(async (uuid) => ({
        ...(await store.nodes.get(uuid))!,
        macs: (await store.ports.list({ where: { node_uuid: uuid } })).map(({ address }) => address).sort(),
      })),
    ),
  );
  for (const { extra } of nodes) expect(JSON.stringify(extra)).not.toContain('hunter2');
  return { ...result, nodes };
}

async function enrollOnce(input: Input) {
  const result = await enroll(input);
  onTestFinished(async () => {
    for (const { uuid } of result.nodes) await api.ok('DELETE', `/v1/nodes/${uuid}`);
  });
  return result;
}

const ipmi = (ipmi_address: string, ipmi_username: string, more = {}) => ({
  driver: 'ipmi',
  driver_info: { ipmi_address, ipmi_username, ipmi_password: 'hunter2', ...more },
});
const redfish = (host: string, redfish_username: string, more = {}) => ({
  driver: 'redfish',
  driver_info: { redfish_address: `https://${host}`, redfish_username, redfish_password: 'hunter2', ...more },
});
/** Unlike a plain object in toMatchObject, it allows no other keys. */
const only = (value: object) => ({ asymmetricMatch: (actual: unknown) => (expect(actual).toEqual(value), true) });
const mac = (...ends: string[]) => ends.map((end) => `52:54:00:${end}`);

test.each<[string, string, object[], RegExp[]]>([
  [
    'netbox-export.csv',
    'NetBox',
    [
      {
        name: 'nb-ui-1',
        owner: null,
        driver_info: only({ redfish_address: 'https://127.2.0.1' }),
        extra: { ip_address: '127.1.0.1/24', rack: 'A3', serial_number: 'SN-1', owner: 'Facilities' },
        disk_record: { serials_unchecked: ['SN-1'] },
      },
      { driver_info: only({ redfish_address: 'https://[::1]' }) },
    ],
    [],
  ],
  ['netbox-import.csv', 'NetBox', [{ ...redfish('127.2.0.2', 'root'), macs: mac('a1:00:02') }], []],
  [
    'netbox-api.json',
    'the NetBox API',
    [
      {
        ...redfish('127.2.0.3', 'root'),
        owner: null,
        properties: only({ root_device: { name: '/dev/sdb' } }),
        extra: { site: 'West', rack: 'A3', position: 12, type: 'X1', tags: ['gpu'], serial: 'SN-3' },
      },
    ],
    [],
  ],
  [
    'instackenv.yaml',
    'TripleO',
    [
      {
        ...ipmi('127.2.1.1', 'admin', { ipmi_port: 6231 }),
        macs: mac('a2:00:01'),
        extra: only({}),
        properties: only({
          cpus: 8,
          memory_mb: 65_536,
          local_gb: 400,
          cpu_arch: 'x86_64',
          capabilities: 'boot_mode:uefi,profile:compute',
          root_device: { serial: 'DISK-B' },
        }),
      },
      {
        ...redfish('127.2.1.2:8443', 'admin', { redfish_system_id: '/redfish/v1/Systems/2', redfish_verify_ca: false }),
        properties: { capabilities: 'node:control-0' },
        macs: mac('a2:00:02'),
      },
      redfish('127.2.1.3', 'admin'),
    ],
    [],
  ],
  [
    'bifrost.yaml',
    'Bifrost',
    [
      {
        name: 'bf-old',
        ...ipmi('127.2.2.1', 'admin', { deploy_kernel: 'http://127.0.0.1/kernel' }),
        properties: only({ cpu_arch: 'x86_64', memory_mb: 16_384, local_gb: 200, cpus: 4 }),
        extra: only({ ipv4_address: '127.1.2.1' }),
        macs: mac('a3:00:01'),
      },
      { ...redfish('127.2.2.2', 'admin'), properties: only({ root_device: { wwn: '0x5000c500a0b1c2d3' } }) },
    ],
    [],
  ],
  [
    'eks-hardware.csv',
    'EKS Anywhere',
    [
      { ...redfish('127.2.3.1', 'admin'), properties: { root_device: { name: '/dev/sda' } }, macs: mac('a4:00:01') },
      { ...ipmi('127.2.3.2', 'admin', { ipmi_port: 6230 }), properties: { root_device: { name: '/dev/nvme0n1' } } },
    ],
    [],
  ],
  [
    'maas.txt',
    'MAAS',
    [
      {
        name: 'maas-1',
        owner: null,
        ...ipmi('127.2.4.1', 'maas', { ipmi_cipher_suite: '17', ipmi_priv_level: 'ADMINISTRATOR' }),
        properties: only({
          cpu_arch: 'aarch64',
          cpus: 64,
          memory_mb: 262_144,
          capabilities: 'boot_mode:uefi',
          root_device: { serial: 'DISK-C' },
        }),
        extra: only({ maas_system_id: 'a1b2c3', zone: 'west', serial: 'SN-4' }),
        macs: mac('a5:00:01', 'a5:00:02'),
      },
      {
        ...redfish('127.2.4.2', 'maas', { redfish_system_id: '/redfish/v1/Systems/1' }),
        properties: only({ cpu_arch: 'x86_64' }),
      },
    ],
    [/MAAS has a system deployed on it/],
  ],
  [
    'install-config.yaml',
    'OpenShift',
    [
      {
        ...redfish('127.2.5.1', 'root', { redfish_verify_ca: false }),
        driver: 'idrac',
        boot_interface: 'idrac-redfish-virtual-media',
        properties: only({
          capabilities: 'boot_mode:uefi,secure_boot:true',
          root_device: { serial: 's== 0012', size: '>= 200' },
        }),
        extra: only({ role: 'master' }),
        macs: mac('a6:00:01'),
      },
      { ...ipmi('127.2.5.2', 'root', { ipmi_port: 6230 }), properties: { root_device: { hctl: 's== 0:2:0:0' } } },
    ],
    [],
  ],
  [
    'agent-config.yaml',
    'OpenShift',
    [
      {
        name: 'agent-1',
        ...redfish('127.2.6.1', 'root'),
        properties: { root_device: only({ by_path: 's== /dev/disk/by-path/pci-0000:01:00.0-scsi-0:2:0:0' }) },
        macs: mac('a7:00:01', 'a7:00:02'),
      },
    ],
    [/^networkConfig: It is left out/],
  ],
  [
    'bare-metal-hosts.yaml',
    'Metal³',
    [
      {
        name: 'bmh-1',
        ...ipmi('127.2.7.1', 'root'),
        automated_clean: false,
        properties: only({ capabilities: 'boot_mode:bios', root_device: { name: 's== /dev/sdc' } }),
        macs: mac('a8:00:01'),
      },
    ],
    [/has a system deployed on it/, /^spec.image: .*wrought apply/],
  ],
  [
    'warewulf-4.4.conf',
    'Warewulf',
    [{ name: 'ww-old', ...ipmi('127.2.8.1', 'admin', { ipmi_protocol_version: '1.5' }), macs: mac('a9:00:01') }],
    [],
  ],
  [
    'warewulf-4.6.conf',
    'Warewulf',
    [
      {
        ...ipmi('127.2.8.2', 'operator', { ipmi_port: 6230 }),
        description: 'Row 4',
        properties: only({}),
        extra: only({ image: 'rocky-9', profiles: ['default', 'gpu'] }),
        macs: mac('a9:00:02'),
      },
    ],
    [/^disks: It is left out/],
  ],
])('%s is read as a file from %s', async (file, tool, nodes, warnings) => {
  const result = await enrollOnce(sample(file));
  expect([said(result.mistakes), said(result.warnings)]).toEqual([[], matching(...warnings)]);
  expect(result).toMatchObject({ tool, nodes });
  expect((await enroll(sample(file))).rows.map(({ action }) => action)).toEqual(nodes.map(() => 'unchanged'));
});

test('the command says whose file it read', async () => {
  const { stdout } = await wrought(['enroll', samplePath('maas.txt'), '--dry-run', '--url', api.service().url]);
  expect(stdout).toMatch(/^Read as a file from MAAS[^]*2 to create/);
});

const bmc = '127.3.0.1';

test.each<[Record<string, string>, object, RegExp?]>([
  [{ ADMIN_MAC: '52:54:00:b0:00:01', BMC_MAC: '52:54:00:b0:00:02' }, { macs: mac('b0:00:01') }, /BMC's own MAC/],
  [{ mac: '52:54:00:b0:00:01', uplink: '5254.00b0.0002' }, { macs: mac('b0:00:01') }, /^uplink: .*"mac 2"/],
  [{ IP: '127.3.0.2', 'Mgmt IP': '127.3.0.3' }, { driver_info: only({ redfish_address: `https://${bmc}` }) }],
  [{ 'BMC port': '623' }, { driver: 'ipmi', driver_info: { ipmi_port: 623 } }],
  [{ 'BMC port': 'Gi1/0/7' }, { extra: { bmc_port: 'Gi1/0/7' } }],
  [{ 'OS Disk': 'nvme1n1' }, { properties: { root_device: { name: '/dev/nvme1n1' } } }],
  [{ 'Boot disk serial': '0012' }, { properties: { root_device: { serial: '0012' } } }],
  [
    { install_disk: '/dev/disk/by-id/wwn-0x5000c500a0b1c2d3' },
    { properties: { root_device: { wwn: '0x5000c500a0b1c2d3' } } },
  ],
  [
    { disk: '2 x 960 GB', 'Boot disk size': '960' },
    { properties: only({}), extra: { disk: '2 x 960 GB' } },
  ],
  [{ root_device: 'sda', data: '/dev/sdb' }, { extra: { data: '/dev/sdb' } }, /^data: It is only kept/],
  [{ notes: 'password=hunter2' }, { extra: only({}) }, /^notes: It looks secret/],
  [{ console: 'https://root:hunter2@127.3.0.9' }, { extra: only({}) }, /looks secret/],
  [{ notes: '{"ipmi": {"password": "hunter2"}}' }, { extra: only({}) }, /looks secret/],
  [{ Comments: 'was 52:54:00:b0:00:09' }, { macs: [] }, /^Comments: It is only kept/],
  [{ Kennwort: 'hunter2' }, { extra: only({}) }, /name it "password"/],
  [{ root: 'Ahunter2!x' }, { extra: only({}) }, /looks secret/],
  [{ contact: 'Ops1@example.com' }, { extra: { contact: 'Ops1@example.com' } }],
  [{ 'RAM (MB)': '65,536', local_gb: '1,920' }, { properties: { memory_mb: 65_536, local_gb: 1920 } }],
  [{ memory_mb: '65.536', local_gb: '4.000' }, { properties: { memory_mb: 65_536, local_gb: 4000 } }],
  [{ memory_mb: '1 048 576', cpus: '16,00' }, { properties: { memory_mb: 1_048_576, cpus: 16 } }],
  [{ memory_mb: '131,072.00', cpus: '4.000' }, { properties: { memory_mb: 131_072, cpus: 4 } }],
])('a sheet with %j', async (cells, node, warning) => {
  const { mistakes, warnings, nodes } = await enrollOnce({ name: 'own', bmc, ...cells });
  expect([said(mistakes), said(warnings)]).toEqual([[], warning ? matching(warning) : []]);
  expect(nodes).toMatchObject([node]);
});

test.each<[Input, RegExp]>([
  ...['IP', 'ip_address', 'Address', 'Management IP', 'IPv4 Address'].map((header): [Input, RegExp] => [
    { name: 'x', [header]: bmc, user: 'root', password: 'hunter2' },
    new RegExp(`"${header}" could be the host's address or the BMC's`),
  ]),
  [`- {name: x, driver: ipmi, ip: ${bmc}}`, /"ip" could be the host's/],
  [{ name: 'x', bmc, 'Storage MAC': '52:54:00:b0:00:03' }, /rename it to "mac"/],
  [{ name: 'x', bmc, eth0: '52-54-00-B0-00-03' }, /rename it to "mac"/],
  [{ name: 'x', bmc, target: '/dev/sdb' }, /rename it to "root_device"/],
  [{ name: 'x', bmc, disk_serial: 'S3Z8' }, /"root_device.serial"/],
  [{ name: 'x', bmc, root_devcie: 'first' }, /Did you mean "root_device"/],
  [{ name: 'x', bmc, eth0: '525400B00003' }, /rename it to "mac"/],
  [{ name: 'x', bmc, 'Disk S/N': 'S3Z8' }, /"root_device.serial"/],
  [{ name: 'x', pm_addr: bmc, pm_prot: '6231' }, /Did you mean "pm_port"/],
  [{ name: 'x', bmc, capabilites: 'boot_mode:bios' }, /Did you mean "capabilities"/],
  [{ name: 'x', bmc, 'Boot mdoe': 'bios' }, /Did you mean "boot_mode"/],
  [{ name: 'x', bmc, capabilities: 'boot_mode:uefy' }, /uefi or bios/],
  [{ name: 'x', driver_info: { power: { ipmi_address: bmc, ipmi_pasword: 'hunter2' } } }, /mean "ipmi_password"/],
  [{ name: 'x', driver_info: { ipmi_address: bmc, ipmi_prot: 6230 } }, /Did you mean "ipmi_port"/],
  [{ name: 'x', driver: 'ipmi', driver_info: { ipmi_username: 'a' }, ipv4_address: bmc }, /under "driver_info"/],
  [`nodes: {x: {ipmi: {ipaddr: ${bmc}}, network devices: {a: {hwadr: x}}}}`, /Did you mean "hwaddr"/],
  [{ name: 'x', bmc, root_disk: '/dev/sda1' }, /a whole disk/],
  [{ name: 'x', bmc: `${bmc}:8443`, bmc_port: '443' }, /another port/],
  [{ name: 'x', bmc, local_gb: '1,920' }, /decimals or between thousands/],
  [{ name: 'x', bmc, cpus: '4.000' }, /decimals or between thousands/],
  [{ name: 'x', bmc, memory_mb: '65,536', local_gb: '447.125' }, /whole number/],
  [sample('maas.txt').split('\n{')[0]!, /machines power-parameters/],
  [sample('agent-config.yaml').replace(/.*bmc:.*\n/, ''), /Give the host a "bmc"/],
  [sample('agent-config.yaml').replace('deviceName', 'devicName'), /Did you mean "deviceName"/],
  [sample('netbox-api.json').replace(/"oob_ip".*/, '"oob_ip": null,'), /an OOB IP in NetBox/],
  [sample('eks-hardware.csv').replace(/^([^,]*),[^,]*(,[^,]*,[^,]*),[^,]*/gm, '$1$2'), /host's own address.*"bmc_ip"/],
])('misleading file %# is refused, with its fix', async (input, message) => {
  const { applied, mistakes } = await enroll(input);
  expect([applied, ...new Set(mistakes.map((each) => message.test(each.message) || each.message))]).toEqual([
    false,
    true,
  ]);
});

test('a misspelt key that would not be read gets a warning', async () => {
  const { warnings } = await enrollOnce(`nodes: {typo: {ipmi: {ipaddr: ${bmc}, prot: 1, pasword: hunter2}}}`);
  expect(said(warnings)).toEqual(matching(/Did you mean "ipmi.port"/, /Did you mean "ipmi.password"/));
});

test("a network's mask is not taken for the system, nor the BMC's MAC for a port", async () => {
  const { nodes } = await enrollOnce({ name: 'masked', bmc: `${bmc}/255.255.255.0`, 'MAC (BMC)': '52:54:00:b0:00:09' });
  expect(nodes).toMatchObject([{ driver_info: only({ redfish_address: `https://${bmc}` }), macs: [] }]);
});

test('a nested BMC is opened, and a port keeps its fields when its MAC is listed twice', async () => {
  const address = '52:54:00:b0:00:07';
  const { nodes } = await enrollOnce({
    name: 'nested',
    ipmi: { address: bmc, user: 'root', password: 'hunter2', port: 6230 },
    mac: address,
    ports: [{ address, physical_network: 'a' }],
    deep: '['.repeat(50_000) + ']'.repeat(50_000),
  });
  expect(nodes).toMatchObject([ipmi(bmc, 'root', { ipmi_port: 6230 })]);
  expect((await api.ok('GET', '/v1/nodes/nested/ports/detail')).ports).toMatchObject([{ physical_network: 'a' }]);
});

test("an address that could be the host's does not move a stored node's BMC", async () => {
  await enrollOnce({ name: 'kept', bmc });
  const { nodes, warnings } = await enroll({ name: 'kept', IP: '127.3.0.2' });
  expect(nodes).toMatchObject([{ driver_info: { redfish_address: `https://${bmc}` } }]);
  expect(said(warnings)).toEqual(matching(/could be the host's/));
});

describe.each(['redfish', 'ipmi'] as const)("a sheet's serial number, over %s,", (protocol) => {
  async function machine() {
    const { node, hardware } = await machineForTest({ bmc: protocol });
    const name = `serial-${crypto.randomUUID().slice(0, 8)}`;
    const row = (serial: string, manage: boolean) => enroll({ ...node, name, 'Service Tag': serial }, { manage });
    return { name, row, serial: hardware.serial };
  }

  test("is compared with the BMC's at once with manage, and a corrected one ends the doubt", async () => {
    const { name, row, serial } = await machine();
    expect(said((await row('OTHER1', true)).warnings)).toEqual(matching(/^Service Tag: .*but the file said OTHER1/));
    await api.reaches(`/v1/nodes/${name}`, { provision_state: 'manageable' });
    await expect(
      client().request('PUT', `/v1/nodes/${name}/states/provision`, { body: { target: 'provide' } }),
    ).rejects.toThrow(serial);
    expect(await row(serial.toLowerCase(), true)).toMatchObject({ warnings: [], nodes: [{ machine_doubt: null }] });
  });

  test('is compared when the node is verified later', async () => {
    const { name, row, serial } = await machine();
    await row('OTHER2', false);
    await api.ok('PUT', `/v1/nodes/${name}/states/provision`, { target: 'manage' });
    await api.reaches(`/v1/nodes/${name}`, { provision_state: 'manageable' });
    expect((await client().disks.get(name)).machine_doubt).toContain(
      `serial number ${serial}, but the file said OTHER2`,
    );
  });
});

describe.skipIf(lacksShared('cases'))('files rebuilt from public reports', () => {
  test.each<[string, object]>([
    [
      'eks-hardware.csv',
      { bmc_address: expect.stringContaining('192.0.2.11'), properties: { root_device: { name: '/dev/sda' } } },
    ],
    ['netbox-devices.csv', { driver_info: only({ redfish_address: 'https://192.0.2.8' }) }],
    [
      'instackenv.json',
      {
        driver: 'ipmi',
        driver_info: { ipmi_port: 6231 },
        properties: { root_device: { serial: 'DISK-B' } },
        extra: only({}),
      },
    ],
    ['bifrost.json', { driver_info: { ipmi_address: '192.0.2.30' }, properties: { memory_mb: 16_384 } }],
  ])('%s', async (file, node) => {
    const { mistakes, nodes } = await enrollOnce(readFileSync(sharedPath('cases', file), 'utf8'));
    expect([mistakes, nodes[0]]).toMatchObject([[], node]);
  });
});
