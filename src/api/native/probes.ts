import { unsavedNode } from '../../enrollment/unsaved.ts';
import { invalid } from '../../model/errors.ts';
import { guardProjectBmc } from '../../model/project-bmcs.ts';
import { authorizeCreating, nodes } from '../../services/nodes.ts';
import { probeNode } from '../../services/probe.ts';
import { object, record, text, uuidOrName } from '../kit/kinds.ts';
import { type Route, route } from '../kit/route.ts';

export const probeRoutes: Route[] = [
  route({
    method: 'POST',
    path: '/wrought/v1/probes',
    summary: "Test a node's BMC, or one that isn't saved yet: reach, TLS, sign-in, system and MACs",
    policy: 'baremetal:node:update:driver_info',
    ownerAware: true,
    body: record({
      node: uuidOrName,
      bmc: text(2048),
      username: text(),
      password: text(),
      driver: text(),
      driver_info: object,
    }),
    async handle({ app, caller, body: { node: identity, ...fields } }) {
      if (identity === undefined) {
        authorizeCreating(app, caller);
        const node = unsavedNode(app, fields);
        guardProjectBmc(app.settings, caller, {}, node.driver_info);
        return probeNode(app, { ...node, owner: caller.project });
      }
      // The stored password must never go to an address that the caller has chosen.
      if (Object.keys(fields).length > 0) throw invalid('Send either "node", or the fields of a BMC, and not both.');
      // Needs the right to update driver_info: the answer shows it, and a refused password counts towards the BMC's
      // lock-out.
      const node = await nodes.get(app, caller, identity, 'baremetal:node:update:driver_info');
      return probeNode(app, node);
    },
  }),
];
