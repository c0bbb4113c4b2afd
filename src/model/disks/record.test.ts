import { describe, expect, test } from 'vitest';
import type { JsonObject } from '../../base/json.ts';
import { factsOf } from '../../wire/disk-identity.ts';
import { readDiskFacts, readSeenDisks } from '../../wire/disk-reading.ts';
import type { DiskResult } from '../../wire/disk-results.ts';
import { holdsData, presentDisks, reasonToErase, recordOf, strayDisks } from '../disk-state.ts';
import type { Storage } from '../disk-types.ts';
import type { Node } from '../node.ts';
import type { PlannedStep } from '../operation.ts';
import type { Settings } from '../settings/index.ts';
import type { ProvisionState, Verb } from '../states.ts';
import { afterEdit, afterOperation, afterTenantOnSameMachine, atStart, occupied } from './record.ts';
import { asRoot, chooseRoot, withRoot } from './root.ts';
import { afterErase, afterRemoval, afterSighting, isOtherMachine, newVolumes, unseenDisks } from './sighting.ts';

type Event = (node: Node) => Partial<Node> | undefined;

const settings = {} as Settings;
const gib = 2 ** 30;
const sizes: Record<string, number> = { A: 100 * gib, B: 200 * gib, small: 8 * gib, volume: 400 * gib };
const seen = (...serials: string[]) =>
  readSeenDisks(serials.map((serial, at) => ({ name: `/dev/sd${'abc'[at]}`, serial, size: sizes[serial] })))!;
const step = (id: string) => ({ interface: id.split('.')[0], step: id.split('.')[1] }) as PlannedStep;

function after(...events: (Event | Event[])[]): Node {
  const enrolled = {
    provision_state: 'manageable',
    disk_state: 'unerased',
    disk_record: null,
    erase_due: null,
    tenant_since: null,
    bmc_address: 'a:443',
    driver_info: {},
    properties: {},
    instance_info: {},
  } as Node;
  return events.flat().reduce((node, event) => ({ ...node, ...event(node) }), enrolled);
}

const set =
  (fields: Partial<Node>): Event =>
  () =>
    fields;
const edit =
  (fields: Partial<Node>): Event =>
  (node) => ({ ...fields, ...afterEdit(node, { ...node, ...fields }) });
const sees =
  (...serials: string[]): Event =>
  (node) =>
    afterSighting(node, settings, { during: 'step', seen: seen(...serials) });
const inspects =
  (...serials: string[]): Event =>
  (node) =>
    afterSighting(node, settings, { during: 'inspection', seen: seen(...serials) });
const drives = (...serials: string[]): Storage => ({
  drives: seen(...serials).map((disk) => ({ disk: factsOf(disk), role: 'direct', volumes: [] })),
  volumes: [],
});
const bmcLists =
  (storage: Storage, during: 'step' | 'inspection' | 'raid' = 'inspection'): Event =>
  (node) =>
    afterSighting(node, settings, { during, storage });
const erases: Event = (node) => {
  const results = presentDisks(recordOf(node))
    .filter(({ spared }) => !spared)
    .map((disk) => ({ disk: factsOf(disk), outcome: 'erased', method: { kind: 'sparse' } }) as DiskResult);
  return afterErase(node, results, { whole: true, enough: true });
};
const writes: Event = (node) => {
  const disks = presentDisks(recordOf(node));
  return withRoot(node, asRoot(node, chooseRoot(node, disks), disks));
};

/** A verb from its start to its end, which is a failure if `end` is a failed state. */
function run(verb: Verb, busy: ProvisionState, end: ProvisionState, ids: string[], ...during: Event[]): Event[] {
  const [steps, facts] = [ids.map(step), { cleans: verb !== 'clean' && ids.includes('deploy.erase_devices') }];
  const failure = end.endsWith('failed') ? { message: '', phase: null, fault: false, announced: true } : null;
  return [
    (node) => ({ ...atStart(node, verb, steps, facts), provision_state: busy }),
    ...during,
    set({ provision_state: end }),
    (node) => afterOperation(node, { verb, goal: end, failure, steps, facts }),
  ];
}

const erase = ['deploy.erase_devices'];
const provide = (...serials: string[]) => run('provide', 'cleaning', 'available', erase, sees(...serials), erases);
const deploy = (...serials: string[]) =>
  run('deploy', 'deploying', 'active', ['deploy.write_image'], sees(...serials), writes);
const failedDeploy = run('deploy', 'deploying', 'deploy failed', ['deploy.write_image']);
const failedRebuild = run('rebuild', 'deploying', 'deploy failed', ['deploy.write_image']);
const leaveUncleaned = run('undeploy', 'deleting', 'available', []);
const tenant = [...provide('A', 'B'), ...deploy('A', 'B')];
const otherBmc = edit({ bmc_address: 'b:443' });
const protect = (...skip_block_devices: JsonObject[]) => edit({ properties: { skip_block_devices } });
const available = set({ provision_state: 'available' });

test.each<[string, (Event | Event[])[], Node['disk_state'], RegExp | null]>([
  ['cleaned', [provide('A')], 'clean', null],
  ['imported, or created as available', [available], 'unerased', null],
  ['given its first BMC', [available, set({ bmc_address: null }), otherBmc], 'unerased', null],
  ['clean in format 1', [available, set({ disk_state: 'clean' })], 'clean', null],
  ['clean in format 1, at another BMC', [available, set({ disk_state: 'clean' }), otherBmc], 'unerased', /BMC/],
  ['imported, at another BMC', [available, otherBmc], 'unerased', /BMC/],
  ['at another outlet', [provide('A'), edit({ driver_info: { snmp_outlet: 2 } })], 'unerased', /BMC/],
  ['with a new password', [provide('A'), edit({ driver_info: { redfish_password: 'x' } })], 'clean', null],
  ['at another BMC, and cleaned there', [provide('A'), otherBmc, provide('B')], 'clean', null],
  [
    'moved while it was cleaned',
    [run('provide', 'cleaning', 'available', erase, sees('A'), erases, otherBmc)],
    'unerased',
    /BMC/,
  ],
  ['moved after a first deploy failed', [provide('A'), failedDeploy, otherBmc], 'in use', /BMC/],
  ['moved, and its deploy failed', [provide('A'), otherBmc, failedDeploy], 'in use', /BMC/],
  ['moved under a tenant', [tenant, otherBmc], 'in use', null],
  ["moved after a tenant's rebuild failed", [tenant, failedRebuild, otherBmc], 'in use', null],
  ['left with cleaning off', [tenant, leaveUncleaned], 'in use', /earlier tenant/],
  [
    'left with cleaning off, and erased by hand',
    [tenant, leaveUncleaned, run('clean', 'cleaning', 'manageable', erase)],
    'unerased',
    /tenant/,
  ],
  ['whose cleaning failed', [tenant, run('undeploy', 'deleting', 'clean failed', erase)], 'unerased', /did not end/],
  ['found in use', [provide('A'), occupied], 'in use', /earlier tenant/],
  ['whose twin had a tenant', [provide('A'), afterTenantOnSameMachine], 'unerased', /another node/],
  ['inspected, unchanged', [provide('A'), inspects('A'), bmcLists(drives('A'))], 'clean', null],
  ['inspected, with a new disk', [provide('A'), inspects('A', 'B')], 'unerased', /serial B\) is new/],
  ['whose BMC lists a new drive', [provide('A'), bmcLists(drives('A', 'B'))], 'unerased', /serial B\) is new/],
  ['with a new disk that is protected', [provide('A'), protect({ serial: 'B' }), inspects('A', 'B')], 'clean', null],
  ['with a protection lifted', [protect({ serial: 'B' }), provide('A', 'B'), protect()], 'unerased', /protects less/],
  [
    'with a disk put in after the erase',
    [run('provide', 'cleaning', 'available', erase, sees('A'), erases, sees('A', 'B'))],
    'unerased',
    /is new/,
  ],
  [
    'with its RAID changed',
    [provide('A'), run('clean', 'cleaning', 'manageable', ['raid.create_configuration'])],
    'rearranged',
    /RAID/,
  ],
])('a node %s', (_, events, state, reason) => {
  const node = after(...events);
  expect([node.disk_state, holdsData(node)]).toEqual([state, state === 'in use']);
  expect(reasonToErase(node)).toEqual(reason && expect.stringMatching(reason));
});

const forgets =
  (disk: string): Event =>
  (node) =>
    afterRemoval(node, undefined, disk);

test.each<[string, (Event | Event[])[], string[]]>([
  ['all are seen', [inspects('A', 'B'), sees('B', 'A')], []],
  ['one fewer than inspected', [inspects('A', 'B'), sees('A')], ['B']],
  ['none', [inspects('A'), sees()], ['A']],
  ['one fewer than the BMC lists', [bmcLists(drives('A', 'B'), 'step'), sees('A')], ['B']],
  ['one fewer than the BMC once listed', [bmcLists(drives('A', 'B')), bmcLists(drives('A'), 'step'), sees('A')], ['B']],
  ['one that is protected', [inspects('A', 'B'), protect({ serial: 'B' }), sees('A')], []],
  ['one that an inspection no longer finds', [inspects('A', 'B'), inspects('A'), sees('A')], []],
  ["a tenant's, that only a ramdisk no longer finds", [tenant, leaveUncleaned, inspects('A'), sees('A')], ['B']],
  ["a tenant's, that the BMC shows gone", [bmcLists(drives('A', 'B')), tenant, bmcLists(drives('A')), sees('A')], []],
  [
    "a tenant's, that a person says is gone",
    [bmcLists(drives('A', 'B')), tenant, sees('A'), forgets('b'), sees('A')],
    [],
  ],
  ["another machine's", [provide('A'), otherBmc, sees('B')], []],
])('unseen: %s', (_, events, serials) => {
  expect(unseenDisks(after(...events)).map(({ serial }) => serial)).toEqual(serials);
});

test('a format-1 node is expected to have the disks of its inventory', () => {
  const inventory = { disks: seen('A', 'B') };
  const node = after((each) => afterSighting(each, settings, { during: 'step', seen: seen('A'), inventory }));
  expect(unseenDisks(node)).toMatchObject([{ serial: 'B' }]);
});

test.each<[string, (Event | Event[])[], string[]]>([
  ['put in after the erase', [provide('A'), sees('A', 'B')], ['B']],
  ['out for a while', [provide('A', 'B'), sees('A'), sees('A', 'B')], ['B']],
  ['put in for a tenant', [tenant, sees('A', 'B', 'small')], []],
  ['of a node that Ironic cleaned', [available, sees('A')], []],
])('to be erased before a deploy: a disk %s', (_, events, serials) => {
  expect(strayDisks(after(...events)).map(({ serial }) => serial)).toEqual(serials);
});

describe('the root disk', () => {
  const hint = (root_device: JsonObject) => set({ instance_info: { root_device } });
  const inherited: Event = (node) => ({
    provision_state: 'active',
    ...withRoot(node, {
      disk: readDiskFacts({ name: '/dev/sda', serial: 'A' }),
      hint: { serial: 'A' },
      chosen_by: null,
    }),
  });
  test.each<[string, (Event | Event[])[], string[], string | RegExp]>([
    ['is the smallest at first', [provide('A', 'B')], ['B', 'A'], 'A'],
    ['stays when a smaller one comes', [tenant], ['small', 'B', 'A'], 'A'],
    ['stays when a hint fits both', [tenant, hint({ size: '<= 100' })], ['small', 'A'], 'A'],
    ['stays when its hint is taken away', [hint({ serial: 'B' }), tenant, hint({})], ['A', 'B'], 'B'],
    ['stays for the next tenant, with cleaning off', [tenant, leaveUncleaned], ['small', 'A'], 'A'],
    ['of format 1 stays when its name passes on', [inherited, hint({ name: '/dev/sda' })], ['small', 'A'], 'A'],
    ['of format 1 is found though a serial number is shared', [inherited], ['A', 'A', 'small'], 'A'],
    ['of format 1 follows a new hint', [inherited, hint({ serial: 'B' })], ['A', 'B'], 'B'],
    ['follows a new hint', [tenant, hint({ serial: 'B' })], ['A', 'B'], 'B'],
    ['is not replaced when gone', [tenant], ['B'], /serial A\) is gone/],
    ['is not replaced by one that took its name', [hint({ name: '/dev/sda' }), tenant], ['B'], /is gone/],
    ['is not replaced when protected', [tenant, protect({ serial: 'A' })], ['A', 'B'], /is protected/],
    [
      'is chosen anew after an erase',
      [tenant, run('undeploy', 'deleting', 'available', erase, erases)],
      ['small', 'A'],
      'small',
    ],
  ])('%s', (_, events, serials, expected) => {
    const choose = () => chooseRoot(after(...events), seen(...serials)).serial;
    if (typeof expected === 'string') expect(choose()).toBe(expected);
    else expect(choose).toThrow(expected);
  });

  test("a new BMC that shows none of the tenant's disks is another machine", () => {
    for (const record of [tenant, inherited].map((events) => recordOf(after(events, otherBmc))))
      expect([seen('small'), seen('small', 'A')].map((disks) => isOtherMachine(record, disks))).toEqual([true, false]);
    expect(isOtherMachine(recordOf(after(tenant, otherBmc)), seen('small', 'B'))).toBe(false);
  });
});

describe('a RAID volume', () => {
  const volume = (wwn: string, share: number, ...ids: string[]): Storage => ({
    drives: [],
    volumes: [
      {
        ...readDiskFacts({ name: 'Volume', wwn, size: sizes.volume, raid: 'hardware' }),
        place: { layout: `${share} ${ids.join()}`, drives: ids.map((id) => ({ id, share })) },
      },
    ],
  });
  const cleaned = (storage: Storage) => [bmcLists(storage, 'step'), ...provide('volume')];
  test.each<[string, (Event | Event[])[], Storage, number]>([
    ['on drives that were in none', [provide('A')], volume('0x62', 1, '1', '2'), 1],
    ['on erased drives', [cleaned(volume('0x61', 1, '1', '2', '3'))], volume('0x62', 1, '1', '2'), 0],
    ['that takes in another drive', [cleaned(volume('0x61', 1, '1', '2'))], volume('0x62', 1, '1', '2', '3'), 1],
    ['just where an erased one was', [cleaned(volume('0x61', 0.1, '1', '2'))], volume('0x62', 0.1, '1', '2'), 0],
    ['larger than the erased one', [cleaned(volume('0x61', 0.1, '1', '2'))], volume('0x62', 1, '1', '2'), 1],
    ["on a tenant's drives", [cleaned(volume('0x61', 1, '1', '2')), deploy('volume')], volume('0x62', 1, '1', '2'), 1],
  ])('%s', (_, events, storage, toErase) => {
    expect(newVolumes(after(...events, bmcLists(storage, 'raid')))).toHaveLength(toErase);
  });

  test("is never taken for a tenant's disk of the same size", () => {
    const node = after(provide('volume'), deploy('volume'), bmcLists(volume('0x62', 1, '1'), 'raid'), sees('volume'));
    expect(newVolumes(node)).toMatchObject([{ disk: undefined }]);
  });
});
