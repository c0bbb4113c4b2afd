// Glance and Swift as sources. Their addresses come from the catalogue, so no host rule or node's proxy applies to them.
import type { Cloud } from '../../../interfaces/openstack.ts';
import type { Node } from '../../../model/node.ts';
import { newRequestId } from '../../../model/openstack-ids.ts';
import type { Source } from '../access.ts';
import { glanceSource } from './glance.ts';
import { swiftSource } from './swift.ts';

/** `requestIdOf` gives the id of the request that started the node's running operation. */
export function cloudSources(cloud: Cloud, requestIdOf: (node: Node) => Promise<string | undefined>): Source[] {
  const idFor = async (node: Node): Promise<string> => (await requestIdOf(node)) ?? newRequestId();
  const { glance, swift } = cloud;
  return [...(swift ? [swiftSource(swift, idFor)] : []), ...(glance ? [glanceSource(glance, swift, idFor)] : [])];
}
