// Redfish BMCs that others wrote. Each part runs only if its variable names the emulator's folder; see docs/testing.md.
import { spawn } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test } from 'vitest';
import type { Certification } from '../../src/model/certification.ts';
import { certify, resultsOf } from '../support/certify.ts';
import { listenForTest } from '../support/drivers.ts';
import * as lab from '../support/lab.ts';
import { freePort } from '../support/ports.ts';
import { folderForTest, serviceForTest } from '../support/service.ts';

const { WROUGHT_SUSHY_TOOLS: sushyTools, WROUGHT_ILO_EMULATOR: iloEmulator } = process.env;

async function startPython(cwd: string, args: string[], port: number, env = {}) {
  const child = spawn('python3', args, { cwd, env: { ...process.env, ...env }, stdio: ['ignore', 'ignore', 'pipe'] });
  let log = '';
  child.stderr.on('data', (chunk) => (log = (log + chunk).slice(-3000)));
  onTestFinished(() => void child.kill('SIGKILL'));
  const answers = () => fetch(`http://127.0.0.1:${port}/redfish/v1/`).then(Boolean, () => child.exitCode !== null);
  await expect.poll(answers, { interval: 500, timeout: 180_000 }).toBe(true);
  expect(child.exitCode, log).toBeNull();
}

/** The emulator's own answer is the judge. */
async function expectPowerAndBootDevices(api: lab.Operator, uuid: string, system: () => Promise<any>) {
  for (const [boot_device, target] of Object.entries({ cdrom: 'Cd', pxe: 'Pxe', disk: 'Hdd' })) {
    await api.call('PUT', `/v1/nodes/${uuid}/management/boot_device`, { boot_device, persistent: true });
    expect((await system()).Boot.BootSourceOverrideTarget).toBe(target);
  }
  for (const [target, state] of Object.entries({ 'power on': 'On', rebooting: 'On', 'soft power off': 'Off' })) {
    await api.call('PUT', `/v1/nodes/${uuid}/states/power`, { target });
    await expect.poll(async () => (await api.node(uuid)).target_power_state, { timeout: 120_000 }).toBeNull();
    expect([(await api.node(uuid)).last_error, (await system()).PowerState]).toEqual([null, state]);
  }
}

function show({ checks, not_put_back }: Certification) {
  const lines = checks.map(({ name, result, seconds, way, message }) =>
    [name, result, seconds, way, message].join(' | '),
  );
  console.log([...lines, ...not_put_back].join('\n'));
}

const mustWork = ['boot device pxe', 'boot device cdrom', 'boot device disk', 'insert CD', 'eject CD'];
const working = (...names: string[]) =>
  Object.fromEntries([...mustWork, 'power on', 'power off', 'put back', ...names].map((name) => [name, 'works']));

async function serveCd(bytes: Buffer): Promise<string> {
  const server = createServer(({ headers: { range = '' } }, response) => {
    const [from = 0, to = 0] = range.match(/\d+/g)?.map(Number) ?? [];
    response.writeHead(206).end(bytes.subarray(from, to + 1));
  });
  return `http://127.0.0.1:${await listenForTest(server)}/`;
}

describe.skipIf(!sushyTools)("sushy-tools' fake driver", () => {
  /** The emulator tells of each change, and a lab machine follows it. It boots the CD that the emulator has fetched. */
  async function setUp() {
    const machine = await lab.machineForTest();
    const { uuid, macs, name } = machine.hardware;
    async function follow({ power_state, boot_device, boot_image, boot_mode }: any) {
      if (power_state === 'Off') return machine.machine.powerOff();
      if (machine.machine.isOn()) return;
      const file = boot_image?.Cd?.[0];
      const medium = file ? await serveCd(readFileSync(file)) : null;
      const [device, mode] = [boot_device === 'Cd' ? 'cd' : 'disk', boot_mode === 'Legacy' ? 'bios' : 'uefi'] as const;
      await machine.machine.powerOn(() => ({ device, mode, medium }));
    }
    const listener = createServer(
      (request, response) =>
        void json(request)
          .then(follow)
          .finally(() => response.end()),
    );
    const [folder, port] = [folderForTest(), await freePort()];
    const system = { uuid, name, power_state: 'Off', external_notifier: true, nics: [{ mac: macs[0] }] };
    const config = `SUSHY_EMULATOR_STATE_DIR = ${JSON.stringify(folder)}
SUSHY_EMULATOR_FAKE_SYSTEMS = [${JSON.stringify(system).replace('true', 'True')}]
EXTERNAL_NOTIFICATION_URL = "http://127.0.0.1:${await listenForTest(listener)}"`;
    writeFileSync(join(folder, 'config.py'), config);
    const flags = ['--fake', '-i', '127.0.0.1', '-p', `${port}`, '--config', join(folder, 'config.py')];
    await startPython(sushyTools!, ['-m', 'sushy_tools.emulator.main', ...flags], port, { TMPDIR: folder });
    const redfish_address = `http://127.0.0.1:${port}`;
    const read = async (): Promise<any> => (await fetch(`${redfish_address}/redfish/v1/Systems/${uuid}`)).json();
    machine.hardware.serial = (await read()).SerialNumber ?? machine.hardware.serial;
    const service = await serviceForTest({ set: lab.labSettings });
    const api = lab.operate(service.url);
    const node = await lab.makeManageable(api, machine, { driver_info: { redfish_address } });
    return { machine, service, api, node, read };
  }

  test('power, boot devices, a cleaning, a certification and a deploy', async () => {
    const { machine, service, api, node, read } = await setUp();
    await expectPowerAndBootDevices(api, node, read);
    lab.plantImage(machine, { bytes: lab.randomImage() });
    await api.drive(node, 'provide');
    const report = await certify(service.url, node);
    show(report);
    expect(resultsOf(report)).toMatchObject(working('boot mode', 'secure boot', 'shut down'));
    expect([report.not_put_back, lab.story(machine).includes('disk')]).toEqual([[], false]);

    const image = await lab.imageForTest();
    await lab.deploy(api, node, image);
    await lab.expectRunning(machine, image);
    await api.drive(node, 'deleted');
    expect(await lab.isBootable(machine)).toBe(false);
    expect(lab.story(machine).filter((event) => event === 'disk')).toHaveLength(1);
  });
});

/** It would listen on every address. */
const onLoopback = `
import g, runpy
run = g.app.run
g.app.run = lambda **options: run(**{**options, 'host': '127.0.0.1'})
runpy.run_path('emulator.py', run_name='__main__')`;

describe.skipIf(!iloEmulator)("HPE's iLO emulator", () => {
  test.each(['DL380a'])('%s: power, boot devices and a certification', async (model) => {
    const port = await freePort();
    await startPython(iloEmulator!, ['-c', onLoopback], port, {
      MOCKUP_FOLDER: model,
      PORT: `${port}`,
      HTTPS: 'Disable',
      MODE: 'Local',
    });
    const redfish_address = `http://127.0.0.1:${port}`;
    const headers = { Authorization: `Basic ${btoa('root:root_password')}` };
    const read = async (): Promise<any> => (await fetch(`${redfish_address}/redfish/v1/Systems/1`, { headers })).json();
    const waits = { 'redfish.self_test_timeout': 20, 'redfish.settle_timeout': 5, 'redfish.busy_timeout': 10 };
    const service = await serviceForTest({ set: waits });
    const api = lab.operate(service.url);
    const { uuid } = await api.call<{ uuid: string }>('POST', '/v1/nodes', {
      driver: 'redfish',
      inspect_interface: 'redfish',
      raid_interface: 'redfish',
      driver_info: { redfish_address, redfish_username: 'root', redfish_password: 'root_password' },
    });
    await api.drive(uuid, 'manage');
    await expectPowerAndBootDevices(api, uuid, read);
    const report = await certify(service.url, uuid, { raid: true, record: true });
    show(report);
    expect(resultsOf(report)).toMatchObject(working('inventory', 'BIOS settings'));
    expect(report.not_put_back).toEqual([]);

    const replay = join(folderForTest(), 'ilo.json');
    writeFileSync(
      replay,
      JSON.stringify(await api.call('GET', `/wrought/v1/nodes/${uuid}/certifications/last/recording`)),
    );
    const played = await lab.makeManageable(api, await lab.machineForTest({ replay }));
    expect(resultsOf(await certify(service.url, played, { raid: true }))).toEqual(resultsOf(report));
  });
});
