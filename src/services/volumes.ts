import { type Caller, cloudProjectOf } from '../model/caller.ts';
import { forbidden, invalid } from '../model/errors.ts';
import type { Node } from '../model/node.ts';
import { isUuid } from '../model/openstack-ids.ts';
import type { VolumeTarget } from '../model/resources.ts';
import type { RecordOf } from '../store/tables.ts';
import type { App } from './app.ts';
import { checkMove, receivingNode, rightsOfPart } from './node-parts.ts';
import { defineRecords, type RecordUseCases, type Work } from './records.ts';
import { callOf } from './vifs.ts';

/** A running machine may be using the volume. Clients ask for the power change, and don't wait for it. */
function requirePowerOff(node: Node, action: string): void {
  const power = node.target_power_state ?? node.power_state;
  if (power === 'power off') return;
  throw invalid(
    `The requested action "${action}" can not be performed on node "${node.uuid}" while it is in state ` +
      `"${power ?? 'unknown power'}". Power it off first.`,
  );
}

function volumeRules<K extends 'volumeConnectors' | 'volumeTargets'>(table: K, noun: string) {
  return {
    table,
    ...rightsOfPart('volume'),
    async create(work: Work, given: Partial<RecordOf<K>> & { node_uuid?: string }): Promise<RecordOf<K>> {
      await receivingNode(work, given.node_uuid, 'baremetal:volume:create');
      return work.tx[table].insert(given) as Promise<RecordOf<K>>;
    },
    async checkUpdate<C extends { node_uuid?: string }>(work: Work, _: unknown, change: C, from: Node): Promise<C> {
      if (change.node_uuid) requirePowerOff(await checkMove(work, 'volume', from, change.node_uuid), `${noun} update`);
      requirePowerOff(from, `${noun} update`);
      return change;
    },
    beforeDelete(_work: Work, _record: unknown, node: Node): void {
      // In these states the BMC may never have answered, so an unknown power state is no obstacle.
      const mayBeUnknown = ['enroll', 'manageable', 'adopt failed'].includes(node.provision_state);
      if (mayBeUnknown && (node.target_power_state ?? node.power_state) === null) return;
      requirePowerOff(node, `${noun} deletion`);
    },
  };
}

export const volumeConnectors = defineRecords(volumeRules('volumeConnectors', 'volume connector'));
const targets = defineRecords(volumeRules('volumeTargets', 'volume target'));

/** Wrought attaches a volume with its own rights, so a project could otherwise read any other project's. */
async function requireOwnVolume({ cloud }: App, caller: Caller, id: string | undefined): Promise<void> {
  const project = cloudProjectOf(caller);
  if (!cloud.cinder || project === null || !id || !isUuid(id)) return;
  type Shown = { volume: { 'os-vol-tenant-attr:tenant_id'?: string } };
  const { status, body } = await cloud.cinder.call<Shown>('GET', `/volumes/${id}`, callOf(caller), { accept: [404] });
  if (status !== 404 && body.volume['os-vol-tenant-attr:tenant_id'] !== project)
    throw forbidden(`Volume ${id} is not in your project. Check volume_id.`);
}

export const volumeTargets: RecordUseCases<VolumeTarget> = {
  ...targets,
  async create(app, caller, given) {
    await requireOwnVolume(app, caller, given.volume_id);
    return targets.create(app, caller, given);
  },
  async update(app, caller, identity, edit) {
    const before = await targets.get(app, caller, identity, targets.policies.update);
    const { volume_id = before.volume_id, node_uuid = before.node_uuid } = edit.change(before);
    if (volume_id !== before.volume_id || node_uuid !== before.node_uuid)
      await requireOwnVolume(app, caller, volume_id);
    return targets.update(app, caller, identity, edit);
  },
};
