// Stores what a step asked to have stored.

import { isDeepStrictEqual } from 'node:util';
import { breathe } from '../base/background.ts';
import { omit } from '../base/json.ts';
import { randomSecret } from '../base/secret.ts';
import type { Effect } from '../interfaces/step.ts';
import { withBoot } from '../model/boot-time.ts';
import type { Settings } from '../model/settings/index.ts';
import { stateOf } from '../model/states.ts';
import { copiesToSwift, swiftJobKind } from '../model/swift-copies.ts';
import { agentVifKeys } from '../model/vifs.ts';
import { vifKeys } from '../model/wiring.ts';
import { addHistory, type NewHistoryEntry, publicText } from '../store/history.ts';
import type { Writer } from '../store/repository.ts';
import { certify } from './certify.ts';
import type { OperationWork } from './draft.ts';
import { reportPower } from './power-reports.ts';

const keptAgentLogs = 10;
const copiedToSwift: readonly Effect['kind'][] = ['inventory', 'amend-inventory', 'agent-log', 'release-tenant'];

/** Adds a line of history about the operation, with the user who requested it. */
export function addOperationHistory(
  { tx, node, operation }: OperationWork,
  entry: Omit<NewHistoryEntry, 'event_type'> & { event_type?: string },
): Promise<void> {
  const { steps, cursor, failure, user, project } = operation.value;
  const phase = failure ? failure.phase : (steps[cursor] ?? steps.at(-1))?.phase;
  return addHistory(tx, node.value, {
    ...entry,
    event_type: entry.event_type ?? (phase ? stateOf(phase, 'running') : 'power'),
    user,
    project,
  });
}

async function endBoot({ tx, node }: OperationWork): Promise<void> {
  await tx.agentBoots.deleteWhere({ node_uuid: node.value.uuid });
  node.set({ driver_internal_info: omit(node.value.driver_internal_info, ['agent_url', 'agent_version']) });
}

async function releaseTenant({ tx, node }: OperationWork): Promise<void> {
  const own = { node_uuid: node.value.uuid };
  for (const table of [tx.allocations, tx.configDrives, tx.previousInstances, tx.volumeTargets])
    await table.deleteWhere(own);
  const attachable = [
    [tx.ports, await tx.ports.list({ where: own })],
    [tx.portgroups, await tx.portgroups.list({ where: own })],
  ] as const;
  for (const [table, records] of attachable) {
    for (const { uuid, internal_info } of records) {
      if (vifKeys.id in internal_info)
        await table.update(uuid, { internal_info: omit(internal_info, Object.values(vifKeys)) });
    }
  }
}

async function setAgentVifs(
  { tx, node }: OperationWork,
  { purpose, vifs }: Effect & { kind: 'agent-vifs' },
): Promise<void> {
  for (const { uuid, internal_info: before } of await tx.ports.list({ where: { node_uuid: node.value.uuid } })) {
    const internal_info = {
      ...omit(before, agentVifKeys),
      ...(uuid in vifs && { [`${purpose}_vif_port_id`]: vifs[uuid] }),
    };
    if (!isDeepStrictEqual(internal_info, before)) await tx.ports.update(uuid, { internal_info });
  }
}

async function replaceByName<T extends { uuid: string }>(
  table: Writer<T>,
  key: keyof T,
  stored: T[],
  wanted: Partial<T>[],
): Promise<void> {
  const left = new Map(stored.map((record) => [record[key] as unknown, record]));
  for (const record of wanted) {
    const before = left.get(record[key]);
    left.delete(record[key]);
    if (!before) await table.insert(record);
    else if (JSON.stringify({ ...before, ...record }) !== JSON.stringify(before))
      await table.update(before.uuid, record);
  }
  for (const { uuid } of left.values()) await table.delete(uuid);
}

async function applyEffect(work: OperationWork, effect: Effect, settings: Settings): Promise<unknown> {
  const { tx, node, operation } = work;
  const own = { node_uuid: node.value.uuid };
  const newestFirst = { where: own, sort: { key: 'id', direction: 'desc' }, columns: ['uuid'] } as const;
  switch (effect.kind) {
    case 'node': {
      const change = effect.change(node.value);
      await reportPower(tx, settings, node.value, change);
      return node.set(change.power_state ? { ...change, power_observed: true } : change);
    }
    case 'add-port': {
      const taken = await tx.ports.find({ address: effect.port.address });
      if (!taken) return tx.ports.insert({ ...effect.port, ...own });
      const event = `No port was made for ${taken.address}: node ${taken.node_uuid} has that address.`;
      return taken.node_uuid === own.node_uuid || addOperationHistory(work, { severity: 'WARNING', event });
    }
    case 'update-port':
      return tx.ports.updateWhere({ ...own, uuid: effect.uuid }, effect.change);
    case 'delete-port':
      return tx.ports.deleteWhere({ ...own, uuid: effect.uuid });
    case 'agent-vifs':
      return setAgentVifs(work, effect);
    case 'update-volume-target':
      return tx.volumeTargets.updateWhere({ ...own, uuid: effect.uuid }, { properties: effect.properties });
    case 'inventory': {
      await tx.inventories.insert({ ...effect.record, ...own });
      const old = (await tx.inventories.list(newestFirst)).slice(settings['inventory.history_limit']);
      return tx.inventories.deleteWhere({ uuid: { in: old.map(({ uuid }) => uuid) } });
    }
    case 'amend-inventory': {
      const [newest] = await tx.inventories.list({ ...newestFirst, limit: 1 });
      return newest && tx.inventories.update(newest.uuid, { plugin_data: effect.plugin_data });
    }
    case 'disk-report':
      return certify(work, effect.report);
    case 'bios-settings':
      return replaceByName(
        tx.biosSettings,
        'name',
        await tx.biosSettings.list({ where: own }),
        effect.settings.map((each) => ({ ...each, ...own })),
      );
    case 'firmware': {
      const stored = await tx.firmwareComponents.list({ where: own });
      const known = new Map(stored.map((each) => [each.component, each]));
      const wanted = effect.components.map((each) => ({
        ...each,
        ...own,
        initial_version: known.get(each.component)?.initial_version ?? each.initial_version,
        last_version_flashed: each.last_version_flashed ?? known.get(each.component)?.last_version_flashed ?? null,
      }));
      const replaced = stored.filter(
        (old) => !effect.keepsOthers || wanted.some((each) => each.component === old.component),
      );
      return replaceByName(tx.firmwareComponents, 'component', replaced, wanted);
    }
    case 'history':
      return addOperationHistory(work, omit(effect, ['kind']));
    case 'activity': {
      const activity = publicText(node.value, effect.note);
      return node.set({ driver_internal_info: { ...node.value.driver_internal_info, activity } });
    }
    case 'memo': {
      const { attempt } = operation.value;
      return operation.set({ attempt: { ...attempt, memo: { ...attempt.memo, ...effect.memo } } });
    }
    case 'facts':
      return operation.set({ facts: { ...operation.value.facts, ...effect.facts } });
    case 'begin-boot':
      await endBoot(work);
      return tx.agentBoots.insert({ ...effect.boot, ...own });
    case 'update-boot':
      return tx.agentBoots.updateWhere(own, effect.change);
    case 'end-boot':
      return endBoot(work);
    case 'boot-time': {
      const before = await tx.bootTimes.find(own);
      const times = { ...own, model: effect.model, seconds: withBoot(before, effect.model, effect.seconds) };
      return before ? tx.bootTimes.update(before.uuid, times) : tx.bootTimes.insert(times);
    }
    case 'agent-log': {
      await tx.agentLogs.insert({ ...own, operation_uuid: operation.value.uuid, archive: effect.archive });
      const old = (await tx.agentLogs.list(newestFirst)).slice(keptAgentLogs);
      return tx.agentLogs.deleteWhere({ uuid: { in: old.map(({ uuid }) => uuid) } });
    }
    case 'recording':
      return tx.recordings.insert({ ...own, operation_uuid: operation.value.uuid, exchanges: effect.exchanges });
    case 'start-on-child': {
      const { user, project } = operation.value;
      await tx.operations.insert({ ...effect.operation, verb: 'parent_step', secret: randomSecret(), user, project });
      return tx.leases.wake(effect.operation.node_uuid);
    }
    case 'release-tenant':
      return releaseTenant(work);
  }
}

export async function applyEffects(work: OperationWork, effects: readonly Effect[], settings: Settings): Promise<void> {
  for (const effect of effects) {
    await applyEffect(work, effect, settings);
    if (copiedToSwift.includes(effect.kind) && copiesToSwift(settings))
      await work.tx.jobs.wake(swiftJobKind, work.node.value.uuid);
    await breathe();
  }
}
