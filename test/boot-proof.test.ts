// A MAC address alone gets neither the agent's token nor a volume's CHAP password.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { isObject, type JsonObject, omit } from '../src/base/json.ts';
import { noContent, problem } from '../src/lab/bmc/exchange.ts';
import type { BmcFaults } from '../src/lab/bmc/state.ts';
import type { Node } from '../src/model/node.ts';
import { plannedStep } from '../src/model/operation.ts';
import type { ActionPlan } from '../src/model/plan.ts';
import { proofNote } from '../src/model/proof-notes.ts';
import { writeIso } from '../src/protocols/iso/index.ts';
import { settingsRegion } from '../src/wire/kernel-line.ts';
import { ask } from './support/http.ts';
import * as lab from './support/lab.ts';
import { openService, type TestService } from './support/service.ts';

let service: TestService;
let api: lab.Operator;
beforeAll(async () => {
  service = await openService({ set: lab.labSettings });
  api = lab.operate(service.url);
});
afterAll(() => service.close());

const ownTag = 'Rack 7, no. 12';
const withTag =
  (
    change: (request: Parameters<NonNullable<BmcFaults['intercept']>>[0]) => ReturnType<typeof problem> | void,
  ): BmcFaults['intercept'] =>
  (request, pass) =>
    (request.body?.AssetTag !== undefined && change(request)) || pass(request);
const refusing = withTag(() => problem(400, 'PropertyNotWritable', 'No.'));

async function nodeForTest(fields: JsonObject = {}, info: JsonObject = {}, intercept?: BmcFaults['intercept']) {
  const machine = await lab.machineForTest({ netboot: service.machinesUrl });
  const { state, faults } = machine.bmc;
  state.assetTag = ownTag;
  faults.intercept = intercept;
  machine.faults.hangsIn = 'self-test';
  const driver_info = { ...machine.node.driver_info, ...info };
  const uuid = await lab.makeManageable(api, machine, { boot_interface: 'ipxe', driver_info, ...fields });
  const mac = machine.hardware.macs[0]!;
  const base = (nonce?: string) => service.machinesUrl + (nonce === undefined ? '' : `/proof/-${nonce}`);
  const script = async (nonce?: string, init = {}, name = 'boot.ipxe') =>
    (await fetch(`${base(nonce)}/netboot/machines/${mac}/x86_64/${name}`, init)).text();
  const token = async (nonce?: string) =>
    (await ask(base(nonce), 'GET', `/v1/lookup?addresses=${mac}`)).body.config?.agent_token;
  async function boot(verb = 'provide') {
    await api.start(uuid, verb);
    await expect.poll(async () => (await api.node(uuid)).provision_state).toMatch(/wait/);
  }
  return { machine, state, uuid, mac, base, script, token, boot };
}

async function notesOf(verb: string, uuid: string) {
  const plan = await api.call<ActionPlan>('POST', '/wrought/v1/plans', { verb, nodes: [uuid], checks: false });
  expect(plan.nodes[0]).toMatchObject({ outcome: 'change' });
  return plan.nodes[0]!.notes.join('\n');
}

const aToken = /^[\w-]{43}$/;

describe("the agent's token", () => {
  test('goes only to the machine that shows the nonce of its BMC, and only once', async () => {
    const [{ state, uuid, mac, base, script, token, boot }, other] = await Promise.all([nodeForTest(), nodeForTest()]);
    await Promise.all([boot('inspect'), other.boot()]);
    const nonce = state.assetTag;
    for (const wrong of [undefined, '', ownTag.slice(0, 4), other.state.assetTag])
      expect(await token(wrong)).toBe('******');
    expect((await ask(service.url, 'GET', `/v1/lookup?node_uuid=${uuid}`)).body.config.agent_token).toBe('******');
    const report = { inventory: { interfaces: [{ name: 'eth0', mac_address: mac }] } };
    expect((await ask(base(), 'POST', '/v1/continue_inspection', report)).status).toBe(400);
    await expect.poll(async () => JSON.stringify(await api.node(uuid))).toContain('set driver_info.boot_proof to once');
    const grub = await script(undefined, {}, 'grub.cfg');
    expect(grub).toMatch(/^smbios .*--set asset\n[^]*wrought\.url=https:\S+\/proof\/-'"\$asset"''/);
    expect((await script()) + grub + JSON.stringify(await api.node(uuid)) + service.log()).not.toContain(nonce);

    expect(await token(nonce)).toMatch(aToken);
    expect(await token(nonce)).toBe('******');
    await api.start(uuid, 'abort');
    await expect.poll(() => state.assetTag).toBe(ownTag);
    await api.settled(uuid);
    await boot('inspect');
    expect(await token(nonce)).toBe('******');
  });

  test('reaches the real machine although an impostor asked first, and the asset tag comes back', async () => {
    const { machine, state, uuid, token, boot } = await nodeForTest();
    const selfTest = lab.gate();
    Object.assign(machine.faults, { hangsIn: undefined, selfTest: () => selfTest.passed });
    await boot();
    await token();
    selfTest.open();
    expect(await api.settled(uuid)).toMatchObject({ provision_state: 'available' });
    expect(state.assetTag).toBe(ownTag);
    expect(await notesOf('inspect', uuid)).not.toMatch(/nonce|proven/);
  });

  test.for([
    ['refuses the nonce', refusing],
    ['ignores it', withTag(() => noContent)],
    ['cuts it short', withTag(({ body }) => void (body!.AssetTag = (body!.AssetTag as string).slice(0, 14)))],
  ] as const)('is given once, during our boot, where the BMC %s', async ([, intercept]) => {
    const { state, uuid, token, boot } = await nodeForTest({}, {}, intercept);
    expect(await token()).toBeUndefined();
    await boot();
    expect(state.assetTag).toBe(ownTag);
    expect([await token(), await token()]).toEqual([expect.stringMatching(aToken), '******']);
    expect(await lab.historyOf(api, uuid)).toContain('not proven');
    await api.start(uuid, 'abort');
    await api.settled(uuid);
    await api.call('DELETE', `/v1/nodes/${uuid}/maintenance`);
    expect(await notesOf('inspect', uuid)).toContain('not proven, because its BMC cannot carry a nonce');
  });

  test("is on a node's own CD if that has room for it, and else given once", async () => {
    for (const [path, first] of [
      [settingsRegion.path, /^\*+$/],
      ['other', aToken],
    ] as const) {
      const cd = await lab.imageForTest(writeIso('AGENT', [{ path, data: Buffer.alloc(settingsRegion.size) }]));
      const { token, boot } = await nodeForTest({ boot_interface: 'redfish-virtual-media' }, { deploy_iso: cd.url });
      await boot();
      expect([await token(), await token()]).toEqual([expect.stringMatching(first), '******']);
    }
  });

  test('has a line in the first plan, unless the machine will be proven', async () => {
    const withoutTag: BmcFaults['intercept'] = async (request, pass) => {
      const reply = await pass(request);
      return isObject(reply.body) ? { ...reply, body: omit(reply.body, ['AssetTag']) } : reply;
    };
    const byCd = { boot_interface: 'redfish-virtual-media' };
    for (const [given, note] of [
      [[byCd], /^$/],
      [[byCd, { deploy_iso: 'http://127.0.0.1:1/agent.iso' }], /not proven, unless/],
      [[], /first boot for which its BMC is given a nonce/],
      [[{}, {}, withoutTag], /not proven, because its BMC cannot.*agent's token/],
      [[{ management_interface: 'noop' }], /not proven, because its BMC cannot/],
      [[{}, { boot_proof: 'once' }], /not proven, because driver_info.boot_proof/],
    ] as [Parameters<typeof nodeForTest>, RegExp][])
      expect(await notesOf('provide', (await nodeForTest(...given)).uuid)).toMatch(note);
    const ipmi = { name: 'old', driver: 'ipmi', management_interface: 'ipmitool', boot_interface: 'ipxe' };
    const node = { ...ipmi, driver_info: {}, driver_internal_info: {} } as unknown as Node;
    expect(proofNote(node, [plannedStep('clean', 'core.boot_agent')], { targets: [], connectors: [] })).toContain(
      'not proven',
    );
  });

  test('needs a known boot_proof', async () => {
    const { uuid } = await nodeForTest({}, { boot_proof: 'onse' });
    await expect(api.drive(uuid, 'provide')).rejects.toThrow('driver_info.boot_proof must be nonce, once or mac');
  });
});

describe("a volume's CHAP password", () => {
  const password = Buffer.from('open sesame').toString('hex');

  async function tenantForTest(info: JsonObject = {}, intercept?: BmcFaults['intercept']) {
    const node = await nodeForTest({ storage_interface: 'external', automated_clean: false }, info, intercept);
    const { uuid } = node;
    await api.drive(uuid, 'provide');
    const target = { target_portal: '192.0.2.5', target_iqn: 'iqn.2026-01.com.example:disk', target_lun: 1 };
    const properties = { ...target, auth_username: 'me', auth_password: 'open sesame' };
    await api.call('POST', '/v1/volume/targets', {
      node_uuid: uuid,
      volume_type: 'iscsi',
      volume_id: 'root',
      boot_index: 0,
      properties,
    });
    await api.drive(uuid, 'active');
    async function power(target: string) {
      await api.call('PUT', `/v1/nodes/${uuid}/states/power`, { target });
      await expect.poll(async () => (await api.node(uuid)).target_power_state).toBeNull();
    }
    return { ...node, power };
  }

  test('needs the nonce, which lasts over reboots by the tenant and ends with the tenancy', async () => {
    const { state, uuid, script, power } = await tenantForTest();
    const nonce = state.assetTag;
    expect(await script()).toMatch(/^chain .*\/proof\/-\$\{asset:uristring\}\/netboot\//m);
    for (const wrong of [undefined, '', 'W0']) expect(await script(wrong)).not.toContain(password);
    for (const _ of ['boot', 'reboot']) expect(await script(nonce)).toContain(password);
    expect(JSON.stringify(await api.node(uuid))).not.toContain(nonce);
    await power('rebooting');
    expect(await script(nonce)).not.toContain(password);
    expect(await script(state.assetTag)).toContain(password);
    await api.drive(uuid, 'deleted');
    expect(state.assetTag).toBe(ownTag);
  });

  test('is given once for each boot that we start, where the BMC carries no nonce', async () => {
    const { uuid, script, power } = await tenantForTest({}, refusing);
    expect(await notesOf('reboot', uuid)).toMatch(/not proven.*CHAP password/);
    expect(await notesOf('power-off', uuid)).toBe('');
    await script(undefined, { method: 'HEAD' });
    const given = (await Promise.all([script(), script(), script()])).filter((each) => each.includes(password));
    // It tries its volume again without asking for the script.
    expect(given).toEqual([expect.stringMatching(/goto again\n$/)]);
    await power('power on');
    expect(await script()).toContain('Reboot the node through Wrought');
    for (const targets of [['rebooting'], ['power off', 'power on']]) {
      for (const target of targets) await power(target);
      expect([(await script()).includes(password), (await script()).includes(password)]).toEqual([true, false]);
    }
  });

  test('goes to anyone only with boot_proof mac', async () => {
    const { script, state } = await tenantForTest({ boot_proof: 'mac' });
    for (const _ of ['boot', 'reboot']) expect(await script()).toContain(password);
    expect(state.assetTag).toBe(ownTag);
  });
});
