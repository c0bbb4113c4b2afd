// The calls of Cinder's API for one volume of one node.
import { timestamp } from '../../base/clock.ts';
import { isObject, type JsonObject, parseJson } from '../../base/json.ts';
import type { CallContext, OpenStackService } from '../../interfaces/openstack.ts';
import type { Node } from '../../model/node.ts';
import { isUuid } from '../../model/openstack-ids.ts';

interface CinderVolume {
  status: string;
  attachments: { attachment_id: string; server_id: string | null }[];
  metadata: Record<string, string>;
}

export interface VolumeState {
  status: string;
  /** The id of the node's own attachment. */
  attachment: string | undefined;
  /** The node began to attach it, and has neither finished nor undone that. */
  isReserved: boolean;
}

export interface RemoteVolume {
  id: string;
  /** Undefined if Cinder has no such volume. */
  read(): Promise<VolumeState | undefined>;
  act<Body>(action: string, args?: JsonObject): Promise<Body>;
  /** An action that cuts a connection. Cinder takes it for an instance of Nova's only with a service's token. */
  actAsService(action: string, args: JsonObject): Promise<void>;
  /** Leaves the note in the volume's metadata that Ironic leaves. A reservation itself does not say whose it is. */
  note(action: 'attaching' | 'attached' | 'detached'): Promise<void>;
}

export function remoteVolume(
  cinder: OpenStackService,
  node: Node,
  id: string,
  context: CallContext,
  beforeWrite: () => Promise<void>,
): RemoteVolume {
  const [path, noteKey] = [`/volumes/${encodeURIComponent(id)}`, `ironic_node_${node.uuid}`];

  async function post<Body>(part: string, json: JsonObject, headers?: Record<string, string>): Promise<Body> {
    await beforeWrite();
    return (await cinder.call<Body>('POST', `${path}/${part}`, context, { json, headers })).body;
  }

  return {
    id,
    async read() {
      // Only a UUID has had its project checked, and on MySQL, Cinder would also find one with a space after it.
      if (!isUuid(id)) return undefined;
      const answer = await cinder.call<{ volume: CinderVolume }>('GET', path, context, { accept: [404] });
      if (answer.status === 404) return undefined;
      const { status, attachments, metadata } = answer.body.volume;
      const note = parseJson(metadata[noteKey] ?? '');
      return {
        status,
        attachment: attachments.find(
          ({ server_id }) => server_id && [node.instance_uuid, node.uuid].includes(server_id),
        )?.attachment_id,
        isReserved: status === 'attaching' && isObject(note) && note.last_action === 'attaching',
      };
    },
    act: (action, args = {}) => post('action', { [action]: args }),
    async actAsService(action, args) {
      const token = (await cinder.access(context)).headers['x-auth-token'];
      await post('action', { [action]: args }, token ? { 'x-service-token': token } : {});
    },
    async note(last_action) {
      const note = { instance_uuid: node.instance_uuid ?? node.uuid, last_seen: timestamp(), last_action };
      await post('metadata', { metadata: { [noteKey]: JSON.stringify(note) } });
    },
  };
}
