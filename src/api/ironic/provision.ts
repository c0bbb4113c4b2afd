import { type Json } from '../../base/json.ts';
import { invalid } from '../../model/errors.ts';
import type { Node } from '../../model/node.ts';
import { authorize } from '../../model/policy.ts';
import type { Verb } from '../../model/states.ts';
import { nodes } from '../../services/nodes.ts';
import { requestTransition } from '../../services/provision.ts';
import { openRunbookFor } from '../../services/step-lists.ts';
import type { TransitionRequest } from '../../services/transition.ts';
import {
  anyConfigDrive,
  described,
  flag,
  type Kind,
  nullable,
  refine,
  required,
  text,
  uuidOrName,
  type Values,
} from '../kit/kinds.ts';
import { limits } from '../kit/limits.ts';
import { nodeRoute } from './nodes.ts';
import { type IronicCall, setLocation } from './route.ts';
import { deployStep, manualStep, stepList } from './steps.ts';
import { choiceSince, dated, datedRecord, since, tooNew } from './versions.ts';

type Target = Verb | 'active' | 'deleted';

const target = choiceSince<Target>({
  active: 1,
  deleted: 1,
  rebuild: 1,
  manage: 4,
  provide: 4,
  inspect: 6,
  abort: 13,
  clean: 15,
  adopt: 17,
  rescue: 38,
  unrescue: 38,
  deploy: 73,
  // Documented as new in 1.73, but Ironic takes it in every version.
  undeploy: 1,
  unhold: 85,
  service: 87,
});

const configDrive = dated((version): Kind<Json> => {
  const drive = refine(anyConfigDrive, (value) => {
    if (typeof value === 'string') return value || null;
    if (version < 56) throw tooNew('A configdrive given as an object', 56, 'invalid');
    if (version < 59 && 'vendor_data' in value) throw tooNew('configdrive/vendor_data', 59, 'invalid');
    return Object.keys(value).length > 0 ? value : null;
  });
  return nullable(version < 56 ? described(drive, { type: 'string' }) : drive);
});

const params = {
  target: required(target),
  configdrive: configDrive,
  clean_steps: nullable(stepList(manualStep)),
  service_steps: nullable(stepList(manualStep)),
  deploy_steps: since(69, nullable(stepList(deployStep))),
  rescue_password: nullable(text(4096)),
  disable_ramdisk: nullable(flag),
  runbook: since(92, nullable(uuidOrName)),
};
type Body = Values<typeof params>;

/** The verbs that each option goes with, and since which version. */
const verbsByOption: Record<Exclude<keyof Body, 'target'>, Partial<Record<Verb, number>>> = {
  configdrive: { deploy: 1, rebuild: 35 },
  clean_steps: { clean: 1 },
  service_steps: { service: 1 },
  deploy_steps: { deploy: 1, rebuild: 1 },
  rescue_password: { rescue: 1 },
  disable_ramdisk: { clean: 70, service: 108 },
  runbook: { clean: 1, service: 1 },
};

/** The first version in which `abort` works in each of these states. */
const abortSince: Partial<Record<Node['provision_state'], number>> = { 'inspect wait': 41, 'wait call-back': 110 };

function checkOptions({ body, version }: IronicCall<unknown, Body>, verb: Verb, node: Node): void {
  for (const [option, verbs] of Object.entries(verbsByOption)) {
    const value = body[option as keyof Body];
    if (value == null || (Array.isArray(value) && value.length === 0)) continue;
    const first = verbs[verb];
    if (!first) throw invalid(`"${option}" is only valid with the target ${Object.keys(verbs).join(' or ')}.`);
    if (first > version)
      throw tooNew(`"${option}" with ${verb}`, first, option === 'configdrive' ? 'invalid' : undefined);
  }
  const abortable = (verb === 'abort' && abortSince[node.provision_state]) || 0;
  if (abortable > version) throw tooNew(`Aborting in "${node.provision_state}"`, abortable);
  if (verb === 'rescue' && !body.rescue_password?.trim()) throw invalid('A non-empty "rescue_password" is required.');
}

async function namedSteps(
  call: IronicCall<unknown, Body>,
  verb: 'clean' | 'service',
  node: Node,
): Promise<Partial<TransitionRequest>> {
  const { app, caller, body, version } = call;
  const option = `${verb}_steps` as const;
  const steps = body[option] ?? [];
  if (Boolean(body.runbook) === steps.length > 0) throw invalid(`Give either "${option}" or "runbook" for ${verb}.`);
  if (body.runbook) {
    const runbook = await openRunbookFor(app, caller, node, body.runbook, version < 112 ? 'name' : 'traits');
    return { steps: runbook.steps, runbook: runbook.name, disableRamdisk: runbook.disable_ramdisk };
  }
  authorize(caller, `baremetal:node:set_provision_state:${option}`, node);
  for (const child of steps.flatMap((step) => step.limit_child_node_execution ?? [])) {
    await nodes.get(app, caller, child, 'baremetal:node:set_provision_state');
  }
  return { steps, disableRamdisk: body.disable_ramdisk ?? undefined };
}

export const provisionRoute = nodeRoute({
  method: 'PUT',
  path: '/v1/nodes/:node/states/provision',
  summary: "Change a node's provision state",
  policy: 'baremetal:node:set_provision_state',
  body: datedRecord(params),
  bodyLimit: limits.provisionBodyBytes,
  status: 202,
  async handle(call) {
    const { app, caller, node, body } = call;
    const verb = body.target === 'active' ? 'deploy' : body.target === 'deleted' ? 'undeploy' : body.target;
    checkOptions(call, verb, node);
    await requestTransition(app, caller, node.uuid, {
      verb,
      steps: body.deploy_steps ?? undefined,
      configDrive: body.configdrive ?? undefined,
      rescuePassword: body.rescue_password ?? undefined,
      ...((verb === 'clean' || verb === 'service') && (await namedSteps(call, verb, node))),
    });
    setLocation(call, `nodes/${call.params.node}/states`);
  },
});
