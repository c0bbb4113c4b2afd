// Saves a runbook with its traits in one transaction. /v1 needs two requests for that, and accepts misspelt steps.
import type { Runbook } from '../../model/resources.ts';
import { runbooks } from '../../services/step-lists.ts';
import { checkForAnyNode } from '../../steps/requested-steps.ts';
import { createBody, patchBody } from '../ironic/editing.ts';
import { editable, type Fields, field } from '../ironic/fields.ts';
import { traitList } from '../ironic/names.ts';
import { checkEtag } from '../ironic/resource.ts';
import { runbookResource } from '../ironic/step-lists.ts';
import { newest } from '../ironic/versions.ts';
import { renderOne } from '../ironic/view.ts';
import { orElse, readValue, refine, uuidOrName } from '../kit/kinds.ts';
import { type Call, type Route, route } from '../kit/route.ts';

const traits = refine(orElse(traitList, []), (list) => [...new Set(list)].sort());
const fields: Fields<Runbook> = { ...runbookResource.fields, traits: field(traits, editable) };
const { views } = runbookResource;
const common = { ownerAware: true, answer: () => views.schema(newest) };

function withKnownSteps(change: Partial<Runbook>): Partial<Runbook> {
  for (const step of change.steps ?? []) checkForAnyNode(step, ['clean', 'service']);
  return change;
}

const show = (call: Call, runbook: Runbook): Promise<object | undefined> =>
  renderOne(views.full(newest), runbook, { ...call, version: newest });

export const runbookRoutes: Route[] = [
  route({
    ...common,
    method: 'POST',
    path: '/wrought/v1/runbooks',
    summary: 'Check the steps of a new runbook, and store it with its traits, all or nothing',
    policy: 'baremetal:runbook:create',
    body: createBody(fields),
    status: 201,
    handle: async (call) => show(call, await runbooks.create(call.app, call.caller, withKnownSteps(call.body))),
    recover: async (call, made) => show(call, await runbooks.get(call.app, call.caller, made)),
  }),
  route({
    ...common,
    method: 'PATCH',
    path: '/wrought/v1/runbooks/:runbook',
    summary: 'Change a runbook and its traits with a JSON Patch, all or nothing; it takes If-Match',
    policy: 'baremetal:runbook:update',
    body: patchBody(fields, 'baremetal:runbook:update'),
    async handle(call) {
      const { app, caller, params, body } = call;
      function change(current: Runbook): Partial<Runbook> {
        checkEtag(call, current);
        return withKnownSteps(body.change(current));
      }
      const identity = readValue(uuidOrName, params.runbook, 'runbook');
      return show(call, await runbooks.update(app, caller, identity, { ...body, change }));
    },
  }),
];
