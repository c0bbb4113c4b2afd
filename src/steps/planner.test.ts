import { describe, expect, test } from 'vitest';
import { active, available, image, sampleNode, sampleOperation } from '../../test/support/records.ts';
import type { JsonObject } from '../base/json.ts';
import type { Node } from '../model/node.ts';
import { type PlannedStep, plannedStep, stepId } from '../model/operation.ts';
import type { StepRequest } from '../model/resources.ts';
import { defaultSettings, type Settings } from '../model/settings/index.ts';
import { findTransition, type Phase, type Verb } from '../model/states.ts';
import { type PlanRequest, plan, planCleanUp } from './planner.ts';

type Case = Partial<Pick<PlanRequest, 'steps' | 'disableRamdisk' | 'preparation' | 'children'>> & {
  node?: Partial<Node>;
  settings?: Partial<Settings>;
};

const origins: Partial<Record<Verb, Partial<Node>>> = {
  manage: {},
  deploy: { ...available, instance_info: image },
  rebuild: active,
  undeploy: active,
  service: active,
  rescue: active,
};

function planOf(verb: Verb, given: Case = {}): PlannedStep[] {
  const node = sampleNode({ ...(origins[verb] ?? { provision_state: 'manageable' }), ...given.node });
  const transition = findTransition(node.provision_state, verb)!;
  const settings = { ...defaultSettings, ...given.settings };
  return plan({ children: [], steps: [], disableRamdisk: false, ...given, node, settings, transition });
}

const idsOf = (verb: Verb, given?: Case): string[] => planOf(verb, given).map(stepId);
/** Without the planner's own steps. */
const visible = (ids: string[]): string[] => ids.filter((id) => !id.startsWith('core.'));
const step = (id: string, priority?: number, args?: JsonObject): StepRequest => ({
  interface: id.split('.')[0]!,
  step: id.split('.')[1]!,
  priority,
  args,
});

const [claim, boot, merge, stop] = [
  'core.claim_machine',
  'core.boot_agent',
  'core.merge_agent_steps',
  'core.stop_agent',
];
const [wipe, eraseNew] = ['deploy.erase_devices_metadata', 'deploy.erase_new_disks'];
const volumes = { logical_disks: [{ raid_level: '1', size_gb: 'MAX' }] };
const bios = { settings: [{ name: 'Turbo', value: 'on' }] };

describe('a deploy', () => {
  const [check, start, write] = ['deploy.check_image', 'deploy.deploy', 'deploy.write_image'];
  const finish = ['deploy.prepare_instance_boot', 'deploy.tear_down_agent', 'deploy.boot_instance'];

  test.each(['deploy', 'rebuild'] as const)('%s checks the machine and the image before it boots', (verb) => {
    expect(idsOf(verb)).toEqual([claim, check, boot, start, merge, write, ...finish]);
  });

  test.each<[string, Case, string[]]>([
    ['iscsi', { node: { deploy_interface: 'iscsi' } }, [check, start, write, ...finish]],
    ['ramdisk', { node: { deploy_interface: 'ramdisk' } }, [check, 'deploy.boot_ramdisk']],
    [
      'custom-agent',
      { node: { deploy_interface: 'custom-agent' }, steps: [step('deploy.install_os', 80)] },
      [start, 'deploy.install_os', 'deploy.tear_down_agent', 'deploy.boot_instance'],
    ],
    [
      'steps go by priority, highest first',
      { steps: [step('deploy.wait', 70), step(wipe, 90), step('bios.apply_configuration', 150, bios)] },
      [check, 'bios.apply_configuration', start, wipe, write, 'deploy.wait', ...finish],
    ],
    ['priority 0 turns a step off', { steps: [step(write, 0)] }, [check, start, ...finish]],
    [
      'a named step replaces the usual one',
      { steps: [step(write, 85), step('deploy.wait', 82)] },
      [check, start, write, 'deploy.wait', ...finish],
    ],
    [
      'a new hardware volume is erased before it is written',
      { steps: [step('raid.apply_configuration', 95, { raid_config: volumes })] },
      [check, start, 'raid.apply_configuration', eraseNew, write, ...finish],
    ],
    [
      'with cleaning off, it is not',
      { node: { automated_clean: false }, steps: [step('raid.apply_configuration', 95, { raid_config: volumes })] },
      [check, start, 'raid.apply_configuration', write, ...finish],
    ],
  ])('%s', (_name, given, ids) => {
    expect(visible(idsOf('deploy', given))).toEqual(ids);
  });

  test.each([41, 99])("the agent's step may have priority %d", (priority) => {
    expect(idsOf('deploy', { steps: [step(wipe, priority)] })).toContain(wipe);
  });

  test.each<[Verb, Case, string]>([
    ['deploy', { steps: [step(wipe, 40)] }, 'from 41 to 99'],
    ['deploy', { steps: [step(wipe, 100)] }, 'from 41 to 99'],
    ['deploy', { steps: [step(start, 90)] }, 'can only be set to 0'],
    ['deploy', { steps: [step('deploy.write_imag', 80)] }, write],
  ])('refuses %s with %j', (verb, given, words) => {
    expect(() => planOf(verb, given)).toThrow(words);
  });
});

describe('a rebuild with preserve_ephemeral', () => {
  const instance_info = { ...image, image_type: 'partition', root_gb: 2, ephemeral_gb: 1, preserve_ephemeral: true };
  const arrays = { logical_disks: [{ raid_level: '1', size_gb: 'MAX', controller: 'software' }] };
  const apply = (raid_config: JsonObject, delete_existing?: boolean): StepRequest =>
    step('raid.apply_configuration', 95, { raid_config, ...(delete_existing !== undefined && { delete_existing }) });
  const rebuild = (raid_interface: string, named: StepRequest): string[] =>
    idsOf('rebuild', { node: { instance_info, raid_interface }, steps: [named] });

  test.each<[string, string, StepRequest]>([
    ['an erase', 'no-raid', step(wipe, 90)],
    ['deleting software RAID', 'agent', step('raid.delete_configuration', 90)],
    ['replacing software RAID', 'agent', apply(arrays)],
    ['deleting hardware RAID', 'redfish', step('raid.delete_configuration', 90)],
    ['replacing hardware RAID', 'redfish', apply(volumes, true)],
  ])('refuses %s', (_name, raid, named) => {
    expect(() => rebuild(raid, named)).toThrow('would destroy the data that preserve_ephemeral is to keep');
  });

  test.each<[string, string, StepRequest]>([
    ['one more array', 'agent', apply(arrays, false)],
    ['one more hardware volume', 'redfish', apply(volumes)],
  ])('takes %s', (_name, raid, named) => {
    expect(rebuild(raid, named)).toContain('raid.apply_configuration');
  });
});

describe('automated cleaning', () => {
  const skipping = { 'conductor.skip_cleaning_when_clean': true };
  const off = { 'conductor.automated_clean': false };

  // The agent adds its erase steps at core.merge_agent_steps.
  test.each<[string, Case, boolean]>([
    ['a new node', {}, true],
    ['clean disks', { node: { disk_state: 'clean' } }, true],
    ['clean disks, which may be skipped', { node: { disk_state: 'clean' }, settings: skipping }, false],
    ['unerased disks, where clean ones may be skipped', { settings: skipping }, true],
    [
      'rearranged disks, where clean ones may be skipped',
      { node: { disk_state: 'rearranged' }, settings: skipping },
      true,
    ],
    ['off for the node', { node: { automated_clean: false } }, false],
    ['off for the service', { settings: off }, false],
    ['off for the service, and on for the node', { node: { automated_clean: true }, settings: off }, true],
  ])('%s', (_name, given, cleans) => {
    expect(idsOf('provide', given)).toEqual(cleans ? [claim, boot, merge, stop] : []);
  });

  test.each([
    [true, ['teardown', 'clean']],
    [false, ['teardown']],
  ])('with automated_clean %s, an undeploy has the phases %j', (automated_clean, phases) => {
    expect([...new Set(planOf('undeploy', { node: { automated_clean } }).map(({ phase }) => phase))]).toEqual(phases);
  });

  test('an override adds a step', () => {
    const settings = { 'conductor.clean_step_priority_override': { 'bios.factory_reset': 5, 'inspect.inspect': 7 } };
    const node = { inspect_interface: 'redfish' };
    expect(visible(idsOf('provide', { node, settings }))).toEqual(['inspect.inspect', 'bios.factory_reset']);
  });
});

describe('named steps', () => {
  const child = sampleNode({ uuid: 'child', name: 'dpu', provision_state: 'manageable' });

  test.each<[string, Case, string[]]>([
    ['boot no agent unless one needs it', { steps: [step('deploy.wait')] }, [claim, 'deploy.wait']],
    [
      'run as given, whatever their priority',
      { steps: [step('deploy.erase_devices', 1), step(wipe, 99)] },
      [claim, boot, merge, 'deploy.erase_devices', wipe, stop],
    ],
    [
      'boot the agent when it is first needed',
      { steps: [step('power.power_off'), step(wipe)] },
      [claim, 'power.power_off', boot, merge, wipe, stop],
    ],
  ])('%s', (_name, given, ids) => {
    expect(idsOf('clean', given)).toEqual(ids);
  });

  test('servicing ends by starting the tenant again', () => {
    expect(idsOf('service', { steps: [step('deploy.wait')] })).toEqual(['deploy.wait', 'core.resume_instance']);
  });

  test('a step for the children does not run on the parent', () => {
    const steps = [{ ...step('power.reboot'), execute_on_child_nodes: true }];
    const planned = planOf('clean', { children: [child], steps }).filter((each) => each.step === 'reboot');
    expect(planned.map((each) => each.child)).toEqual(['child']);
  });

  test.each<[Verb, Case, string]>([
    ['clean', { steps: [step(wipe)], disableRamdisk: true }, 'disable_ramdisk'],
    ['clean', { steps: [step('deploy.erase_device')] }, 'deploy.erase_devices'],
    ['clean', { steps: [step('deploy.wait', 0, { second: 1 })] }, 'no argument "second"'],
    [
      'clean',
      { steps: [{ ...step('power.reboot'), limit_child_node_execution: ['child'] }] },
      'execute_on_child_nodes',
    ],
    ['service', { steps: [step('deploy.erase_devices')] }, 'It is a clean step'],
    ['rescue', { node: { rescue_interface: 'no-rescue' } }, 'does not support rescue'],
  ])('refuses %s with %j', (verb, given, words) => {
    expect(() => planOf(verb, given)).toThrow(words);
  });
});

describe("a host's preparation", () => {
  const [create, apply] = ['raid.create_configuration', 'bios.apply_configuration'];
  const nothing = { bios: [], raid: [] };
  const raid = { ...nothing, raid: [{ ...step(create), raid_interface: 'redfish' }] };
  const settings = { ...nothing, bios: [step(apply, 0, bios)] };
  const [clean, node] = [
    { disk_state: 'clean', target_raid_config: volumes } as const,
    { target_raid_config: volumes },
  ];

  test.each<[string, Verb, Case, string[]]>([
    ['does not erase clean disks again', 'provide', { node: clean, preparation: nothing }, []],
    ['erases once after a tenant', 'undeploy', { preparation: nothing }, ['erase']],
    ['erases before it changes RAID', 'undeploy', { node, preparation: raid }, ['erase', create, eraseNew, wipe]],
    [
      'erases only the new volumes on clean disks',
      'provide',
      { node: clean, preparation: raid },
      [create, eraseNew, wipe],
    ],
    ['erases nothing for BIOS settings', 'provide', { node: clean, preparation: settings }, [apply]],
    [
      'does not repeat the erase after a failed RAID step',
      'provide',
      { node: { ...node, disk_state: 'rearranged' }, preparation: raid },
      [create, eraseNew, wipe],
    ],
    [
      'erases nothing with cleaning off',
      'undeploy',
      { node: { ...node, automated_clean: false }, preparation: raid },
      [create],
    ],
  ])('%s', (_name, verb, given, ids) => {
    expect(visible(planOf(verb, given).map((each) => (each.args.automatic ? 'erase' : stepId(each))))).toEqual(ids);
  });
});

describe('after a failure', () => {
  function cleanUp(phase: Phase, id: string, booted: boolean, midway: boolean): PlannedStep[] {
    const operation = sampleOperation({ steps: [plannedStep(phase, id)], cursor: 0, facts: { booted } });
    return planCleanUp(sampleNode(), operation, midway);
  }

  test.each<[string, Parameters<typeof cleanUp>, boolean]>([
    ['a machine that was never booted stays as it is', ['deploy', 'deploy.check_image', false, false], false],
    ['a half-deployed machine is switched off', ['deploy', 'deploy.write_image', true, true], true],
    ['a serviced machine stays on', ['service', 'deploy.wait', true, false], false],
    ['a firmware update that may still run keeps its power', ['clean', 'firmware.update', true, true], false],
    ['one that has ended does not', ['clean', 'firmware.update', true, false], true],
  ])('%s', (_name, failure, switchesOff) => {
    expect(cleanUp(...failure).some(({ args }) => args.power_off)).toBe(switchesOff);
  });
});
