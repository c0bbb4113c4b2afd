// A host destroys only what was shown and confirmed, and only once all that can be checked has been.

import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { addDisk } from '../../src/lab/kit/hardware.ts';
import type { ApplyRequest, HostSpec } from '../../src/model/host.ts';
import { commandsFor, fileForTest } from '../support/cli.ts';
import { imageOf, labHost, type More, secret } from '../support/hosts.ts';
import * as lab from '../support/lab.ts';
import { openService, type TestService } from '../support/service.ts';

let service: TestService;
let api: lab.Operator;
const cli = commandsFor(() => service.url);
const paused = { 'baremetalhost.metal3.io/paused': '' };
const key = 'ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIHr0Zk0p1q7mJc7S3Yb0VvH2m8eQx1n5uT4wLd9aKf6B ann@example.com';
const ignore = () => {};

beforeAll(async () => {
  service = await openService({ set: { ...lab.labSettings, 'hosts.retry_interval': 0.3 } });
  api = lab.operate(service.url, { pollMs: 100 });
});
afterAll(() => service?.close());

async function newHost() {
  const host = labHost(service.url, await lab.machineForTest());
  onTestFinished(() => host.client.hosts.delete('default', host.name, { keep_node: true }).then(ignore, ignore));
  return {
    ...host,
    send: (spec: HostSpec, request: Partial<ApplyRequest>, more?: More) =>
      host.client.hosts.apply({ files: [{ name: 'host.yaml', text: host.text(spec, more) }], ...request }),
    command: (flags: string, spec: HostSpec, more?: More) =>
      cli.run(`apply ${flags} -f`, fileForTest('host.yaml', host.text(spec, more))),
  };
}

async function withTenant(spec: HostSpec = {}) {
  const [host, old, next] = [await newHost(), await lab.imageForTest(), await lab.imageForTest()];
  await host.apply({ ...spec, image: imageOf(old) });
  await host.reaches('provisioned');
  await lab.expectRunning(host.machine, old);
  const story = lab.story(host.machine);
  const expectUntouched = async () => {
    expect([lab.story(host.machine), (await api.node(host.name)).provision_state]).toEqual([story, 'active']);
    lab.expectPayload(host.machine, old);
  };
  return { host, old, next, expectUntouched };
}

test('a mistyped image, checksum, hint or password is refused, and the tenant stays', async () => {
  const { host, next, expectUntouched } = await withTenant();
  const image = imageOf(next);
  const wrongPassword = { documents: [secret(`${host.name}-bmc`, { username: 'admin', password: 'not-this' })] };
  const before = (await host.show()).metadata;
  const cases: [string, HostSpec, More?][] = [
    ['spec.image: .*404', { image: { ...image, url: `${image.url}x` } }],
    ['spec.image: .*404', { image: { ...image, url: `${image.url}x` }, online: false }],
    ['spec.image: .*checksum', { image: { ...image, checksum: 'a'.repeat(64) } }],
    ['spec.rootDeviceHints: .*serial', { image, rootDeviceHints: { serialNumber: 'none' } }],
    ['spec.bmc: ', { image }, wrongPassword],
  ];
  for (const [words, spec, more] of cases) {
    const { mistakes } = await host.send(spec, { dry_run: true }, more);
    expect(mistakes).toMatchObject([{ message: expect.stringMatching(words) }]);
    const { status, stderr } = await host.command('--yes', spec, more);
    expect([status, stderr]).toEqual([2, expect.stringMatching(words)]);
  }
  expect((await host.show()).metadata).toEqual(before);
  await expectUntouched();
});

test('a new machine is not erased for a mistyped image, and a dry run tells of a wrong password', async () => {
  const [host, data] = [await newHost(), await lab.imageForTest()];
  lab.plantImage(host.machine, data);
  const spec = { image: { ...imageOf(data), url: `${data.url}x` } };
  expect(await host.command('--yes', spec)).toMatchObject({ status: 2 });
  const documents = [secret(`${host.name}-bmc`, { username: 'admin', password: 'not-this' })];
  const { status, all } = await host.command('--dry-run', {}, { documents });
  expect([status, all]).toEqual([1, expect.stringContaining('bmc FAILED')]);

  expect(await host.command('--no-checks --wait', spec)).toMatchObject({ status: 1 });
  expect(await host.status()).toMatchObject({
    errorType: 'provisioning error',
    errorMessage: expect.stringContaining('404'),
  });
  lab.expectPayload(host.machine, data);
});

test('the host checks again before it destroys, waits for a missing Secret, and goes on once all is well', async () => {
  const { host, next, expectUntouched } = await withTenant();
  const spec = { image: imageOf(next), userData: { name: `${host.name}-data` } };
  await host.apply(spec, { yes: true });
  await expect.poll(host.status).toMatchObject({ errorMessage: expect.stringContaining('has not been applied') });
  host.machine.bmc.faults.condition = 'dead';
  const documents = [secret(spec.userData.name, { userData: 'hello' })];
  expect(await host.send(spec, { checks: false }, { documents })).toMatchObject({ applied: true });
  await expect.poll(host.status).toMatchObject({
    errorMessage: expect.stringContaining('Nothing has been stopped or erased'),
    provisioning: { state: 'provisioned' },
  });
  await expectUntouched();
  delete host.machine.bmc.faults.condition;
  await host.reaches('provisioned');
  await lab.expectRunning(host.machine, next);
});

test('a slow image holds up no other host', async () => {
  const [slow, quick, image] = [await newHost(), await newHost(), await lab.imageForTest()];
  const flow = image.stall();
  await slow.send({ inspectionMode: 'disabled', image: imageOf(image) }, { checks: false });
  await expect.poll(() => image.downloads).toBe(1);
  await quick.apply({ inspectionMode: 'disabled' });
  await quick.reaches('available');
  expect(lab.story(slow.machine)).toEqual([]);
  flow();
  await slow.reaches('provisioned');
  expect(image.downloads).toBe(1);
});

test('the plan lists what then runs, the disks, the image and the keys', async () => {
  const { host, next } = await withTenant();
  const spec = { image: imageOf(next), userData: { name: 'keys' } };
  const userData = `#cloud-config\npassword: tell-nobody\nssh_authorized_keys:\n  - ${key}\n`;
  const documents = [secret('keys', { userData })];
  const { serial } = host.machine.hardware.disks[0]!;

  const { unconfirmed } = await host.send(spec, { dry_run: true }, { documents });
  const { work } = unconfirmed[0]!;
  expect(work).toMatchObject({
    image: { source: next.url, checksum: next.sha256 },
    ssh_keys: [key],
    writes: { disk: { serial } },
    erases: [{ step: 'deploy.erase_devices_metadata', disks: [{ serial }] }],
  });
  const asked = await host.command('--json', spec, { documents });
  expect(asked.status).toBe(3);
  for (const words of [next.url, serial, 'ann@example.com', 'deploy.write_image'])
    expect(asked.stderr).toContain(words);
  expect(asked.all).not.toContain('tell-nobody');

  const earlier = (await host.client.nodes.operations(host.name)).length;
  await host.apply(spec, { documents, yes: true });
  await expect.poll(host.status).toMatchObject({ provisioning: { state: 'provisioned', image: spec.image } });
  const ran = (await host.client.nodes.operations(host.name)).slice(0, -earlier).reverse();
  const visible = (steps: { id: string }[]) => steps.map(({ id }) => id).filter((id) => !id.startsWith('core.'));
  expect(visible(work.steps)).toEqual(visible(ran.flatMap(({ steps }) => steps)));
});

test('a confirmation holds for no other work than was shown', async () => {
  const { host, next, expectUntouched } = await withTenant();
  const spec = { image: imageOf(next) };
  const confirm = (await host.attempt(spec)).unconfirmed.map(({ confirmation }) => confirmation);
  for (const other of [{}, { image: imageOf(await lab.imageForTest()) }])
    expect(await host.send(other, { confirm })).toMatchObject({ applied: false, unconfirmed: [{}] });
  expect(await host.client.hosts.delete('default', host.name, { confirm: confirm[0] })).toMatchObject({
    accepted: false,
  });
  await expectUntouched();
});

test('while confirmed work waits, a disk that was not shown is asked about', async () => {
  const host = await newHost();
  addDisk(host.machine.hardware, 2 ** 34);
  const [old, data] = [await lab.imageForTest(), await lab.imageForTest()];
  await host.apply({ image: imageOf(old) });
  await host.reaches('provisioned');
  lab.plantImage(host.machine, data, 1);
  await api.set(host.name, 'properties/skip_block_devices', [{ serial: host.machine.hardware.disks[1]!.serial }]);
  await host.apply({}, { yes: true, annotations: paused });
  await api.set(host.name, 'properties/skip_block_devices', []);
  expect((await host.attempt()).unconfirmed).toHaveLength(1);

  // The same when the host is let go without an apply.
  await api.set(host.name, 'properties/skip_block_devices', [{ serial: host.machine.hardware.disks[1]!.serial }]);
  await api.call('PUT', `/v1/nodes/${host.name}/maintenance`, {});
  await host.apply();
  await api.set(host.name, 'properties/skip_block_devices', []);
  await api.call('DELETE', `/v1/nodes/${host.name}/maintenance`);
  await expect.poll(host.status).toMatchObject({ errorMessage: expect.stringContaining('has not been confirmed') });
  lab.expectPayload(host.machine, data, 1);
});

test.each(['apply', 'delete'])('a tenant that comes after a confirmed %s is never erased', async (command) => {
  const { host, next } = await withTenant();
  await api.call('PUT', `/v1/nodes/${host.name}/maintenance`, {});
  await host.apply({ image: (await host.show()).spec.image }, { annotations: paused });
  if (command === 'apply') await host.apply({}, { yes: true, annotations: paused });
  else expect(await cli.run(`delete host ${host.name} --yes --no-wait`)).toMatchObject({ status: 0 });
  await api.call('DELETE', `/v1/nodes/${host.name}/maintenance`);
  await api.set(host.name, 'instance_info', next.instanceInfo);
  await api.drive(host.name, 'rebuild');
  const again = await host.attempt(command === 'apply' ? {} : { image: imageOf(next) });
  expect(again).toMatchObject({ applied: false, unconfirmed: [{ host: `default/${host.name}` }] });
  await lab.expectRunning(host.machine, next);
});

test('a host that is on its way stops before a tenant that came during its own checks', async () => {
  const { host, old, next } = await withTenant();
  const flow = next.stall();
  await host.apply({ image: imageOf(next) }, { yes: true, checks: false });
  await expect.poll(() => next.downloads).toBe(1);
  await api.drive(host.name, 'rebuild');
  flow();
  await expect.poll(host.status).toMatchObject({ errorMessage: expect.stringContaining('has not been confirmed') });
  await lab.expectRunning(host.machine, old);
  await host.apply({ image: imageOf(next) }, { yes: true });
  await expect.poll(host.status).toMatchObject({ provisioning: { state: 'provisioned', image: imageOf(next) } });
});

test('what a deploy could not honour is a mistake of the file', async () => {
  const [host, image] = [await newHost(), imageOf(await lab.imageForTest())];
  host.machine.bmc.setQuirks(['no-secure-boot']);
  const cases: [string, HostSpec][] = [
    ['spec.bootMode: ', { image, bootMode: 'UEFISecureBoot' }],
    ['spec.userData cannot', { image: { ...image, format: 'live-iso' }, userData: { name: 'keys' } }],
    ['spec.image: .*checksum', { image: { ...image, format: 'live-iso', checksum: 'a'.repeat(64) } }],
  ];
  for (const [words, spec] of cases)
    expect((await host.attempt(spec)).mistakes).toMatchObject([{ message: expect.stringMatching(words) }]);
});

test('--yes answers for the tenant that it was shown, and for none that came during the checks', async () => {
  const { host, old, next } = await withTenant();
  const flow = next.stall();
  const applying = host.command('--yes', { image: imageOf(next) });
  await expect.poll(() => next.downloads).toBe(1);
  await api.drive(host.name, 'rebuild');
  flow();
  expect(await applying).toMatchObject({ status: 3, stderr: expect.stringContaining('has changed') });
  expect((await host.show()).spec.image).toEqual(imageOf(old));
  await lab.expectRunning(host.machine, old);
});

test('the plan tells of the erase that an inspection may lead to, and a hint may name a disk that it will find', async () => {
  const [host, image] = [await newHost(), await lab.imageForTest()];
  await host.apply();
  await host.reaches('available');
  addDisk(host.machine.hardware, 2 ** 34);
  const spec = { image: imageOf(image), rootDeviceHints: { serialNumber: host.machine.hardware.disks[1]!.serial } };
  expect((await host.attempt(spec)).mistakes).toHaveLength(1);
  const { work } = (await host.apply(spec, { annotations: { 'inspect.metal3.io': '' } })).documents.at(-1)!;
  expect(work?.steps.find(({ id }) => id.startsWith('deploy.erase'))).toHaveProperty('only_if', expect.any(String));
  await host.reaches('provisioned');
  await lab.expectRunning(host.machine, image, 1);
});

test('with cleaning disabled, each plan says that the data stays', async () => {
  const disabled = { automatedCleaningMode: 'disabled' } as const;
  const { host, next } = await withTenant(disabled);
  const [loss] = (await host.attempt(disabled)).unconfirmed;
  expect(loss).toMatchObject({ reason: expect.stringContaining('nothing is erased'), work: { erases: [] } });
  await host.apply(disabled, { yes: true });
  await host.reaches('available');
  const { documents } = await host.apply({ ...disabled, image: imageOf(next) });
  expect(documents.at(-1)?.plan).toEqual([
    expect.stringContaining("last tenant's data"),
    expect.stringContaining(next.url),
  ]);
  await host.reaches('provisioned');
});
