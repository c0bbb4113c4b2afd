// A host as clients see it. Its status is computed on each read, so it never lags behind its node.
import { timestamp, toWallTime } from '../base/clock.ts';
import { isSecretEntry, mask } from '../base/redact.ts';
import type { Host, HostState, HostStatus } from '../model/host.ts';
import { type Operation, stepId } from '../model/operation.ts';
import { isVisible } from '../model/progress.ts';
import type { InventoryRecord } from '../model/resources.ts';
import { hardwareDetails } from './hardware-details.ts';
import { detached, liveAnnotations, paused } from './manifest/annotations.ts';
import { isOccupied, needOf, owesErase, ownTenant } from './need.ts';
import { errorTypeOf, nextAction } from './next-action.ts';
import type { NodeSituation, Situation } from './situation.ts';

function stateDuring(situation: NodeSituation, { verb, steps, cursor }: Operation): HostState | undefined {
  const { node, host } = situation;
  if (verb === 'manage') return 'registering';
  if (verb === 'inspect') return 'inspecting';
  if (verb === 'deploy' || verb === 'rebuild') return needOf(situation) === 'undeploy' ? undefined : 'provisioning';
  if (!['undeploy', 'provide', 'clean'].includes(verb)) return undefined;
  if (steps[cursor]?.phase === 'teardown' || owesErase(situation) || host.deleted_at) return 'deprovisioning';
  const configures = steps.some((step) => step.interface === 'raid' || step.interface === 'bios');
  const tenantLeft = verb === 'undeploy' || (node.tenant_since !== null && steps.some((step) => step.args.after_erase));
  return tenantLeft && !configures ? 'deprovisioning' : 'preparing';
}

function stateOfNode(situation: NodeSituation): HostState {
  const { host, node, running } = situation;
  const operation = running.find(({ goal }) => goal !== null);
  const during = operation && stateDuring(situation, operation);
  if (during) return during;
  const need = needOf(situation);
  const occupant = ownTenant(situation) && !host.spec.externallyProvisioned ? 'provisioned' : 'externally provisioned';
  const atRest = isOccupied(situation) ? occupant : 'available';
  // A blocked host shows its current state, not the one that it is heading for.
  const failedCheck = need === 'undeploy' && host.progress.error !== undefined;
  const stands =
    paused in host.annotations ||
    detached in host.annotations ||
    failedCheck ||
    nextAction(situation).kind === 'blocked';
  if (
    stands &&
    (node.provision_state === 'active' || (node.provision_state === 'available' && need === 'deploy')) &&
    need !== 'claim'
  )
    return atRest;
  switch (need) {
    case 'register':
    case 'adopt':
      return 'registering';
    case 'claim':
      return host.spec.externallyProvisioned ? 'externally provisioned' : 'provisioned';
    case 'inspect':
      return 'inspecting';
    case 'prepare':
      return owesErase(situation) ? 'deprovisioning' : 'preparing';
    case 'deploy':
      return 'provisioning';
    case 'undeploy':
      return 'deprovisioning';
    case 'remove':
      return 'deleting';
    case 'yield':
    case 'nothing':
      return atRest;
  }
}

export function hostStateOf({ node, ...rest }: Situation): HostState {
  return node ? stateOfNode({ ...rest, node }) : rest.host.deleted_at ? 'deleting' : 'unmanaged';
}

/** A boot counts as a step, since it takes as long as any. */
function stepOf({ running }: Situation): HostStatus['provisioning']['step'] {
  const operation = running.find(({ goal }) => goal !== null);
  const current = operation?.steps[operation.cursor];
  if (!operation || !current) return undefined;
  const { steps, cursor, attempt } = operation;
  const firstBoot = steps.findIndex((step) => stepId(step) === 'core.boot_agent');
  const counted = steps.flatMap((step, index) => (isVisible(step) || index === firstBoot ? [index] : []));
  const shown = counted.length > 0 ? counted : [cursor];
  const place = Math.max(
    0,
    shown.findLastIndex((index) => index <= cursor),
  );
  const percent = /\((\d+)%\)$/.exec(attempt.note ?? '')?.[1];
  return {
    name: stepId(steps[shown[place] ?? cursor] ?? current),
    number: place + 1,
    of: shown.length,
    progress: percent === undefined ? undefined : Number(percent) / 100,
    message: attempt.note ?? undefined,
  };
}

function errorOf(situation: Situation): Pick<HostStatus, 'errorType' | 'errorMessage' | 'errorCount' | 'retryAt'> {
  const { error, pending } = situation.host.progress;
  const action = nextAction(situation);
  if (action.kind === 'blocked')
    return { errorType: errorTypeOf(situation), errorMessage: action.problem, errorCount: 0 };
  const retryAt = error?.retryAt && !pending ? timestamp(toWallTime(error.retryAt)) : undefined;
  return { errorType: error?.type, errorMessage: error?.message ?? '', errorCount: error?.count ?? 0, retryAt };
}

function statusOf(situation: Situation, inventory: InventoryRecord | undefined): HostStatus {
  const { host, node } = situation;
  const { configured = {}, tenant } = host.progress;
  const error = errorOf(situation);
  const state = hostStateOf(situation);
  const ordinary = error.errorType ? 'error' : node ? 'OK' : 'discovered';
  const settings = Object.entries(configured.bios?.settings ?? {}).map(([name, value]): [string, string] => {
    return [
      name,
      isSecretEntry({ name }, 'value') ||
      situation.biosSettings.some((each) => each.name === name && each.value === null)
        ? mask
        : value,
    ];
  });
  const deployed = state === 'provisioning' ? undefined : tenant;
  return {
    operationalStatus: detached in host.annotations ? 'detached' : paused in host.annotations ? 'paused' : ordinary,
    ...error,
    poweredOn: node?.power_state === 'power on',
    lastUpdated: [host.created_at, host.updated_at ?? '', node?.updated_at ?? ''].reduce((a, b) => (a > b ? a : b)),
    provisioning: {
      state,
      ID: node?.uuid ?? '',
      node: node?.name ?? undefined,
      disks: node?.disk_state,
      step: stepOf(situation),
      image: deployed?.image,
      customDeploy: deployed?.customDeploy,
      rootDeviceHints: deployed?.rootDeviceHints,
      bootMode: deployed?.bootMode,
      raid: configured.raid,
      firmware: configured.bios?.firmware,
      firmwareSettings: settings.length > 0 ? Object.fromEntries(settings) : undefined,
    },
    hardware: inventory && hardwareDetails(inventory.inventory),
  };
}

export function hostView(situation: Situation, inventory: InventoryRecord | undefined): Host {
  const { host } = situation;
  const { namespace, name, generation, labels, spec } = host;
  return {
    apiVersion: 'metal3.io/v1alpha1',
    kind: 'BareMetalHost',
    metadata: {
      namespace,
      name,
      uid: host.uuid,
      generation,
      creationTimestamp: host.created_at,
      deletionTimestamp: host.deleted_at ?? undefined,
      labels,
      annotations: liveAnnotations(host),
    },
    spec,
    status: statusOf(situation, inventory),
  };
}
