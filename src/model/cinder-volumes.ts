// What a node with the storage interface `cinder` needs, and how it is described to Cinder.
import { isTrue, type JsonObject } from '../base/json.ts';
import { invalid } from './errors.ts';
import type { NodeVolumes } from './iscsi-volume.ts';
import { type Node, parseCapabilities } from './node.ts';
import { isUuid } from './openstack-ids.ts';
import type { VolumeConnector } from './resources.ts';

const transports = [
  { type: 'iscsi', connector: 'iqn', capability: 'iscsi_boot' },
  { type: 'fibre_channel', connector: 'wwpn', capability: 'fibre_channel_boot' },
];

const idsOf = (connectors: readonly VolumeConnector[], type: string): string[] =>
  connectors.filter((each) => each.type === type).map((each) => each.connector_id);

/** Refuses targets that the node's connectors and capabilities don't fit. */
export function checkCinderVolumes(node: Node, { connectors, targets }: NodeVolumes): void {
  const has = (type: string): boolean => idsOf(connectors, type).length > 0;
  const can = (name: string): boolean => isTrue(parseCapabilities(node.properties.capabilities).get(name));
  if (idsOf(connectors, 'wwpn').length !== idsOf(connectors, 'wwnn').length)
    throw invalid('Cinder needs one volume connector of type wwnn for each of type wwpn.');
  for (const { connector, capability } of transports) {
    if (can(capability) && !has(connector))
      throw invalid(`The capability ${capability} needs a volume connector of type ${connector}.`);
  }
  for (const { uuid, volume_id, volume_type, boot_index } of targets) {
    const transport = transports.find(({ type }) => type === volume_type);
    if (!transport) throw invalid(`The volume_type of volume target ${uuid} must be iscsi or fibre_channel.`);
    if (!isUuid(volume_id))
      throw invalid(`The volume_id of volume target ${uuid} must be the UUID of a volume in Cinder.`);
    if (!has(transport.connector))
      throw invalid(`Volume target ${uuid} needs a volume connector of type ${transport.connector}.`);
    if (boot_index === 0 && !can(transport.capability))
      throw invalid(`To boot from volume target ${uuid}, add ${transport.capability}:true to properties.capabilities.`);
  }
}

/** The `connector` of Cinder's actions. A back end finds an export by it, so it has the same values as Ironic's. */
export function cinderConnector(node: Node, connectors: readonly VolumeConnector[]): JsonObject {
  const [[initiator], [ip]] = [idsOf(connectors, 'iqn'), idsOf(connectors, 'ip')];
  const [wwpns, wwnns] = [idsOf(connectors, 'wwpn'), idsOf(connectors, 'wwnn')];
  if (!initiator && wwpns.length + wwnns.length === 0)
    throw invalid('Cinder needs a volume connector of type iqn, or of the types wwpn and wwnn. Add one to the node.');
  return {
    host: node.uuid,
    ...(initiator && { initiator }),
    ...(ip && { ip }),
    ...(wwpns.length > 0 && { wwpns }),
    ...(wwnns.length > 0 && { wwnns }),
    ...(connectors.length > 1 && { multipath: true }),
  };
}
