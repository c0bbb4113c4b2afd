import { nodes } from '../../services/nodes.ts';
import { listSteps } from '../../steps/listing.ts';
import { checkForAnyNode, stepPhases } from '../../steps/requested-steps.ts';
import { integer, listOf, object, oneOf, record, required, text } from '../kit/kinds.ts';
import { type Route, route } from '../kit/route.ts';

const phase = oneOf(stepPhases);
const savedStep = record({
  interface: required(text()),
  step: required(text()),
  args: object,
  order: integer(),
  priority: integer(),
});

export const stepRoutes: Route[] = [
  route({
    method: 'GET',
    path: '/wrought/v1/steps',
    summary: 'List the steps that some node can run, with their arguments',
    policy: 'baremetal:runbook:list',
    query: { phase },
    handle: ({ app, query }) => ({ steps: listSteps(null, app.settings, query.phase && [query.phase]) }),
  }),
  route({
    method: 'GET',
    path: '/wrought/v1/nodes/:node/steps',
    summary: 'List the steps that a node can run, with their arguments and priorities',
    policy: 'baremetal:node:get',
    ownerAware: true,
    query: { phase },
    async handle({ app, caller, params, query }) {
      const node = await nodes.get(app, caller, params.node, 'baremetal:node:get');
      return { steps: listSteps(node, app.settings, query.phase && [query.phase]) };
    },
  }),
  route({
    method: 'POST',
    path: '/wrought/v1/steps/check',
    summary: 'Check the names and arguments of steps before they are saved in a runbook or a template',
    policy: 'baremetal:runbook:list',
    body: record({ steps: required(listOf(savedStep, 1, 500)), phase }),
    status: 204,
    handle({ body }) {
      for (const step of body.steps) checkForAnyNode(step, body.phase ? [body.phase] : ['clean', 'service']);
    },
  }),
];
