// `wrought apply`, `get hosts` and `delete host` as people use them. Hosts are paused, so that no BMC is asked.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { run } from '../../src/base/spawn.ts';
import { createClient } from '../../src/client/index.ts';
import { apiForSuite } from '../support/api.ts';
import { imageOf, labHost } from '../support/hosts.ts';
import { expectRunning, imageForTest, isBootable, labSettings, machineForTest } from '../support/lab.ts';
import { executable, folderForTest } from '../support/service.ts';

const api = apiForSuite(() => ({ set: labSettings }));
const hosts = () => createClient({ url: api.service().url }).hosts;
const wrought = (...args: string[]) =>
  run(process.execPath, [executable, ...args, '--url', api.service().url], { accept: [0, 1, 2, 3] });

const sample = (name: string, number: number) => `apiVersion: v1
kind: Secret
metadata:
  name: ${name}-bmc
stringData:
  username: admin
  password: hunter2
---
apiVersion: metal3.io/v1alpha1
kind: BareMetalHost
metadata:
  name: ${name}
  labels:
    rack: 012
  annotations:
    baremetalhost.metal3.io/paused: ""
spec:
  online: true
  bootMACAddress: 52:54:00:12:34:${number}
  bmc:
    address: redfish://127.0.0.1:9/redfish/v1/Systems/${number}
    credentialsName: ${name}-bmc
  image:
    url: http://127.0.0.1:9/disk.qcow2
    checksum: ${'a'.repeat(64)}
`;

const good = sample('web', 10);
const attempt = (text: string, dry_run = false) => hosts().apply({ files: [{ name: 'rack.yaml', text }], dry_run });
const laughs = Array.from({ length: 9 }, (_, at) => `x${at + 1}: &x${at + 1} [${`*x${at}, `.repeat(9)}]`).join('\n');
const softwareRaid = (volumes: string) => `${good}  raid:\n    softwareRAIDVolumes: ${volumes}\n`;

test.each<[string, string, number, string]>([
  [
    'a misspelt field',
    good.replace('  image:', '  imge:'),
    23,
    'spec.imge is not a supported field. Did you mean "image"?',
  ],
  ['a field indented too little', good.replace('  online', 'online'), 18, 'not valid YAML'],
  ['a misspelt kind', good.replace('BareMetalHost', 'BareMetlHost'), 9, 'Did you mean "BareMetalHost"?'],
  ['a misspelt pause', good.replace('/paused', '/pause'), 16, 'Did you mean "baremetalhost.metal3.io/paused"?'],
  ['a forgotten ---', good.replace('---\n', ''), 8, 'put --- between documents'],
  ['a tab', good.replace('  password', '\tpassword'), 7, 'tab'],
  ['a password with a colon', good.replace('hunter2', 'hunter2: x'), 7, 'quotes'],
  ['a password like an alias', good.replace('hunter2', '*hunter2'), 7, 'quotes'],
  ['a password like an anchor', good.replace('hunter2', '&hunter2'), 7, 'quotes'],
  ['a password like a tag', good.replace('hunter2', '!hunter2'), 7, 'quotes'],
  [
    'a plain password in data',
    good.replace('stringData', 'data').replace('admin', 'YWRtaW4=').replace('hunter2', 'hunter2!'),
    7,
    'stringData',
  ],
  ['no password', good.replace('  password: hunter2\n', ''), 21, 'has no password'],
  ['a password in the address', good.replace('redfish://', 'redfish://admin:hunter2@'), 21, 'no user name or password'],
  ["a vendor's old protocol", good.replace('redfish://', 'irmc://'), 21, 'Use redfish://'],
  ['a short MAC', good.replace(':34:10', ''), 19, 'spec.bootMACAddress must be a MAC address'],
  ['a word for a flag', good.replace('online: true', 'online: maybe'), 18, 'spec.online must be true or false'],
  ['no checksum', good.replace(/ {4}checksum.*\n/, ''), 23, 'spec.image.checksum is missing'],
  ['a checksum of another type', `${good}    checksumType: sha512\n`, 25, 'spec.image.checksum'],
  ['a format that cannot be written', `${good}    format: vmdk\n`, 26, 'spec.image.format must be raw or qcow2'],
  ['a size with a unit', softwareRaid('[{level: 1, sizeGibibytes: 10Gi}]'), 27, 'with no unit'],
  ['a software RAID that cannot boot', softwareRaid('[{level: 0}]'), 27, 'level "1"'],
  [
    'too few drives',
    `${good}  raid:\n    hardwareRAIDVolumes: [{level: 5, numberOfPhysicalDisks: 2}]\n`,
    27,
    'from 2 drives',
  ],
  [
    'BIOS settings over IPMI',
    `${good.replace('redfish://', 'ipmi://')}  firmware: {sriovEnabled: true}\n`,
    26,
    'over IPMI',
  ],
  ['switch ports', `${good}  networkInterfaces: [{name: eth0}]\n`, 26, 'local_link_connection'],
  ['an unknown profile', `${good}  hardwareProfile: del\n`, 26, 'dell-raid'],
  [
    'NMState for the ramdisk',
    `${good}  preprovisioningNetworkDataName: net\n---\n{apiVersion: v1, kind: Secret, metadata: {name: net}, stringData: {nmstate: x}}`,
    26,
    'NMState is not read',
  ],
  ['a host twice', `${good}---\n${good.split('---\n')[1]}`, 30, 'rack.yaml:9 too'],
  ['one MAC for two hosts', `${good}---\n${sample('db', 11).replace('34:11', '34:10')}`, 45, 'belongs to node web'],
  [
    'one machine for two hosts',
    `${good}---\n${sample('db', 11).replace('Systems/11', 'Systems/10')}`,
    47,
    'host default/web',
  ],
  ['a no-break space', good.replace('apiVersion: v1', 'apiVersion:\u00a0v1'), 1, 'no-break space'],
  ['a Markdown fence', `\`\`\`yaml\n${good}\`\`\`\n`, 1, 'Markdown'],
  ['a title', `Rack 12\n---\n${good}`, 1, 'a comment'],
  ['nothing', '# empty\n', 1, 'no document'],
  ['aliases that multiply', `x0: &x0 ha\n${laughs}`, 3, 'more than 1000 aliases'],
  ['an alias of itself', 'a: &a [*a]', 1, 'nested more than 32'],
  ['endless nesting', '['.repeat(200_000), 1, 'nested more than 32'],
])('%s is refused with its line and its fix, and changes nothing', async (_name, text, line, words) => {
  const result = await attempt(text);
  expect(result).toMatchObject({
    applied: false,
    mistakes: [{ file: 'rack.yaml', line, message: expect.stringContaining(words) }],
  });
  expect(JSON.stringify(result)).not.toContain('hunter2');
  expect([await hosts().list(), (await api.ok('GET', '/v1/nodes')).nodes]).toEqual([[], []]);
});

test('what is not acted on is reported', async () => {
  const { notes, mistakes } = await attempt(
    `${good}  preprovisioningNetworkDataName: net\n  userData: {name: later}\n---\nkind: Namespace\n`,
    true,
  );
  expect(mistakes).toEqual([]);
  expect(notes.map(({ line, message }) => `${line} ${message}`)).toEqual([
    expect.stringMatching(/^29 kind Namespace is not supported/),
    expect.stringMatching(/^27 spec.userData names the Secret default\/later/),
    expect.stringMatching(/^26 spec.preprovisioningNetworkDataName names the Secret default\/net/),
    expect.stringMatching(/^26 spec.preprovisioningNetworkDataName reaches the ramdisk only on a virtual CD/),
  ]);
});

test('however a host is saved, it is the same host', async () => {
  expect(await attempt(good)).toMatchObject({ applied: true });
  const [listed] = await hosts().list();
  expect(listed?.metadata.labels).toEqual({ rack: '012' });
  const forms = [
    good.replaceAll('\n', '\r\n'),
    `\ufeff# Rack 12\n\n---\n${good}\n\n---\n`,
    good.replace('bootMACAddress', 'bootMacAddress').replace('52:54:00:12:34:10', '52-54-00-12-34-10'),
    good.replace('online: true', 'Online: "Yes"').replace('kind: Secret', 'kind: secret'),
    good.replace('stringData', 'data').replace('admin', 'YWRtaW4=').replace('hunter2', 'aHVudGVyMg=='),
    good.replace('  online: true', '  <<: {online: true}\n  raid: {hardwareRAIDVolumes: null}\n  userData:'),
    JSON.stringify([listed]),
  ];
  for (const text of forms) {
    const { documents, mistakes } = await attempt(text);
    expect([mistakes, [...new Set(documents.map(({ change }) => change))]], text).toEqual([[], ['unchanged']]);
  }
  expect(await hosts().list()).toEqual([listed]);
});

test('a registered host cannot be pointed at another machine', async () => {
  const [host, other] = [labHost(api.service().url, await machineForTest()), await machineForTest()];
  await host.apply({ inspectionMode: 'disabled' });
  await host.reaches('available');
  const bmc = { address: `redfish+${other.bmc.url}`, credentialsName: `${host.name}-bmc` };
  expect((await host.attempt({ bmc })).mistakes).toMatchObject([
    { message: expect.stringContaining('another machine') },
  ]);
  await hosts().delete('default', host.name, { keep_node: true });
  expect((await host.attempt({ bmc })).mistakes).toMatchObject([
    { message: expect.stringContaining('differs from the BMC') },
  ]);
});

test('from a folder to a deleted host, on the command line', async () => {
  const [machine, image, folder] = [await machineForTest(), await imageForTest(), join(folderForTest(), 'rack')];
  const host = labHost(api.service().url, machine);
  const file = join(folder, 'host.YAML');
  mkdirSync(folder);
  writeFileSync(file, Buffer.from(`\ufeff${host.text({ image: imageOf(image) })}`, 'utf16le'));
  writeFileSync(join(folder, 'README.md'), 'Not a manifest.');

  const planned = await wrought('apply', '-f', folder, '--dry-run');
  expect(planned.stdout).toContain(`next: sign in to the BMC, inspect it, erase the disks, write ${image.url}`);
  await expect(host.show()).rejects.toThrow('could not be found');
  expect(await wrought('apply', '-f', folder, '--wait')).toMatchObject({ status: 0 });
  await expectRunning(machine, image);
  const listed = JSON.parse((await wrought('get', 'hosts', '-l', 'state=provisioned', '--json')).stdout);
  expect(listed).toMatchObject([{ kind: 'BareMetalHost', status: { provisioning: { state: 'provisioned' } } }]);

  writeFileSync(file, host.text());
  for (const command of [
    ['apply', '-f', file],
    ['delete', 'host', host.name],
  ]) {
    const { status, stderr } = await wrought(...command);
    expect([status, stderr]).toEqual([3, expect.stringContaining(`default/${host.name}: `)]);
  }
  await expectRunning(machine, image);
  expect(await wrought('apply', '-f', file, '--yes', '--wait')).toMatchObject({ status: 0 });
  expect(await isBootable(machine)).toBe(false);
  expect(await wrought('delete', 'host', host.name)).toMatchObject({ status: 0 });
  expect((await api.call('GET', `/v1/nodes/${host.name}`)).status).toBe(404);
});
