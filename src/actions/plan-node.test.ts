import { describe, expect, test } from 'vitest';
import {
  active,
  available,
  failedOperation,
  image,
  sampleNode,
  sampleOperation,
  tenantSince,
} from '../../test/support/records.ts';
import { silentLogger } from '../base/log.ts';
import { createDrivers } from '../drivers/index.ts';
import type { ActionOptions, ActionVerb } from '../model/action.ts';
import { type Caller, unrestricted } from '../model/caller.ts';
import { afterSighting } from '../model/disks/sighting.ts';
import type { Node } from '../model/node.ts';
import { type Operation, plannedStep } from '../model/operation.ts';
import type { NodePlan } from '../model/plan.ts';
import { defaultSettings, type Settings } from '../model/settings/index.ts';
import type { ProvisionState } from '../model/states.ts';
import { readSeenDisks } from '../wire/disk-reading.ts';
import { planNode } from './plan-node.ts';
import type { ActionSnapshot } from './snapshot.ts';

type Case = Partial<Omit<ActionSnapshot, 'node'>> & {
  node?: Partial<Node>;
  options?: ActionOptions;
  settings?: Partial<Settings>;
  caller?: Caller;
};

const drivers = createDrivers({ settings: defaultSettings, log: silentLogger });

function planOf(verb: ActionVerb, { node, options = {}, settings, caller = unrestricted, ...rest }: Case): NodePlan {
  const snapshot: ActionSnapshot = {
    node: sampleNode(node),
    undriven: null,
    powerLock: null,
    running: [],
    children: [],
    templates: [],
    cleaningRunbook: undefined,
    volumes: { targets: [], connectors: [] },
    cables: { ports: [], portgroups: [] },
    earlier: [],
    host: undefined,
    newest: undefined,
    runbook: undefined,
    configDrive: undefined,
    previous: undefined,
    inventory: undefined,
    ...rest,
  };
  return planNode({ settings: { ...defaultSettings, ...settings }, drivers }, snapshot, { caller, verb, options }).plan;
}

const at = (provision_state: ProvisionState, node?: Partial<Node>): Case => ({ node: { ...node, provision_state } });
const named = (step: string): ActionOptions => ({ steps: [{ interface: 'deploy', step }] });
const ourImage = { image: image.image_source, checksum: image.image_checksum };
const otherImage = { image: 'https://images.test/b.qcow2', checksum: 'b'.repeat(64) };
const [free, tenant]: [Case, Case] = [{ node: available }, { node: active }];
const running = (verb: Operation['verb'], goal: ProvisionState): Case => ({
  running: [sampleOperation({ verb, goal })],
});

function failed(verb: Operation['verb'], state: ProvisionState, node?: Partial<Node>, more?: Partial<Operation>): Case {
  const operation = failedOperation({ verb, goal: 'active', ...more });
  return { ...at(state, { last_error: 'It failed.', ...node }), earlier: [operation], newest: operation };
}

/** The record of a machine in which an inspection has found these disks. */
function withDisks(...serials: string[]): Partial<Node> {
  const seen = readSeenDisks(
    serials.map((serial, i) => ({ name: `/dev/sd${'abc'[i]}`, serial, size: 2 ** (36 + i) })),
  )!;
  return { disk_record: afterSighting(sampleNode(), defaultSettings, { during: 'step', seen })!.disk_record };
}

describe('the route', () => {
  const inMaintenance = (maintenance_reason: string): Partial<Node> => ({
    maintenance: true,
    fault: 'clean failure',
    maintenance_reason,
  });
  const ran = { from: 1, to: 2, outcome: 'failed' } as const;
  const wrote = { steps: [{ ...plannedStep('deploy', 'deploy.write_image'), ran }] };
  const manualClean = { facts: { request: { steps: [{ interface: 'deploy', step: 'wait' }] } } };

  test.each<[ActionVerb, string, Case, ActionVerb[]]>([
    ['manage', 'a new node', {}, ['manage']],
    ['provide', 'a new node', {}, ['manage', 'provide']],
    ['provide', 'a manageable node', at('manageable'), ['provide']],
    ['inspect', 'a new node', {}, ['manage', 'inspect']],
    ['inspect', 'an available node', free, ['manage', 'inspect', 'provide']],
    ['clean', 'an available node', { ...free, options: named('wait') }, ['manage', 'clean', 'provide']],
    ['deploy', 'an available node', { ...free, options: ourImage }, ['deploy']],
    ['undeploy', 'a tenant', tenant, ['undeploy']],
    ['delete', 'a failed cleaning', at('clean failed'), ['manage', 'delete']],
    ['abort', 'a rebuild that wrote nothing', failed('rebuild', 'deploy failed', active), ['abort']],
    ['retry', 'a failed check of the BMC', failed('manage', 'enroll'), ['manage']],
    ['retry', 'a failed inspection', failed('inspect', 'inspect failed'), ['inspect']],
    ['retry', 'a failed deploy', failed('deploy', 'deploy failed', active), ['deploy']],
    ['retry', 'a failed rebuild', failed('rebuild', 'deploy failed', active), ['rebuild']],
    ['retry', 'a failed teardown', failed('undeploy', 'error', active), ['undeploy']],
    ['retry', 'a failed manual cleaning', failed('clean', 'clean failed', {}, manualClean), ['manage', 'clean']],
    [
      'retry',
      'a failed erase, and its maintenance',
      failed('provide', 'clean failed', inMaintenance('It failed.')),
      ['maintenance-off', 'manage', 'provide'],
    ],
  ])('%s, for %s', (verb, _name, given, verbs) => {
    expect(planOf(verb, given)).toMatchObject({ outcome: 'change', message: null, verbs });
  });

  test.each<[ActionVerb, string, Case]>([
    ['manage', 'a manageable node', at('manageable')],
    ['provide', 'an available node', free],
    ['provide', 'a node that is being undeployed', { ...at('clean wait'), ...running('undeploy', 'available') }],
    ['deploy', 'a node that has the image', { ...tenant, options: ourImage }],
    [
      'deploy',
      'a node that is getting it',
      { ...at('deploying', active), ...running('deploy', 'active'), options: ourImage },
    ],
    ['undeploy', 'an available node', free],
    ['retry', 'a node that has not failed', tenant],
    ['abort', 'an idle node', tenant],
    ['maintenance-off', 'a node in service', tenant],
    [
      'maintenance-on',
      'one of many nodes, which has a reason',
      { node: { maintenance: true, maintenance_reason: 'fan' }, options: { reason: 'rack', in_bulk: true } },
    ],
  ])('%s leaves %s alone', (verb, _name, given) => {
    expect(planOf(verb, given)).toMatchObject({ outcome: 'unchanged', steps: [], destroys_tenant_data: false });
  });

  const reader: Caller = { user: 'ann', project: null, roles: ['reader'] };

  test.each<[ActionVerb, string, Case]>([
    ['deploy', 'wrought provide web-1', { options: ourImage }],
    ['deploy', 'wrought rebuild web-1', { ...tenant, options: otherImage }],
    ['deploy', 'image_source is missing', free],
    ['deploy', 'maintenance', { node: { ...available, maintenance: true }, options: ourImage }],
    ['provide', 'wrought undeploy web-1', tenant],
    ['provide', 'retired', at('manageable', { retired: true })],
    ['provide', 'wrought vouch web-1', at('manageable', { machine_doubt: 'Is it the right machine?' })],
    ['inspect', 'wrought abort web-1', { ...at('clean wait'), ...running('provide', 'available') }],
    ['undeploy', 'protected', { node: { ...active, protected: true } }],
    ['undeploy', 'is locked', { ...tenant, powerLock: 'It is locked.' }],
    ['undeploy', 'set_provision_state', { ...tenant, caller: reader }],
    ['abort', 'had begun to write', failed('rebuild', 'deploy failed', active, wrote)],
    ['retry', 'maintenance', failed('deploy', 'deploy failed', { ...active, maintenance: true })],
    ['retry', 'no longer known', at('clean failed', { target_provision_state: 'manageable' })],
    ['retry', 'needs its password', failed('rescue', 'rescue failed', active)],
  ])('%s is refused with "%s"', (verb, words, given) => {
    expect(planOf(verb, given)).toMatchObject({ outcome: 'refused', message: expect.stringContaining(words) });
  });
});

describe("a tenant's data", () => {
  const uncleaned = { automated_clean: false };
  const leftOver: Partial<Node> = { provision_state: 'available', disk_state: 'in use', tenant_since: tenantSince };
  const onChildren = { steps: [{ interface: 'raid', step: 'delete_configuration', execute_on_child_nodes: true }] };
  const withChild = (child: Partial<Node>): Case => ({
    ...at('manageable'),
    options: onChildren,
    children: [sampleNode({ ...child, uuid: 'child', name: 'dpu' })],
  });

  test.each<[ActionVerb, string, 'destroyed' | 'handed on' | 'not at stake', Case]>([
    ['undeploy', 'a tenant', 'destroyed', tenant],
    ['undeploy', 'an imported tenant', 'destroyed', at('active')],
    ['undeploy', 'a tenant, with cleaning off', 'handed on', { node: { ...active, ...uncleaned } }],
    ['rebuild', 'a tenant', 'destroyed', tenant],
    ['delete', 'a tenant', 'handed on', { node: { ...active, maintenance: true } }],
    ['reboot', 'a tenant', 'not at stake', tenant],
    ['service', 'a tenant, with a harmless step', 'not at stake', { ...tenant, options: named('wait') }],
    [
      'service',
      "a tenant's RAID",
      'destroyed',
      { ...tenant, options: { steps: [{ interface: 'raid', step: 'delete_configuration' }] } },
    ],
    ['provide', 'a new node', 'not at stake', {}],
    ['provide', 'data that was kept', 'destroyed', at('manageable', leftOver)],
    ['clean', 'data that was kept', 'destroyed', { ...at('manageable', leftOver), options: named('erase_devices') }],
    ['inspect', 'data that was kept, once cleaning is on', 'destroyed', { node: leftOver }],
    ['deploy', 'clean disks', 'not at stake', { ...free, options: ourImage }],
    ['deploy', 'disks that were not cleaned', 'handed on', { node: { ...leftOver, ...uncleaned }, options: ourImage }],
    ['retry', 'a first deploy', 'not at stake', failed('deploy', 'deploy failed', active)],
    ['retry', 'a rebuild', 'destroyed', failed('rebuild', 'deploy failed', active)],
    ['clean', "a child's tenant", 'destroyed', withChild(active)],
    ['clean', 'a free child', 'not at stake', withChild(available)],
  ])('%s of %s: %s', (verb, _name, fate, given) => {
    expect(planOf(verb, given)).toMatchObject({
      outcome: 'change',
      message: null,
      destroys_tenant_data: fate !== 'not at stake',
      data_stays: fate === 'handed on',
    });
  });

  test('the question says so if only partition tables are erased', () => {
    const settings = { 'deploy.erase_devices_priority': 0 };
    expect(planOf('undeploy', { ...tenant, settings }).data_loss).toContain('could be recovered');
    expect(planOf('undeploy', tenant).data_loss).not.toContain('could be recovered');
  });

  test('an undeploy lists each disk that is not protected, for both erase steps', () => {
    const properties = { skip_block_devices: [{ serial: 'B' }] };
    const { erases } = planOf('undeploy', { node: { ...active, ...withDisks('A', 'B', 'C'), properties } });
    expect(erases.map(({ step, disks }) => [step, ...disks.map(({ serial }) => serial)])).toEqual([
      ['deploy.erase_devices_metadata', 'A', 'C'],
      ['deploy.erase_devices', 'A', 'C'],
    ]);
  });
});

describe('the fingerprint', () => {
  const node = { ...active, ...withDisks('A', 'B') };
  const { driver_info } = sampleNode();

  function fingerprint(verb: ActionVerb, change: Case = {}): string {
    const plan = planOf(verb, { ...change, node: { ...node, ...change.node } });
    expect(plan).toMatchObject({ outcome: 'change', message: null });
    return plan.fingerprint;
  }

  test.each<[ActionVerb, string, Case]>([
    ['undeploy', 'tenant', { node: { tenant_since: '2026-06-01T00:00:00+00:00' } }],
    ['undeploy', 'instance', { node: { instance_uuid: 'other' } }],
    ['undeploy', 'lessee', { node: { lessee: 'other' } }],
    ['undeploy', 'owner', { node: { owner: 'other' } }],
    ['undeploy', 'BMC', { node: { bmc_address: 'other.test:443' } }],
    ['undeploy', 'system', { node: { driver_info: { ...driver_info, redfish_system_id: '/redfish/v1/Systems/2' } } }],
    ['undeploy', 'disk', { node: withDisks('A', 'C') }],
    ['undeploy', 'protected disk', { node: { properties: { skip_block_devices: [{ serial: 'B' }] } } }],
    ['undeploy', 'choice of cleaning', { node: { automated_clean: false } }],
    ['undeploy', 'erase step', { settings: { 'deploy.erase_devices_priority': 0 } }],
    ['rebuild', 'image', { options: otherImage }],
    ['rebuild', 'checksum', { options: { checksum: otherImage.checksum } }],
    ['rebuild', 'root disk', { node: { properties: { root_device: { serial: 'B' } } } }],
    ['rebuild', 'boot mode', { options: { instance_info: { capabilities: { boot_mode: 'bios' } } } }],
    ['rebuild', 'SSH key', { options: { ssh_keys: ['ssh-ed25519 AAAAnew'] } }],
    ['rebuild', 'step', { options: { steps: [{ interface: 'deploy', step: 'wait', priority: 70 }] } }],
  ])('of %s changes with another %s', (verb, _name, change) => {
    expect(fingerprint(verb, change)).not.toBe(fingerprint(verb));
  });

  test.each<[string, Partial<Node>]>([
    ['name', { name: 'web-2' }],
    ['label', { extra: { rack: 'r12' } }],
    ['power state', { power_state: 'power off' }],
    ['time of the last edit', { updated_at: '2026-06-01T00:00:00+00:00' }],
    ['BMC password', { driver_info: { ...driver_info, redfish_password: 'rotated' } }],
    ['order of keys', { instance_info: { image_checksum: image.image_checksum, image_source: image.image_source } }],
  ])('stays with another %s', (_name, change) => {
    for (const verb of ['undeploy', 'rebuild'] as const)
      expect(fingerprint(verb, { node: change })).toBe(fingerprint(verb));
  });

  test('cannot be used to guess a secret', () => {
    const withSecret = (image_pull_secret: string): string =>
      fingerprint('rebuild', { node: { instance_info: { ...image, image_pull_secret } } });
    expect(withSecret('ann:one')).toBe(withSecret('ann:two'));
  });
});
