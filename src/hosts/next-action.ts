// Decides the one thing to do about a host now: an ordinary request about its node, or nothing. Pure.
import { isDeepStrictEqual } from 'node:util';
import { omit } from '../base/json.ts';
import { Refusal } from '../model/errors.ts';
import type { HostErrorType } from '../model/host.ts';
import type { HostConfiguration, HostProgress } from '../model/host-record.ts';
import { restored } from '../model/lost-secrets.ts';
import { type Node, nodeLabel, type PowerTarget } from '../model/node.ts';
import { lockNotice } from '../model/power-lock.ts';
import { findTransition } from '../model/states.ts';
import type { TransitionRequest } from '../services/transition.ts';
import { isAbortable } from '../steps/catalogue.ts';
import { configuresDuringDeploy, deployStepsOf, differs, preparationOf, wantedConfiguration } from './configuration.ts';
import { hasLostSpec } from './lost-key.ts';
import {
  argumentsOf,
  detached,
  inspect,
  isPhasedReboot,
  liveAnnotations,
  paused,
  reboot,
} from './manifest/annotations.ts';
import { isOccupied, lossOf, type Need, needOf, ownTenant, sparesNode, tenantOf, wantsInstance } from './need.ts';
import { instanceFields, nodeChange } from './node-fields.ts';
import { agentNetworkOf, configDriveOfHost, credentialsOf, dataFields, pullSecretOf } from './secrets.ts';
import { type NodeSituation, type Situation, withoutTenant } from './situation.ts';

export type HostAction =
  | { kind: 'none' }
  /** Only a person can help. */
  | { kind: 'blocked'; problem: string }
  | { kind: 'edit'; change: Partial<Node> }
  | { kind: 'record'; progress: HostProgress }
  | {
      kind: 'verb';
      request: TransitionRequest;
      /** Written on the node first. */
      fields?: Partial<Node>;
      progress?: HostProgress;
      configures?: HostConfiguration;
      spends?: string;
    }
  | { kind: 'power'; target: PowerTarget; spends?: string }
  | { kind: 'delete'; withNode: boolean };

const none: HostAction = { kind: 'none' };
const blocked = (problem: string): HostAction => ({ kind: 'blocked', problem });
const verb = (name: TransitionRequest['verb']): HostAction => ({ kind: 'verb', request: { verb: name } });

const errorTypes: Readonly<Record<Need, HostErrorType>> = {
  register: 'registration error',
  adopt: 'provisioned registration error',
  claim: 'provisioned registration error',
  yield: 'provisioned registration error',
  inspect: 'inspection error',
  prepare: 'preparation error',
  deploy: 'provisioning error',
  undeploy: 'provisioning error',
  remove: 'power management error',
  nothing: 'power management error',
};

export const errorTypeOf = ({ node, ...rest }: Situation): HostErrorType =>
  errorTypes[node && rest.secrets.bmc ? needOf({ ...rest, node }) : 'register'];

/** The parts being changed count as unknown until the work succeeds. */
function whileConfiguring(situation: Situation): { progress: HostProgress; configures: HostConfiguration } {
  const { progress } = situation.host;
  const changing = (['raid', 'bios'] as const).filter((part) => differs(situation, part));
  return {
    progress: { ...progress, configured: omit(progress.configured ?? {}, changing) },
    configures: wantedConfiguration(situation),
  };
}

/** `provide` or `undeploy`, with the erase, BIOS and RAID that are due, in one operation. */
function toAvailable(situation: NodeSituation, name: 'provide' | 'undeploy'): HostAction {
  const { host } = situation;
  const request = { verb: name, preparation: { bios: [], raid: [] } };
  const onlyErase: HostAction = { kind: 'verb', request, progress: host.progress };
  if (host.deleted_at || configuresDuringDeploy(situation)) return onlyErase;
  try {
    const { fields, preparation } = preparationOf(situation);
    return { kind: 'verb', request: { ...request, preparation }, fields, ...whileConfiguring(situation) };
  } catch (error) {
    // A mistake in the next tenant's settings must not keep this one from leaving.
    if (error instanceof Refusal && name === 'undeploy') return onlyErase;
    throw error;
  }
}

function deploy(situation: NodeSituation): HostAction {
  const { host, node } = situation;
  const { spec } = host;
  if (!spec.online) return none;
  const { fields, steps } = deployStepsOf(situation);
  const custom = spec.customDeploy ? [{ interface: 'deploy', step: spec.customDeploy.method, priority: 80 }] : [];
  const pullSecret = spec.image?.ociAuthSecretName && pullSecretOf(situation);
  const { progress, configures } = whileConfiguring(situation);
  const onCleanDisks = progress.tenant?.onCleanDisks ?? node.disk_state === 'clean';
  return {
    kind: 'verb',
    request: { verb: 'deploy', steps: [...steps, ...custom], configDrive: configDriveOfHost(situation), strict: true },
    fields: { ...fields, ...instanceFields(host, node, pullSecret) },
    progress: { ...progress, tenant: { ...tenantOf(situation), onCleanDisks } },
    configures,
  };
}

function power({ host, node, running }: NodeSituation): HostAction {
  if (running.length > 0) return none;
  const active = node.provision_state === 'active';
  const annotations = active ? liveAnnotations(host) : {};
  const asking = Object.keys(annotations).filter((key) => key === reboot || isPhasedReboot(key));
  // A system that has ignored one request to shut down is not asked again.
  const hard =
    !active ||
    host.progress.error !== undefined ||
    asking.some((key) => argumentsOf(annotations[key])?.mode === 'hard');
  const online = asking.some(isPhasedReboot) ? false : host.spec.online;
  const spends = asking.includes(reboot) ? reboot : undefined;
  if (online === false)
    return node.power_state === 'power off' ? none : { kind: 'power', target: hard ? 'power off' : 'soft power off' };
  if (node.power_state !== 'power on') return online ? { kind: 'power', target: 'power on', spends } : none;
  return spends ? { kind: 'power', target: hard ? 'rebooting' : 'soft rebooting', spends } : none;
}

function remove(situation: NodeSituation): HostAction {
  const { node, running } = situation;
  if (running.length > 0) return none;
  const state = node.provision_state;
  if (state !== 'enroll' && state !== 'manageable') return verb('manage');
  const staysOn = state === 'enroll' || node.disable_power_off || node.power_state !== 'power on';
  return staysOn ? { kind: 'delete', withNode: true } : { kind: 'power', target: 'power off' };
}

/** The next request towards the spec, ignoring anything that blocks it right now. */
export function towards(situation: NodeSituation, need: Need): HostAction {
  const { host, node, settings } = situation;
  const state = node.provision_state;
  if (need === 'nothing') return power(situation);
  if (need === 'deploy') return deploy(situation);
  if (need === 'remove') return remove(situation);
  if (need === 'claim') {
    const tenant = (host.progress.arrivedInUse && ownTenant(situation)) || tenantOf(situation);
    return { kind: 'record', progress: { ...omit(host.progress, ['arrivedInUse']), tenant } };
  }
  if (need === 'yield') {
    if (state.endsWith('failed') || state === 'error')
      return blocked(
        `Node ${nodeLabel(node)} is "${state}" after work that the host did not ask for. ${node.last_error ?? ''}`.trim(),
      );
    return isOccupied(situation)
      ? none
      : blocked(`Node ${nodeLabel(node)} is allocated to somebody else. Delete that allocation, or its instance_uuid.`);
  }
  if (need === 'undeploy' && state !== 'adopt failed') {
    const progress = withoutTenant(host.progress, node, settings);
    return toAvailable({ ...situation, host: { ...host, progress } }, 'undeploy');
  }
  if (state !== 'manageable') return verb('manage');
  if (need === 'adopt')
    return { kind: 'verb', request: { verb: 'adopt' }, progress: { ...host.progress, tenant: tenantOf(situation) } };
  if (need === 'prepare') return toAvailable(situation, 'provide');
  return { kind: 'verb', request: { verb: 'inspect' }, spends: inspect in liveAnnotations(host) ? inspect : undefined };
}

/**
 * Only two things are interrupted: a deploy that is no longer wanted, and work on a machine that turns out to be in
 * use.
 */
function whileBusy(situation: NodeSituation, need: Need): HostAction | undefined {
  const { node, host, running } = situation;
  const operation = running.find(({ goal }) => goal !== null);
  if (!operation) return undefined;
  const step = operation.steps[operation.cursor];
  if (operation.uuid !== host.progress.pending?.operation || operation.failure || operation.abort_requested)
    return none;
  if (['inspect', 'provide'].includes(operation.verb) && (need === 'adopt' || need === 'remove')) return verb('abort');
  const leaves =
    need === 'undeploy' && findTransition(node.provision_state, 'undeploy') && (!step || isAbortable(node, step));
  return leaves ? undefined : none;
}

/** Restores secrets that a lost key removed from the tenant's instance_info, so that it can be rebuilt as it was. */
function restoredInstance(situation: NodeSituation): Partial<Node> {
  const { host, node, secrets } = situation;
  const hasData = dataFields.every((key) => !host.spec[key] || secrets[key]);
  const instance_info = restored(node.instance_info, {
    ...instanceFields(host, node, secrets.image && pullSecretOf(situation)).instance_info,
    configdrive: node.instance_info.configdrive === '' && hasData ? configDriveOfHost(situation) : undefined,
  });
  return isDeepStrictEqual(instance_info, node.instance_info) ? {} : { instance_info };
}

/** Throws while the Secret is missing, unless the host is being deleted: the ramdisk would boot without its address. */
function agentNetworkChange(situation: NodeSituation): Partial<Node> {
  const { host, node, secrets } = situation;
  if (!host.spec.preprovisioningNetworkDataName || (host.deleted_at && !secrets.agentNetwork)) return {};
  const network_data = agentNetworkOf(situation);
  return isDeepStrictEqual(network_data, node.network_data) ? {} : { network_data };
}

/** Maintenance that the host's own failed cleaning caused is ended before the next try. */
const isOwnMaintenance = ({ node, host }: NodeSituation): boolean =>
  node.fault === 'clean failure' && node.maintenance_reason === host.progress.error?.message;

function decide(situation: NodeSituation): HostAction {
  const { host, node, running, now } = situation;
  const need = needOf(situation);
  if (need === 'remove' && (sparesNode(situation) || (node.provision_state === 'enroll' && running.length === 0)))
    return { kind: 'delete', withNode: !sparesNode(situation) };
  if (now < (host.progress.error?.retryAt ?? 0)) return none;
  if (hasLostSpec(host))
    return blocked("The host's secrets were discarded with a lost key. Apply the host and its Secrets again.");
  const rests = need === 'nothing' && node.provision_state === 'active' && running.length === 0;
  const change = {
    ...nodeChange(host, node, credentialsOf(situation), running.length > 0),
    ...(running.length === 0 && agentNetworkChange(situation)),
    ...(rests && restoredInstance(situation)),
  };
  if (Object.keys(change).length > 0) return { kind: 'edit', change };
  const meanwhile = whileBusy(situation, need);
  if (meanwhile) return meanwhile;
  if (node.maintenance && isOwnMaintenance(situation)) return { kind: 'edit', change: { maintenance: false } };
  if (node.maintenance)
    return blocked(
      `Node ${nodeLabel(node)} is in maintenance, so the host waits. ${node.maintenance_reason ?? ''}`.trim(),
    );
  const loss = lossOf(situation);
  if (loss && loss.tenancy !== host.progress.confirmation) {
    const command = host.deleted_at ? 'Delete' : 'Apply';
    return blocked(`This has not been confirmed: ${loss.reason} ${command} the host again, and confirm it.`);
  }
  // Throws if the next tenant's Secrets are missing, so that the current tenant stays.
  if (loss && !host.deleted_at && wantsInstance(host.spec)) configDriveOfHost(situation);
  const action = towards(situation, need);
  if (action.kind === 'none' && running.length === 0 && need !== 'deploy' && host.progress.error)
    return { kind: 'record', progress: omit(host.progress, ['error']) };
  const lock = (action.kind === 'verb' || action.kind === 'power') && lockNotice(node);
  return lock ? blocked(lock) : action;
}

export function nextAction(situation: Situation): HostAction {
  const { host, node } = situation;
  if (paused in host.annotations) return none;
  if (detached in host.annotations) {
    const delayed = argumentsOf(host.annotations[detached])?.deleteAction === 'delay';
    return host.deleted_at && !delayed ? { kind: 'delete', withNode: false } : none;
  }
  if (!node) return host.deleted_at ? { kind: 'delete', withNode: false } : none;
  try {
    return decide({ ...situation, node });
  } catch (error) {
    if (error instanceof Refusal) return blocked(error.message);
    throw error;
  }
}
