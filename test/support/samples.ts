// One record of every kind, and for every route a request that succeeds on them.
import { randomBytes, randomUUID } from 'node:crypto';
import type { Route } from '../../src/api/kit/route.ts';
import type { Json } from '../../src/base/json.ts';
import { interfaceKinds } from '../../src/model/node.ts';
import { locate } from '../../src/server/open.ts';
import { openStore } from '../../src/store/open.ts';
import type { Store } from '../../src/store/store.ts';
import type { TestService } from './service.ts';

export const storeOf = (service: TestService, database?: string): Promise<Store> =>
  openStore(locate({ dataDir: service.dataDir, database }).storeOptions);

const unique = () => randomBytes(6).toString('hex');
const newMac = () => `02${unique().slice(2)}`.replace(/..(?!$)/g, '$&:');
const step = { interface: 'deploy', step: 'erase_devices_metadata', args: {} };
const actions = [{ op: 'set-attribute', args: { path: '/extra/a', value: 1 } }];
const fakeHardware = {
  driver: 'fake-hardware',
  ...Object.fromEntries(interfaceKinds.map((kind) => [`${kind}_interface`, 'fake'])),
  network_interface: 'noop',
  storage_interface: 'noop',
};

export type Records = Awaited<ReturnType<typeof plantRecords>>;

/** Straight into the store, which is quick and also makes what only hardware could. Yields the paths' parameters. */
export function plantRecords(store: Store, tenants: { owner: string | null; lessee: string | null }) {
  const { owner } = tenants;
  const traits = ['CUSTOM_A'];
  return store.transaction(async (tx) => {
    const machine = { ...fakeHardware, ...tenants, traits, power_state: 'power off' } as const;
    const node = await tx.nodes.insert({ ...machine, name: `n${unique()}`, provision_state: 'manageable' });
    const ofNode = { node_uuid: node.uuid };
    const allocated = await tx.nodes.insert({ ...machine, provision_state: 'available' });
    const allocation = await tx.allocations.insert({ owner, node_uuid: allocated.uuid, state: 'active' });
    await tx.nodes.update(allocated.uuid, { allocation_uuid: allocation.uuid, instance_uuid: allocation.uuid });
    await tx.biosSettings.insert({ ...ofNode, name: 'Turbo', value: 'on' });
    const inspected = { ...ofNode, inventory: { interfaces: [], disks: [{ name: '/dev/sda', serial: 'DISK' }] } };
    await tx.inventories.insert(inspected);
    const certification = await tx.operations.insert({ ...ofNode, verb: 'certify', status: 'succeeded', secret: 'x' });
    const exchanges = [{ method: 'GET', path: '/redfish/v1/', status: 200 }];
    await tx.recordings.insert({ ...ofNode, operation_uuid: certification.uuid, exchanges });
    const operation = await tx.operations.insert({ ...ofNode, verb: 'manage', status: 'succeeded', secret: 'x' });
    await tx.agentLogs.insert({ ...ofNode, operation_uuid: operation.uuid, archive: btoa('logs') });
    const others = {
      operation,
      certification,
      inventory: await tx.inventories.insert(inspected),
      port: await tx.ports.insert({ ...ofNode, address: newMac() }),
      portgroup: await tx.portgroups.insert(ofNode),
      connector: await tx.volumeConnectors.insert({ ...ofNode, type: 'iqn', connector_id: unique() }),
      target: await tx.volumeTargets.insert({ ...ofNode, volume_type: 'iscsi', volume_id: unique(), boot_index: 0 }),
      event: await tx.history.insert({ ...ofNode, severity: 'INFO', event_type: 'enroll', event: 'Enrolled.' }),
      chassis: await tx.chassis.insert({}),
      template: await tx.deployTemplates.insert({ name: traitName(), steps: [{ ...step, priority: 9 }] }),
      runbook: await tx.runbooks.insert({ name: traitName(), owner, traits, steps: [{ ...step, order: 1 }] }),
      action: await tx.actions.insert({
        verb: 'manage',
        status: 'succeeded',
        selection: '*',
        concurrency: 1,
        project: owner,
      }),
      certificate: await tx.certificates.insert({ ...ofNode, owner, document: '{}' }),
      rule: await tx.inspectionRules.insert({ actions }),
      // With no address, so that nothing is sent.
      webhook: await tx.webhooks.insert({ name: `w${unique()}`, enabled: false, cursor: '0-0' }),
    };
    const all = { node, allocated, allocation, ...others };
    const uuids = Object.fromEntries(Object.entries(all).map(([name, record]) => [name, record.uuid]));
    return {
      ...(uuids as Record<keyof typeof all, string>),
      hostname: (await tx.conductors.find({}))!.hostname,
      namespace: 'default',
      name: (await tx.hosts.insert({ namespace: 'default', name: `h${unique()}` })).name,
      driver: 'fake-hardware',
      trait: 'CUSTOM_A',
      setting: 'Turbo',
      disk: 'DISK',
      indicator: 'led@system',
      device_types: 'cdrom',
      method: 'third_method_sync',
      vif: randomUUID(),
    };
  });
}

function traitName(): string {
  return `CUSTOM_${unique().toUpperCase()}`;
}

/** `url` is the only address in them, so that the service has nowhere else to go. */
function bodies(records: Records, url: string): Record<string, Json> {
  const node_uuid = records.node;
  return {
    'POST /v1/nodes': { driver: 'fake-hardware' },
    'PUT /v1/nodes/:node/states/provision': { target: 'inspect' },
    'PUT /v1/nodes/:node/states/power': { target: 'power on' },
    'PUT /v1/nodes/:node/states/boot_mode': { target: 'uefi' },
    'PUT /v1/nodes/:node/states/secure_boot': { target: true },
    'PUT /v1/nodes/:node/states/raid': { logical_disks: [{ raid_level: '1', size_gb: 10 }] },
    'PUT /v1/nodes/:node/states/console': { enabled: false },
    'PUT /v1/nodes/:node/maintenance': { reason: 'A fan' },
    'PUT /v1/nodes/:node/management/boot_device': { boot_device: 'pxe' },
    'PUT /v1/nodes/:node/management/indicators/:indicator': { state: 'on' },
    'POST /v1/nodes/:node/vmedia': { device_type: 'cdrom', image_url: url },
    'PUT /v1/nodes/:node/traits': { traits: ['CUSTOM_B'] },
    'POST /v1/nodes/:node/vifs': { id: records.vif },
    'POST /v1/nodes/:node/vendor_passthru': { bar: 'meow' },
    'POST /v1/nodes/:node/vendor_passthru/:method': { bar: 'meow' },
    'POST /v1/ports': { node_uuid, address: newMac() },
    'POST /v1/portgroups': { node_uuid },
    'POST /v1/events': {
      events: [{ event: 'network.bind_port', port_id: records.vif, mac_address: newMac(), status: 'ACTIVE' }],
    },
    'POST /v1/volume/connectors': { node_uuid, type: 'iqn', connector_id: unique() },
    'POST /v1/volume/targets': { node_uuid, volume_type: 'iscsi', volume_id: unique(), boot_index: 1 },
    'POST /v1/chassis': { description: 'A rack' },
    'POST /v1/allocations': { resource_class: 'small' },
    'POST /v1/deploy_templates': { name: traitName(), steps: [{ ...step, priority: 9 }] },
    'POST /v1/runbooks': { name: traitName(), steps: [{ ...step, order: 1 }] },
    'POST /wrought/v1/runbooks': { name: traitName(), traits: ['CUSTOM_B'], steps: [{ ...step, order: 1 }] },
    'PUT /v1/runbooks/:runbook/traits': { traits: ['CUSTOM_B'] },
    'POST /v1/inspection_rules': { actions, conditions: [{ op: 'eq', args: [1, 1] }] },
    'POST /wrought/v1/nodes/:node/try-rules': { rules: [records.rule, { actions }] },
    'POST /wrought/v1/plans': { verb: 'inspect', nodes: [node_uuid] },
    'POST /wrought/v1/actions': { verb: 'inspect', nodes: [node_uuid] },
    'POST /wrought/v1/enrollments': { rows: [{ name: `n${unique()}`, driver: 'fake-hardware', mac: newMac() }] },
    'POST /wrought/v1/probes': { node: node_uuid },
    'POST /wrought/v1/nodes/:node/certifications': { confirm: true },
    'PUT /wrought/v1/nodes/:node/lock': { reason: 'A fan' },
    'POST /wrought/v1/webhooks': { name: `w${unique()}`, url, secret: `whsec_${'a'.repeat(32)}`, enabled: false },
    'PATCH /wrought/v1/webhooks/:webhook': { kinds: ['history'] },
    'POST /wrought/v1/hosts': {
      files: [
        {
          name: 'a.yaml',
          text: `{apiVersion: metal3.io/v1alpha1, kind: BareMetalHost, metadata: {name: h${unique()}}}`,
        },
      ],
    },
    'POST /wrought/v1/steps/check': { steps: [step] },
    'POST /v1/heartbeat/:node': { callback_url: url, agent_token: 'none' },
    'POST /v1/heartbeat': { node_ident: node_uuid, callback_url: url, agent_token: 'none' },
    'POST /v1/continue_inspection': { inventory: { interfaces: [{ mac_address: newMac() }] } },
  };
}

export interface Sample {
  method: string;
  path: string;
  params: Record<string, string>;
  query: Record<string, string>;
  body?: Json;
}

export const nameOf = ({ method, path }: Pick<Route, 'method' | 'path'>): string => `${method} ${path}`;

export function sampleFor(route: Pick<Route, 'method' | 'path'>, records: Records, url: string): Sample {
  const { method, path } = route;
  const sample: Sample = { method, path, params: { ...records }, query: {}, body: bodies(records, url)[nameOf(route)] };
  if (path === '/v1/nodes/:node/allocation') sample.params.node = records.allocated;
  if (path === '/v1/nodes/validate') sample.query = { node: records.node };
  if (path === '/wrought/v1/events') sample.query = { follow: 'false' };
  if (path === '/v1/lookup') sample.query = { node_uuid: records.node };
  if (path.endsWith('/vendor_passthru')) sample.query = { method: records.method };
  else if (method === 'PATCH' && !path.includes('/vendor_passthru'))
    sample.body ??= [{ op: 'add', path: path.includes('_rules') ? '/description' : '/extra/a', value: 'b' }];
  return sample;
}

export function urlOf({ path, params, query }: Sample): string {
  const filled = path.replace(/:(\w+)/g, (_, name: string) => params[name] ?? expectParameter(name, path));
  return Object.keys(query).length > 0 ? `${filled}?${new URLSearchParams(query).toString()}` : filled;
}

function expectParameter(name: string, path: string): never {
  throw new Error(`Add a record for :${name} of ${path} to plantRecords().`);
}
