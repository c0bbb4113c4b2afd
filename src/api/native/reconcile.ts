import { authorize } from '../../model/policy.ts';
import { nodes } from '../../services/nodes.ts';
import { reconcileNode } from '../../services/reconcile.ts';
import { flag, oneOf, record } from '../kit/kinds.ts';
import { type Route, route } from '../kit/route.ts';

const policy = 'baremetal:node:set_provision_state';

export const reconcileRoutes: Route[] = [
  route({
    method: 'POST',
    path: '/wrought/v1/nodes/:node/reconcile',
    summary: 'After a restore: compare a node with its machine, and release or adopt it',
    policy,
    ownerAware: true,
    body: record({ decision: oneOf(['adopt', 'release']), dry_run: flag }),
    async handle({ app, caller, params, body }) {
      const node = await nodes.get(app, caller, params.node);
      // System users only: an owner or lessee from a restored backup may have lost the machine since.
      authorize(caller, policy);
      return reconcileNode({ app, caller, node }, body);
    },
  }),
];
