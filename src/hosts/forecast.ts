// Predicts the requests that take a host to its spec, with their steps. Pure. It runs the reconciler's own decisions in
// turn, each on the node as the last would leave it.

import { ifNewDisk } from '../actions/plan-node.ts';
import { timestamp } from '../base/clock.ts';
import { type Json, omit } from '../base/json.ts';
import type { Caller } from '../model/caller.ts';
import { afterCleaning, withEraseDue } from '../model/disks/record.ts';
import { Refusal } from '../model/errors.ts';
import type { Node } from '../model/node.ts';
import type { Operation, PlannedStep } from '../model/operation.ts';
import { provisioningIn, type Rules, type Snapshot } from '../services/snapshot.ts';
import { decideTransition, type TransitionRequest } from '../services/transition.ts';
import { needOf, wantsInstance } from './need.ts';
import { towards } from './next-action.ts';
import { nodeChange } from './node-fields.ts';
import { configDriveOfHost, credentialsOf, dataFields } from './secrets.ts';
import { type NodeSituation, withSuccess } from './situation.ts';

/** The caller that history shows for the hosts' requests. */
export const reconciler: Caller = { user: 'hosts', project: null, roles: ['admin'] };

export interface ForecastRequest {
  verb: Operation['verb'];
  /** As the request leaves it, before any step has run. */
  node: Node;
  steps: PlannedStep[];
  /** It is put together on demand, since a thousand hosts may share one large Secret. */
  configDrive?: () => Json | undefined;
  /** When the steps run, if they may not be needed. */
  only_if?: string;
}

export interface HostForecast {
  /** They include the deploy of a host that is not online yet. */
  requests: ForecastRequest[];
  /** Why the next request after these would be refused. */
  problem?: string;
}

/** What is known of the disks no longer holds after such a step. */
export const changesDisks = (step: PlannedStep): boolean => step.interface === 'raid' || step.phase === 'inspect';

/** More than the longest way: manage, inspect, undeploy, provide and deploy, each after a `manage`. */
const mostRequests = 10;

/** The host as it will be once nothing blocks it: its Secrets exist, its BIOS is read, and maintenance has ended. */
function unhindered(situation: NodeSituation): NodeSituation {
  const { host, node, secrets, bios, biosSettings } = situation;
  const spec = {
    ...omit(
      host.spec,
      dataFields.filter((field) => !secrets[field]),
    ),
    ...(!secrets.agentNetwork && { preprovisioningNetworkDataName: undefined }),
    online: true,
  };
  const switches = Object.entries(bios?.firmware ?? {}).map(([name, on]) => [name, String(on)]);
  const unmatched = switches.length > 0 && biosSettings.length === 0 && node.provision_state === 'enroll';
  return {
    ...situation,
    host: { ...host, spec },
    node: { ...node, maintenance: false },
    running: [],
    bios: unmatched ? { settings: { ...Object.fromEntries(switches), ...bios?.settings } } : bios,
  };
}

function edited({ drivers }: Rules, node: Node, change: Partial<Node>): Node {
  const after = { ...node, ...change };
  const resolved = { ...after, ...drivers.resolveInterfaces(after.driver, after) };
  return { ...resolved, bmc_address: drivers.bmcAddress(resolved) };
}

function afterSuccess(node: Node, { verb, goal, steps }: Pick<Operation, 'verb' | 'goal' | 'steps'>): Node {
  return {
    ...node,
    provision_state: goal ?? node.provision_state,
    ...(verb === 'undeploy' && { instance_info: {}, instance_uuid: null, driver_internal_info: {} }),
    ...(verb === 'inspect' && { inspection_finished_at: timestamp() }),
    ...(steps.some((step) => step.step === 'record_disks') &&
      afterCleaning({ ...node, provision_state: 'available', disk_record: null }, true)),
  };
}

/** The cleaning that follows an inspection of clean disks, if it finds a new one. */
function cleaningIfNewDisk(app: Rules, snapshot: Snapshot, request: TransitionRequest): ForecastRequest {
  const node = { ...snapshot.node, ...withEraseDue(snapshot.node, 'a disk is new') };
  const decision = decideTransition(app, reconciler, { ...snapshot, node }, request);
  const steps = decision.kind === 'start' ? decision.steps : [];
  return { verb: request.verb, node, steps, only_if: ifNewDisk };
}

export function forecastOf(app: Rules, present: NodeSituation, snapshot: Snapshot): HostForecast {
  const requests: ForecastRequest[] = [];
  let situation = unhindered(present);
  const advance = (node: Node, progress: NodeSituation['host']['progress']): void => {
    situation = { ...situation, node, host: { ...situation.host, progress } };
  };
  const { progress } = situation.host;
  const running = provisioningIn(snapshot);
  if (running && !running.failure && !(running.verb === 'deploy' && needOf(situation) === 'undeploy')) {
    requests.push({ verb: running.verb, node: situation.node, steps: running.steps.slice(running.cursor) });
    const own = progress.pending?.operation === running.uuid ? progress.pending : {};
    advance(afterSuccess(situation.node, running), withSuccess(progress, own));
  }
  const credentials = situation.secrets.bmc ? credentialsOf(situation) : { username: 'later', password: 'later' };
  try {
    for (let count = 0; count < mostRequests; count++) {
      const { host } = situation;
      const idle = edited(app, situation.node, nodeChange(host, situation.node, credentials, false));
      const need = needOf({ ...situation, node: idle });
      const action = need === 'remove' ? undefined : towards({ ...situation, node: idle }, need);
      if (action?.kind === 'record') advance(idle, action.progress);
      else if (action?.kind !== 'verb') break;
      else {
        const { request, fields = {}, progress: during = host.progress } = action;
        const asked = edited(app, idle, fields);
        const unblocked = { ...snapshot, node: asked, running: [], undriven: null, powerLock: null };
        const decision = decideTransition(app, reconciler, unblocked, request);
        if (decision.kind !== 'start') break;
        const [{ verb }, node, { secrets }] = [request, { ...asked, ...decision.change }, situation];
        const planned: ForecastRequest = { verb, node, steps: decision.steps };
        const mayFindNewDisk = verb === 'provide' && planned.steps.length === 0 && requests.at(-1)?.verb === 'inspect';
        if (mayFindNewDisk) requests.push(cleaningIfNewDisk(app, unblocked, request));
        else
          requests.push(
            verb === 'deploy' ? { ...planned, configDrive: () => configDriveOfHost({ host, secrets }) } : planned,
          );
        if (verb === 'deploy' || verb === 'adopt') break;
        advance(afterSuccess(node, { ...decision, verb }), withSuccess(during, action));
      }
    }
    return { requests };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    // If no new tenant follows, a problem after the teardown must not block the undeploy.
    const leaves = requests.some(({ verb }) => verb === 'undeploy') && !wantsInstance(present.host.spec);
    return leaves ? { requests } : { requests, problem: error.message };
  }
}
