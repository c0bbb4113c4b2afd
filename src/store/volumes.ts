import { type NodeVolumes, usesVolumes } from '../model/iscsi-volume.ts';
import type { Node } from '../model/node.ts';
import type { Readers } from './store.ts';

/** The node's volumes; none unless its storage interface uses them. */
export async function volumesOf(from: Readers, node: Node): Promise<NodeVolumes> {
  if (!usesVolumes(node)) return { targets: [], connectors: [] };
  const where = { node_uuid: node.uuid };
  return { targets: await from.volumeTargets.list({ where }), connectors: await from.volumeConnectors.list({ where }) };
}
