// Checks the options of a plan or an action.
import { isObject } from '../base/json.ts';
import type { ActionOptions, ActionRequest, ActionVerb } from '../model/action.ts';
import type { Caller } from '../model/caller.ts';
import { checkConfigDrive } from '../model/config-drive.ts';
import { invalid } from '../model/errors.ts';
import { stepId } from '../model/operation.ts';
import type { App } from '../services/app.ts';
import { runbooks } from '../services/step-lists.ts';
import { checkForAnyNode } from '../steps/requested-steps.ts';
import type { Order } from './order.ts';

const deploys = ['deploy', 'rebuild'] as const;
const stepped = ['clean', 'service'] as const;

const goesWith: Record<Exclude<keyof ActionOptions, 'in_bulk'> | 'allocate', readonly ActionVerb[]> = {
  image: deploys,
  checksum: deploys,
  instance_info: deploys,
  ssh_keys: deploys,
  config_drive: deploys,
  steps: [...stepped, ...deploys],
  runbook: stepped,
  disable_ramdisk: stepped,
  rescue_password: ['rescue'],
  reason: ['maintenance-on'],
  allocate: ['deploy'],
};

function checkSteps({ verb, steps = [], runbook, disable_ramdisk }: ActionRequest): void {
  const manual = verb === 'clean' || verb === 'service';
  if (manual && Boolean(runbook) === steps.length > 0) throw invalid(`Give either steps or a runbook for ${verb}.`);
  if (runbook && disable_ramdisk) throw invalid('A runbook has its own disable_ramdisk. Leave this one out.');
  for (const step of steps) {
    checkForAnyNode(step, [manual ? verb : 'deploy']);
    if (manual === (step.priority !== undefined))
      throw invalid(
        `The ${verb} step ${stepId(step)} ${manual ? 'takes no priority: steps run in order' : 'needs a priority'}.`,
      );
  }
}

export async function orderOf(app: App, caller: Caller, request: ActionRequest, in_bulk: boolean): Promise<Order> {
  const { verb, config_drive, ssh_keys, runbook } = request;
  const given = (Object.keys(goesWith) as (keyof typeof goesWith)[]).filter((key) => request[key] !== undefined);
  const misplaced = given.find((key) => !goesWith[key].includes(verb));
  if (misplaced) throw invalid(`"${misplaced}" goes only with ${goesWith[misplaced].join(' or ')}, not with ${verb}.`);
  if (verb === 'rescue' && !request.rescue_password?.trim())
    throw invalid('A non-empty "rescue_password" is required.');
  checkSteps(request);
  checkConfigDrive(config_drive);
  if (ssh_keys?.length && config_drive != null && !isObject(config_drive))
    throw invalid('SSH keys cannot be added to a config drive that is built already. Put them into it instead.');
  if (runbook) await runbooks.open(app.store, caller, runbook, 'baremetal:runbook:use');
  const options = Object.fromEntries(given.filter((key) => key !== 'allocate').map((key) => [key, request[key]]));
  return { caller, verb, options: { ...options, in_bulk } };
}
