// A new operator's first day, with nothing but the command line. Each task builds on those before it.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { apiForSuite } from '../support/api.ts';
import { commandsFor, fileForTest } from '../support/cli.ts';
import {
  expectRunning,
  type ImageServer,
  type Lab,
  labSettings,
  openLab,
  randomImage,
  serveImage,
  story,
} from '../support/lab.ts';

const api = apiForSuite(() => ({ set: labSettings }));
const { run, ok, json, start } = commandsFor(() => api.service().url);

let lab: Lab;
let image: ImageServer;
beforeAll(async () => {
  [lab, image] = await Promise.all([openLab(), serveImage(randomImage())]);
});
afterAll(() => Promise.all([lab.close(), image.close()]));

const machine = () => lab.machines[0]!;
const wrongPassword = 'not-the-password';
const names = async (selection: string) => (await ok(`get nodes -q ${selection}`)).split('\n').filter(Boolean);
const record = (name: string) => api.ok('GET', `/v1/nodes/${name}`);
const imageFlags = () => `--image ${image.url} --checksum ${image.sha256}`;

/** 49 nodes of fake-hardware and, in row 51, one with a Redfish BMC. */
function sheet(edit: (rows: string[][]) => void = () => {}, password = wrongPassword) {
  const rows = Array.from({ length: 49 }, (_, index) => {
    const mac = `02:00:00:00:00:${String(index).padStart(2, '0')}`;
    return [`fake-${index}`, 'fake-hardware', '', '', '', mac, 'pool', index < 10 ? 'r12' : 'r13'];
  });
  rows.push(['real', '', machine().bmc.url, 'admin', password, machine().hardware.macs[0]!, 'metal', 'r14']);
  rows[0]![0] = 'fake-0 ';
  rows[1]![5] = '02-00-00-00-00-01';
  rows[2]![5] = '';
  edit(rows);
  const lines = ['name,driver,bmc,username,password,mac,resource_class,rack', ...rows.map((row) => row.join())];
  return fileForTest('rack.csv', lines.join('\r\n'));
}

it('names the row of each mistake in a sheet, and enrolls nothing', async () => {
  const file = sheet((rows) => {
    rows[5]![5] = '02:00:00:00:05';
    rows[6]![0] = 'fake-3';
    rows[7]![1] = 'fake-hardwear';
    rows[8]![5] = rows[4]![5]!;
    rows[49]![2] = `ftp://admin:${wrongPassword}@192.0.2.1`;
  });
  const { status, all } = await run(`enroll ${file}`);
  expect([status, ...new Set(all.match(/(?<=rack.csv, row )\d+/g))]).toEqual([2, '7', '8', '9', '10', '51']);
  expect(all).not.toContain(wrongPassword);
  expect(await names('*')).toEqual([]);
});

it('reads the mended sheet, and tidies names and MACs', async () => {
  expect(await ok(`enroll ${sheet()}`)).toContain('50 created');
  expect(await ok('get ports fake-0 fake-1')).toMatch(/fake-0 +02:00:00:00:00:00.*fake-1 +02:00:00:00:00:01/s);
});

it('has nothing to do for the same sheet again', async () => {
  expect(await ok(`enroll ${sheet()}`)).toContain('0 created, 0 updated, 50 unchanged');
});

it("adds a missing port by the node's name", async () => {
  await ok(`enroll ${fileForTest('port.csv', 'name,mac\nfake-2,02:00:00:00:00:02')}`);
  expect(await json('get ports fake-2')).toMatchObject([{ address: '02:00:00:00:00:02' }]);
});

it('finds a wrong BMC password by asking the BMC', async () => {
  expect(await run('probe real')).toMatchObject({
    status: 1,
    stdout: expect.stringMatching(/reach +passed.*sign-in +failed/s),
  });
});

it('manages 50 nodes, and gives the cause and the fix of the one failure', async () => {
  const { status, stdout } = await run('manage *');
  expect([status, stdout]).toEqual([
    1,
    expect.stringMatching(/real +failed .*refused .*"admin".*redfish_password.*49 succeeded, 1 failed/s),
  ]);
  expect(await ok('explain real')).toMatch(/password.*wrought probe real.*wrought retry real/s);
});

it('counts being there as success, and manages a Redfish node with few requests', async () => {
  await ok(`enroll ${sheet(undefined, machine().bmc.account.password)}`);
  machine().bmc.requests.length = 0;
  expect(await ok('manage *')).toContain('1 succeeded, 49 unchanged');
  expect(machine().bmc.requests.length).toBeLessThan(40);
});

it('lists the steps with their arguments', async () => {
  expect(await ok('get steps')).toMatch(/deploy\.wait .*\n +seconds= +optional/);
});

it('refuses a misspelt step, in a runbook and on a node, before anything changes', async () => {
  for (const command of ['runbook save pause', 'clean fake-0']) {
    const { status, stderr } = await run(`${command} --step deploy.wiat:seconds=1`);
    expect([status, stderr]).toEqual([2, expect.stringContaining('Did you mean "deploy.wait"')]);
  }
  expect([await json('get runbooks'), (await record('fake-0')).provision_state]).toEqual([[], 'manageable']);
});

it('runs a runbook by selector, with no trait, and really waits', async () => {
  await ok('runbook save pause --step deploy.wait:seconds=2');
  expect(await ok('clean -l rack=r12 --runbook pause')).toContain('10 succeeded');
  const [{ started_at, ended_at }] = (await json('get operations fake-0'))[0].steps;
  expect(Date.parse(ended_at) - Date.parse(started_at)).toBeGreaterThanOrEqual(1950);
});

it('tries an inspection rule on stored data, and says why it matches or not', async () => {
  await ok('inspect real');
  const rule = (description: string, field: string) => ({
    description,
    conditions: [{ op: 'eq', args: [`{inventory[cpu][${field}]}`, 'x86_64'] }],
    actions: [{ op: 'set-attribute', args: { path: '/extra/kind', value: 'pc' } }],
  });
  const rules = fileForTest('rules.json', JSON.stringify([rule('right', 'architecture'), rule('wrong', 'arch')]));
  expect(await ok(`try-rules real ${rules}`)).toMatch(
    /right: matches.*wrong: does not match.*there is no .*arch.*extra.kind/s,
  );
  expect((await record('real')).extra).toEqual({ rack: 'r14' });
});

it('explains each exclusion of an allocation', async () => {
  await ok('provide *');
  await ok('maintenance on fake-0');
  const { status, stderr } = await run('deploy --resource-class pool');
  expect([status, stderr]).toEqual([
    2,
    expect.stringMatching(/1 of another resource class, 1 in maintenance, 48 with no known power/),
  ]);
});

it('checks image and checksum first, and gives both values', async () => {
  const [before, wrong] = [story(machine()), '0'.repeat(64)];
  const missing = await run(`deploy real --image ${image.url}.gone --checksum ${wrong} --dry-run`);
  expect([missing.status, missing.stdout]).toEqual([1, expect.stringMatching(/image FAILED.*404/)]);
  const { status, stdout } = await run(`deploy real --image ${image.url} --checksum ${wrong}`);
  expect([status, stdout]).toEqual([1, expect.stringContaining(`is ${image.sha256}, but ${wrong} was expected`)]);
  expect(story(machine())).toEqual(before);
  await ok('undeploy real --yes');
});

it('allocates and deploys in one command, shows the steps, and goes on over a restart', async () => {
  const [watching, deploying] = [
    start('watch real --until active'),
    () => start(`deploy --resource-class metal ${imageFlags()}`),
  ];
  await expect.poll(watching.output).toContain('real  available');
  machine().bmc.faults.latencyMs = 100;
  const deploy = deploying();
  await expect.poll(deploy.output).toContain('wait call-back');
  await api.service().kill();
  machine().bmc.faults.latencyMs = 0;
  await api.service().start();
  expect([await deploy.status, await watching.status]).toEqual([0, 0]);
  expect(watching.output()).toMatch(/deploy.check_image.*Waiting for it.*deploy.boot_instance.*real {2}active/s);
  expect(await ok('describe real')).toMatch(/deploy.write_image +done +[\d.]+s/);
  await expectRunning(machine(), image);
});

it('leaves a running host alone for a misspelt service step', async () => {
  const before = await record('real');
  expect((await run('service real --step power.rebot')).status).toBe(2);
  expect(await record('real')).toEqual(before);
});

it('finds nodes by pattern, trait and rack', async () => {
  await api.ok('PUT', '/v1/nodes/fake-41/traits/CUSTOM_GPU');
  expect(await names('fake-3?')).toHaveLength(10);
  expect(await names('-l rack=r13,trait=CUSTOM_GPU')).toEqual(['fake-41']);
});

it('edits, aborts and deletes while the BMC is slow', async () => {
  await ok('undeploy real --yes');
  await ok('manage real');
  machine().bmc.faults.latencyMs = 600_000;
  await ok('inspect real --no-wait');
  await ok('watch real --until inspecting');
  expect(await ok(`enroll ${fileForTest('moved.csv', 'name,rack\nreal,r15')}`)).toContain('1 updated');
  await ok('abort real');
  await ok('delete real');
  expect(await names('real*')).toEqual([]);
});

it('has put no password into the database, the log or an error', async () => {
  const source = image.url.replace('//', '//me:image-password@');
  const { all } = await run(`deploy fake-1 --image ${source} --checksum ${image.sha256}`);
  const { dataDir, log } = api.service();
  const files = readdirSync(dataDir).filter((name) => name.includes('.db'));
  const stored = files.map((name) => readFileSync(join(dataDir, name), 'latin1')).join();
  expect(stored.includes('fake-41')).toBe(true);
  const everything = [
    stored,
    log(),
    all,
    await ok('describe fake-1'),
    await ok('logs fake-1'),
    await ok('get actions'),
  ].join();
  for (const secret of [wrongPassword, machine().bmc.account.password, 'image-password'])
    expect(everything.includes(secret), secret).toBe(false);
});
