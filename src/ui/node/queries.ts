import { type UseQueryResult, useQuery } from '@tanstack/react-query';
import type { Client, FleetNode, NodeDetail, OperationView } from '../../client/index.ts';
import { useSession } from '../session/session.ts';

export type NodeProps = { node: FleetNode };
export type NodeDialogProps = NodeProps & { onClose: () => void };

/** A query that is refetched whenever an event names the node. */
export function useOfNode<T>(
  { uuid }: Pick<FleetNode, 'uuid'>,
  name: string,
  ask: (client: Client) => Promise<T>,
  enabled = true,
): UseQueryResult<T> {
  const { client } = useSession();
  return useQuery({ queryKey: [uuid, name], queryFn: () => ask(client), enabled });
}

export function useRoute<T>(
  node: FleetNode,
  api: '/v1' | '/wrought/v1',
  route: string,
  enabled = true,
): UseQueryResult<T> {
  return useOfNode(
    node,
    api + route,
    (client) => client.request<T>('GET', `${api}/nodes/${node.uuid}${route}`),
    enabled,
  );
}

export const useDetail = (node: FleetNode): UseQueryResult<NodeDetail> => useRoute(node, '/v1', '');

export function useOperations(node: FleetNode): UseQueryResult<OperationView[]> {
  const allowed = useSession().may('baremetal:node:history:get', node);
  return useOfNode(node, 'operations', (client) => client.nodes.operations(node.uuid, { limit: 50 }), allowed);
}

export type InventoryHeading = { uuid: string; created_at: string; source: 'agent' | 'bmc'; changes: string[] };

export const useInventories = (node: FleetNode): UseQueryResult<{ inventories: InventoryHeading[] }> =>
  useRoute(node, '/wrought/v1', '/inventories');
