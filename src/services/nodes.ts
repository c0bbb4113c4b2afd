import type { JsonObject } from '../base/json.ts';
import { guardBmcSecrets, type Sent, sentIn } from '../model/bmc-secrets.ts';
import type { Caller } from '../model/caller.ts';
import { afterEdit, pointsAtOtherMachine } from '../model/disks/record.ts';
import { conflict, forbidden, invalid } from '../model/errors.ts';
import { type HostRecord, hostLabel } from '../model/host-record.ts';
import { type Node, nodeLabel } from '../model/node.ts';
import { allowed, authorize, type PolicyName } from '../model/policy.ts';
import { guardProjectBmc } from '../model/project-bmcs.ts';
import { guardPullSecret } from '../model/pull-secret.ts';
import type { Settings } from '../model/settings/index.ts';
import { runningStates } from '../model/states.ts';
import { copiesToSwift, swiftJobKind } from '../model/swift-copies.ts';
import { maybeSameSystem } from '../model/tenancy.ts';
import type { Where } from '../store/filter.ts';
import { addHistory, noteInHistory } from '../store/history.ts';
import type { App } from './app.ts';
import { checkServed } from './conductors.ts';
import { checkEdit, checkNewHints, interfaceFields, refuseAsLocked, requireState } from './node-edits.ts';
import { forgetMachine } from './operations.ts';
import { keepInstance } from './previous-instance.ts';
import { defineRecords, policiesOf, type RecordUseCases, referenced, type Work } from './records.ts';
import { noteUrls, urlChange } from './tenant-urls.ts';

export const ofProject = (project: string): Where<Node> => ({ any: [{ owner: project }, { lessee: project }] });

const managesOwnNodes = ({ settings }: Pick<App, 'settings'>, { project }: Caller): boolean =>
  project !== null && settings['api.project_admin_can_manage_own_nodes'];

export const nodeDeletePolicy = (app: Pick<App, 'settings'>, caller: Caller): PolicyName =>
  managesOwnNodes(app, caller) ? 'baremetal:node:delete:self_owned_node' : 'baremetal:node:delete';

/** Refuses a caller who may create no node. True if the caller's project would own it. */
export function authorizeCreating(app: App, caller: Caller): boolean {
  const selfOwned = managesOwnNodes(app, caller);
  authorize(caller, selfOwned ? 'baremetal:node:create:self_owned_node' : 'baremetal:node:create');
  return selfOwned;
}

function ownerOfNew({ app, caller }: Work, asked: string | null | undefined): string | null {
  const selfOwned = authorizeCreating(app, caller);
  if (selfOwned && asked && asked !== caller.project) throw invalid('The owner of your node must be your own project.');
  return selfOwned ? caller.project : (asked ?? null);
}

/** Returns the parent's UUID. A step can reach from a parent to its children, so both need the same owner. */
async function checkParent({ tx, caller }: Work, child: Partial<Node>, identity: string): Promise<string> {
  await tx.exclusive('node-parents');
  const parent = await referenced('parent_node', nodes.open(tx, caller, identity));
  if (parent.owner !== child.owner) throw invalid(`The parent_node ${identity} has another owner than this node.`);
  const ancestry = new Set([child.uuid]);
  for (let each: Node | undefined = parent; each; each = await tx.nodes.get(each.parent_node ?? '')) {
    if (ancestry.has(each.uuid)) throw invalid(`With parent_node ${identity} the node would be its own ancestor.`);
    ancestry.add(each.uuid);
  }
  return parent.uuid;
}

/** Checks what `change` refers to, and works out the fields that follow from it. `node` already has the change. */
async function withDerivedFields(work: Work, node: Partial<Node>, change: Partial<Node>): Promise<Partial<Node>> {
  const { app, tx } = work;
  const { driver = '', driver_info = {}, conductor_group = '' } = node;
  const derived: Partial<Node> = {};
  if (['driver', ...interfaceFields].some((field) => field in change)) {
    Object.assign(derived, app.drivers.resolveInterfaces(driver, node));
  }
  if (change.driver || change.driver_info || 'power_interface' in change)
    derived.bmc_address = app.drivers.bmcAddress({ ...node, ...derived, driver, driver_info });
  if (change.driver || 'conductor_group' in change) await checkServed(work, { driver, conductor_group });
  if (change.chassis_uuid && !(await tx.chassis.get(change.chassis_uuid))) {
    throw invalid(`Chassis ${change.chassis_uuid} could not be found. Check chassis_uuid.`);
  }
  if (change.parent_node) derived.parent_node = await checkParent(work, node, change.parent_node);
  return { ...change, ...derived };
}

async function warnOfSharedMachine({ tx, caller }: Work, node: Node): Promise<void> {
  if (node.bmc_address === null) return;
  const where = { bmc_address: node.bmc_address, uuid: { not: node.uuid } };
  const neighbours = await tx.nodes.list({ where, columns: ['uuid', 'driver_info'] });
  const alike = neighbours.find((each) => maybeSameSystem(each, node));
  const duplicate = alike && (await tx.nodes.get(alike.uuid));
  if (!duplicate) return;
  const { user, project } = caller;
  for (const here of [node, duplicate]) {
    const event =
      `Node ${(here === node ? duplicate : node).uuid} has the same BMC and system as this node. ` +
      'Neither is cleaned or deployed while the other holds a tenant. Delete one, or correct its driver_info.';
    await addHistory(tx, here, { severity: 'WARNING', event_type: 'enroll', event, user, project });
  }
}

async function checkNewOwner({ tx, caller }: Work, node: Node): Promise<void> {
  if (node.provision_state === 'active' && !allowed(caller, 'baremetal:node:update_owner_provisioned', node)) {
    throw conflict(`Only a system admin can change the owner of node ${nodeLabel(node)} while it is active.`);
  }
  const allocation = node.allocation_uuid ? await tx.allocations.get(node.allocation_uuid) : undefined;
  if (allocation?.owner) {
    throw conflict(`Node ${nodeLabel(node)} is allocated to a project. Delete that allocation to change its owner.`);
  }
}

export function checkDeletion(
  settings: Settings,
  node: Node,
  host: Pick<HostRecord, 'namespace' | 'name'> | undefined,
): void {
  const label = nodeLabel(node);
  if (host) throw conflict(`Node ${label} belongs to a declared host. Use: wrought delete host ${hostLabel(host)}`);
  if (node.instance_uuid && !node.maintenance) {
    throw conflict(`Node ${label} is associated with instance ${node.instance_uuid}. Remove that first.`);
  }
  if (node.power_lock)
    throw conflict(`Node ${label} is locked, and its lock would go with it. First: wrought unlock ${label}`);
  if (node.protected) throw forbidden(`Node ${label} is protected and cannot be deleted. Set protected to false.`);
  const available = settings['conductor.allow_deleting_available_nodes'] ? (['available'] as const) : [];
  requireState(node, ['enroll', 'manageable', 'adopt failed', ...available], 'delete it');
  if (node.reservation && runningStates.includes(node.provision_state)) refuseAsLocked(node, "it can't be deleted");
}

const records: RecordUseCases<Node> = defineRecords({
  table: 'nodes',
  policies: policiesOf('node'),
  tenancy: { rightsOf: 'itself', list: 'baremetal:node:list', within: (any) => ({ any }) },
  deletePolicy: nodeDeletePolicy,

  async create(work, given) {
    const { settings } = work.app;
    const wanted = {
      ...given,
      owner: ownerOfNew(work, given.owner),
      conductor_group: given.conductor_group || settings.default_conductor_group.toLowerCase(),
      resource_class: given.resource_class || settings.default_resource_class,
    };
    checkNewHints({}, wanted);
    guardProjectBmc(settings, work.caller, {}, wanted.driver_info ?? {});
    const node = await work.tx.nodes.insert({
      ...(await withDerivedFields(work, wanted, wanted)),
      ...urlChange(settings, work.caller, {}, wanted),
    });
    await warnOfSharedMachine(work, node);
    return node;
  },

  async checkUpdate(work, node, wanted, _, edit) {
    const change = checkEdit(node, wanted);
    checkNewHints(node, change);
    Object.assign(change, await noteUrls(work, node, change));
    const sent = (field: 'driver_info' | 'instance_info'): Sent => {
      let given: JsonObject | undefined;
      return (key) => sentIn((given ??= edit.sent?.(node, field) ?? {}))(key);
    };
    if (change.driver_info) {
      guardProjectBmc(work.app.settings, work.caller, node.driver_info, change.driver_info);
      Object.assign(change, guardBmcSecrets(node, change.driver_info, sent('driver_info'), work.app.settings));
    }
    if (change.instance_info) guardPullSecret(work.caller, node, change.instance_info, sent('instance_info'));
    if ('instance_info' in change) await keepInstance(work.tx, node);
    if ('owner' in change) await checkNewOwner(work, node);
    if (change.instance_uuid === null && node.allocation_uuid) {
      await work.tx.allocations.delete(node.allocation_uuid);
      change.allocation_uuid = null;
    }
    const settled = await withDerivedFields(work, { ...node, ...change }, change);
    return { ...settled, ...afterEdit(node, { ...node, ...settled }) };
  },

  async afterUpdate(work, before, after) {
    if (pointsAtOtherMachine(before, after)) {
      await warnOfSharedMachine(work, after);
      await forgetMachine(work.tx, after);
    }
    if (before.maintenance === after.maintenance) return;
    const reason = after.maintenance_reason ? `: ${after.maintenance_reason}` : '.';
    const event = after.maintenance ? `Maintenance began${reason}` : 'Maintenance ended.';
    await noteInHistory(work.tx, after, 'maintenance', event, work.caller);
  },

  async beforeDelete({ app, tx }, node) {
    checkDeletion(app.settings, node, await tx.hosts.find({ node_uuid: node.uuid }));
    const { uuid: node_uuid, name, owner, lessee } = node;
    await tx.deletedNodes.insert({ node_uuid, name, owner, lessee });
    if (copiesToSwift(app.settings)) await tx.jobs.wake(swiftJobKind, node.uuid);
    await tx.nodes.updateWhere({ parent_node: node.uuid }, { parent_node: null });
  },
});

/** Call it after a node's deletion is committed. It is not awaited: an edit never waits for a BMC. */
export function signOutOfBmc({ drivers, log }: App, uuid: string): void {
  drivers.forget(uuid).catch((err: unknown) => log.warn({ err, node: uuid }, 'Logout failed'));
}

/** For a caller with a transaction of its own, which calls signOutOfBmc() after it. */
export const deleteNodeIn: RecordUseCases<Node>['delete'] = (...all) => records.delete(...all);

export const nodes: RecordUseCases<Node> = {
  ...records,
  async delete(app, ...rest) {
    const node = await records.delete(app, ...rest);
    signOutOfBmc(app, node.uuid);
    return node;
  },
};

export const leasesFromOthers = async ({ store }: App, project: string): Promise<boolean> =>
  (await store.nodes.count({ lessee: project, owner: { not: project } })) > 0;
