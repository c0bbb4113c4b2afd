// Every plan is crashed before and after each of its side effects and checkpoints, and must end as it does without a
// crash. Machine N is crashed at point N of each plan of its life, so many points are tried at once.
// The plans come from the catalogue: a new step joins by being in it, and the last test fails if one was never run.
import { expect, test } from 'vitest';
import { sleep } from '../../src/base/clock.ts';
import type { JsonObject } from '../../src/base/json.ts';
import type { StepDefinition, StepPhase } from '../../src/interfaces/step.ts';
import type { QuirkName } from '../../src/lab/bmc/quirks/index.ts';
import { unrestricted } from '../../src/model/caller.ts';
import type { Node } from '../../src/model/node.ts';
import { plannedStep } from '../../src/model/operation.ts';
import { startOperation } from '../../src/services/operations.ts';
import { requestTransition } from '../../src/services/provision.ts';
import { catalogue, stepsFor } from '../../src/steps/catalogue.ts';
import { lastingState } from '../support/certify.ts';
import { crashingService, type Fuse } from '../support/crashing-service.ts';
import { onBothDatabases } from '../support/databases.ts';
import { type ImageServer, imageForTest, type LabMachine, openLab, operate, readDisk, story } from '../support/lab.ts';

type Request = [path: string, body: JsonObject];
const verb = (target: string, more: JsonObject = {}): Request => ['provision', { target, ...more }];

/** Every step that the node offers in that phase and that doesn't run by itself. */
function optionalSteps(node: Node, phase: StepPhase) {
  const optional = stepsFor(node, phase).filter(
    ({ id, priority }) => priority?.[phase] === 0 && !bmcSteps.some((step) => id === `management.${step}`),
  );
  return optional.map(({ id, args = {} }) => {
    const required = Object.entries(args).filter(([, { required }]) => required);
    const [owner, step] = id.split('.');
    return { interface: owner, step, args: Object.fromEntries(required.map(([name, { example }]) => [name, example])) };
  });
}

/** They need a BMC with a job queue, and have a profile of their own. */
const bmcSteps = ['clear_job_queue', 'reset_idrac', 'known_good_state'];

interface Profile {
  fields: JsonObject;
  raid?: boolean;
  quirks?: QuirkName[];
  /** The properties of its boot volume. */
  volume?: JsonObject;
  instanceInfo?: (image: ImageServer) => JsonObject;
  life: (node: Node) => Request[];
}

const ready = [verb('manage'), verb('provide')];
const deploy = verb('active', { configdrive: { meta_data: { hostname: 'crash' } } });

const beforeTenant = (node: Node): Request[] => [
  verb('manage'),
  verb('clean', { clean_steps: optionalSteps(node, 'clean') }),
  verb('inspect'),
  ['power', { target: 'rebooting' }],
  ['boot_mode', { target: 'uefi' }],
];

const withTenant = (node: Node): Request[] => [
  verb('rebuild', { deploy_steps: optionalSteps(node, 'deploy').map((step) => ({ ...step, priority: 10 })) }),
  verb('service', { service_steps: optionalSteps(node, 'service') }),
  verb('rescue', { rescue_password: 'open sesame' }),
  verb('unrescue'),
];

const withoutFirmware = { bios_interface: 'no-bios', firmware_interface: 'no-firmware' };

const profiles: Record<string, Profile> = {
  'fake hardware': {
    fields: { driver: 'fake-hardware', boot_interface: 'fake', inspect_interface: 'fake' },
    life: (node) => [
      ...beforeTenant(node),
      ['secure_boot', { target: true }],
      verb('provide'),
      deploy,
      ...withTenant(node),
      verb('deleted'),
    ],
  },
  'before a tenant': {
    fields: { inspect_interface: 'redfish', ...withoutFirmware },
    life: (node) => [...beforeTenant(node), verb('adopt')],
  },
  'a tenant comes and goes': { fields: {}, life: () => [...ready, deploy, verb('deleted')] },
  'with a tenant': {
    fields: { inspect_interface: 'redfish', rescue_interface: 'agent', automated_clean: false, ...withoutFirmware },
    life: (node) => [...ready, deploy, ...withTenant(node)],
  },
  'in-band inspection, and fast track': {
    fields: { inspect_interface: 'agent', fast_track: true },
    life: () => [verb('manage'), verb('inspect'), verb('provide'), deploy],
  },
  'BIOS settings, RAID and firmware': {
    fields: { target_raid_config: { logical_disks: [{ raid_level: '1', size_gb: 'MAX' }] } },
    raid: true,
    life: (node) => {
      const onBmc = (phase: StepPhase) =>
        optionalSteps(node, phase).filter((step) => ['bios', 'raid', 'firmware'].includes(step.interface!));
      const layout = onBmc('service').filter(({ step }) => step === 'apply_configuration');
      return [
        verb('manage'),
        ...onBmc('clean').map((step) => verb('clean', { clean_steps: [step] })),
        verb('adopt'),
        verb('service', { service_steps: layout }),
      ];
    },
  },
  'a BMC with a job queue, which sees no devices while the machine is off': {
    fields: { target_raid_config: { logical_disks: [{ raid_level: '1', size_gb: 'MAX' }] } },
    raid: true,
    quirks: ['job-queue', 'devices-not-ready'],
    life: () => [
      verb('manage'),
      verb('clean', { clean_steps: bmcSteps.map((step) => ({ interface: 'management', step })) }),
      verb('clean', { clean_steps: [{ interface: 'raid', step: 'create_configuration' }] }),
    ],
  },
  "a declared host's preparation": {
    fields: { target_raid_config: { logical_disks: [{ raid_level: '1', size_gb: 'MAX' }] } },
    raid: true,
    life: () => {
      const raid = [{ interface: 'raid', step: 'create_configuration', raid_interface: 'redfish' }];
      return [verb('manage'), ['preparation', { bios: [], raid }]];
    },
  },
  iscsi: { fields: { deploy_interface: 'iscsi', automated_clean: false }, life: () => [...ready, deploy] },
  ramdisk: {
    fields: { deploy_interface: 'ramdisk', automated_clean: false },
    instanceInfo: ({ url }) => ({ boot_iso: url }),
    life: () => [...ready, verb('active'), verb('deleted')],
  },
  'boot from a volume': {
    fields: { boot_interface: 'ipxe', storage_interface: 'external', automated_clean: false },
    instanceInfo: () => ({}),
    volume: { target_portal: '192.0.2.5', target_iqn: 'iqn.2026-01.com.example:disk', target_lun: 1 },
    life: () => [...ready, verb('active'), verb('deleted')],
  },
  'a deploy that fails': {
    fields: { automated_clean: false },
    instanceInfo: ({ instanceInfo }) => ({ ...instanceInfo, root_device: { serial: 'no such disk' } }),
    life: () => [...ready, deploy],
  },
  'steps that no verb asks for': {
    fields: { driver: 'fake-hardware', boot_interface: 'fake', inspect_interface: 'fake' },
    life: () => [
      ['step', { target: 'core.note_power', args: { state: 'power on' } }],
      ['step', { target: 'inspect.discovered' }],
      ['step', { target: 'core.tidy_network' }],
      ['step', { target: 'core.fail', args: { message: 'As planned.' } }],
    ],
  },
  'a certification': {
    fields: withoutFirmware,
    life: () => [verb('manage'), ['certify', { checks: ['sign-in', 'asset tag', 'boot device pxe', 'put back'] }]],
  },
  'a machine that must stay on': {
    fields: { driver: 'fake-hardware', boot_interface: 'fake', inspect_interface: 'fake', disable_power_off: true },
    life: () => [verb('manage'), ['power', { target: 'rebooting' }]],
  },
};

const stepsRun = new Set<StepDefinition>();
const wave = 10;

async function crashEverywhere(
  database: string,
  { fields: { fast_track = false, target_raid_config, ...fields }, raid, quirks, volume, instanceInfo, life }: Profile,
) {
  const service = await crashingService(
    database,
    [
      `deploy.fast_track=${fast_track === true}`,
      'redfish.job_poll_interval=0.1',
      // Each look during a wait is a point to crash at.
      'redfish.settle_timeout=0.5',
      'redfish.firmware_update_validation_interval=0',
    ],
    stepsRun,
  );
  const [api, image] = [operate(service.url), await imageForTest()];
  const firmware = await imageForTest(Buffer.from('lab-firmware bios 2.0'));
  // A lab BMC fetches what it is told to, so an example's address must not reach it.
  const local = (body: JsonObject) =>
    JSON.parse(JSON.stringify(body).replace(/https:\/\/example\.com[^"]*/g, firmware.url));

  async function rest(uuid: string) {
    while ((await service.store.operations.count({ node_uuid: uuid, status: 'running' })) > 0) {
      if ((await service.store.nodes.get(uuid))!.provision_state.endsWith('hold')) await api.start(uuid, 'unhold');
      await sleep(50);
    }
  }

  const startStep = (uuid: string, id: string, args?: JsonObject) =>
    service.store.transaction(async (tx) => {
      const steps = [plannedStep(null, id, args)];
      await startOperation(tx, (await tx.nodes.lock(uuid))!, unrestricted, { verb: 'refresh', steps });
    });

  const startChecks = (uuid: string, checks: string[]) =>
    service.store.transaction(async (tx) => {
      const steps = checks.map((check) => plannedStep('clean', 'core.certify', { check }));
      await startOperation(tx, (await tx.nodes.lock(uuid))!, unrestricted, {
        verb: 'certify',
        goal: 'manageable',
        steps,
      });
    });

  /** What each plan left behind, and the number of the last one that was crashed. */
  async function liveThrough(machine: LabMachine, point: number, plans: number) {
    const uuid = await api.enroll(machine, fields);
    if (raid) await api.call('PUT', `/v1/nodes/${uuid}/states/raid`, target_raid_config);
    if (raid) await api.set(uuid, 'instance_info', image.instanceInfo);
    const target = { node_uuid: uuid, volume_type: 'iscsi', volume_id: 'boot', boot_index: 0 };
    if (volume) await api.call('POST', '/v1/volume/targets', { ...target, properties: volume });
    // Some steps work on stored data, which a fake inspection doesn't leave.
    await service.store.transaction((tx) => tx.inventories.insert({ node_uuid: uuid, source: 'bmc' }));
    const ends = [];
    let crashed = 0;
    for (const [path, body] of life((await service.store.nodes.get(uuid))!).slice(0, plans)) {
      const fuse: Fuse = { left: point, commands: new Map() };
      service.fuses.set(uuid, fuse);
      if (body.target === 'active') await api.set(uuid, 'instance_info', instanceInfo?.(image) ?? image.instanceInfo);
      if (path === 'preparation')
        await requestTransition(service.app, unrestricted, uuid, { verb: 'provide', preparation: local(body) });
      else if (path === 'certify') await startChecks(uuid, body.checks as string[]);
      else if (path === 'step') await startStep(uuid, body.target as string, body.args as JsonObject);
      else await api.call('PUT', `/v1/nodes/${uuid}/states/${path}`, local(body));
      await rest(uuid);
      if (fuse.left < 0) crashed = ends.length + 1;
      const { provision_state, power_state, target_power_state, maintenance, last_error, instance_info } =
        await api.node(uuid);
      // A step that may not be repeated says so, and that ends the comparison.
      if (last_error?.includes('not safe to repeat')) break;
      ends.push({
        request: `${path} ${JSON.stringify(body.target)}`,
        node: {
          provision_state,
          power_state,
          target_power_state,
          maintenance,
          instance_info,
          failed: last_error !== null && last_error.slice(0, 30),
        },
        on: machine.machine.isOn(),
        putBack: path === 'certify' && { ...lastingState(machine), disks: null },
        certificates: (await service.store.certificates.list({ where: { node_uuid: uuid } })).map(
          ({ document }) => JSON.parse(document).result,
        ),
        commands: [...fuse.commands.values()],
        disk: readDisk(machine, 1024 ** 2, 64).toString('hex'),
        everBootedAgent: story(machine).includes('agent'),
      });
    }
    await api.call('PUT', `/v1/nodes/${uuid}/maintenance`, {});
    return { ends, crashed, point };
  }

  async function runWave(points: number[], plans: number) {
    const lab = await openLab({ machines: points.length, raid, quirks });
    return Promise.all(lab.machines.map((machine, index) => liveThrough(machine, points[index]!, plans))).finally(() =>
      lab.close(),
    );
  }

  const [{ ends: expected }] = (await runWave([Number.POSITIVE_INFINITY], 100)) as [
    Awaited<ReturnType<typeof liveThrough>>,
  ];
  // A life ends with its last plan that still has points to try.
  for (let first = 0, plans = expected.length; plans > 0; first += wave) {
    const results = await runWave(
      Array.from({ length: wave }, (_, index) => first + index),
      plans,
    );
    for (const { ends, point } of results)
      expect(ends, `crashed at point ${point}`).toEqual(expected.slice(0, ends.length));
    plans = Math.max(...results.slice(-2).map(({ crashed }) => crashed));
  }
  expect(service.bugs).toEqual([]);
  return expected;
}

onBothDatabases((newDatabase, kind) => {
  const names = kind === 'SQLite' ? Object.keys(profiles) : ['fake hardware', 'ramdisk'];
  test.each(names)('%s', async (name) => {
    const ends = await crashEverywhere(await newDatabase(), profiles[name]!);
    expect(
      ends.filter(({ node }) => node.failed).map(({ request, node }) => `${request}: ${node.failed}`),
    ).toHaveLength(name === 'a deploy that fails' ? 1 : 0);
  });
});

test('every step of the catalogue was among them', () => {
  expect(
    catalogue.filter((step) => !stepsRun.has(step)).map(({ id, offeredBy }) => `${id} ${offeredBy?.join() ?? ''}`),
  ).toEqual([]);
});
