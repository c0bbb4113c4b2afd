// The storage interface `cinder`.
//
// Guarantees:
// - Both directions start from what Cinder shows, so they can be repeated after a crash at any point.
// - A target has its new properties before Cinder shows the volume as attached.
// - Another server's reservation or attachment is left alone.
import { sleep } from '../../base/clock.ts';
import type { JsonObject } from '../../base/json.ts';
import { TransientError } from '../../base/retry.ts';
import type { StorageService } from '../../interfaces/hardware.ts';
import type { OpenStackService } from '../../interfaces/openstack.ts';
import { cinderConnector } from '../../model/cinder-volumes.ts';
import { OpenStackError } from '../../model/openstack-error.ts';
import type { Settings } from '../../model/settings/index.ts';
import { type RemoteVolume, remoteVolume } from './volume.ts';

interface Attaching {
  volume: RemoteVolume;
  connector: () => JsonObject;
  instance_uuid: string;
  keep: (properties: JsonObject) => Promise<void>;
}

async function detach(volume: RemoteVolume, connectorOf: () => JsonObject): Promise<void> {
  const { status, attachment, isReserved } = (await volume.read()) ?? {};
  if (!attachment && !isReserved) return;
  const connector = connectorOf();
  // The status `detaching` tells a later attach that the connection may be gone already.
  if (attachment && status === 'in-use') await volume.act('os-begin_detaching');
  // This also ends a reservation.
  await volume.actAsService('os-terminate_connection', { connector });
  if (attachment) await volume.actAsService('os-detach', { attachment_id: attachment });
  await volume.note('detached');
  const after = await volume.read();
  if (after?.attachment) throw new TransientError(`Cinder still shows volume ${volume.id} as attached to this node.`);
}

async function attach({ volume, connector: connectorOf, instance_uuid, keep }: Attaching): Promise<void> {
  const state = await volume.read();
  if (!state) throw new Error(`Cinder has no volume ${volume.id}. Correct or delete the node's volume target.`);
  if (state.attachment && state.status !== 'detaching') return;
  const connector = connectorOf();
  if (state.attachment) await detach(volume, connectorOf);
  if (!state.isReserved) await reserve(volume, state.status);
  try {
    type Connection = { connection_info: { data: JsonObject } };
    const { data } = (await volume.act<Connection>('os-initialize_connection', { connector })).connection_info;
    await keep({ volume_id: volume.id, ...data, ironic_volume_uuid: volume.id });
    const mode = data.access_mode === 'ro' ? 'ro' : 'rw';
    await volume.act('os-attach', { instance_uuid, mountpoint: 'ironic_mountpoint', mode });
  } catch (error) {
    // If this fails too, the next detach ends the reservation.
    if (error instanceof OpenStackError) await detach(volume, connectorOf).catch(() => {});
    throw error;
  }
  await volume.note('attached');
  if (!(await volume.read())?.attachment)
    throw new TransientError(`Cinder does not show volume ${volume.id} as attached to this node.`);
}

async function reserve(volume: RemoteVolume, status: string): Promise<void> {
  // Check before writing our note, or another server's reservation would look like ours.
  if (status === 'attaching') throw new TransientError(`Another server is attaching volume ${volume.id}.`);
  await volume.note('attaching');
  await volume.act('os-reserve').catch(async (error: unknown) => {
    if (error instanceof OpenStackError) await volume.note('detached');
    throw error;
  });
}

export function createCinder(cinder: OpenStackService, settings: Settings): StorageService {
  async function withRetries(work: () => Promise<void>, signal: AbortSignal): Promise<void> {
    for (let left = settings['cinder.action_retries']; ; left--) {
      try {
        return await work();
      } catch (error) {
        if (left === 0 || !(error instanceof OpenStackError)) throw error;
        await sleep(settings['cinder.action_retry_interval'] * 1000, signal);
      }
    }
  }

  return (node, beforeWrite) => ({
    async attach({ targets, connectors }, context, keep) {
      for (const { uuid, volume_id } of targets) {
        await attach({
          volume: remoteVolume(cinder, node, volume_id, context, beforeWrite),
          connector: () => cinderConnector(node, connectors),
          instance_uuid: node.instance_uuid ?? node.uuid,
          keep: (properties) => keep({ uuid, properties }),
        });
      }
    },
    async detach({ targets, connectors }, context) {
      for (const { volume_id } of targets) {
        const volume = remoteVolume(cinder, node, volume_id, context, beforeWrite);
        await withRetries(() => detach(volume, () => cinderConnector(node, connectors)), context.signal);
      }
    },
  });
}
