// Decides what a host needs next to reach its spec, whether or not that can be done now. Pure.

import { createHash } from 'node:crypto';
import { holdsData } from '../model/disk-state.ts';
import type { HostSpec } from '../model/host.ts';
import { rootHintsOfHost } from '../model/host-hints.ts';
import { type HostTenant, hostLabel } from '../model/host-record.ts';
import { restored } from '../model/lost-secrets.ts';
import { type ProvisionState, phases, tenantStates } from '../model/states.ts';
import { changesRaid, configuresDuringDeploy, differs } from './configuration.ts';
import { detached, inspect, liveAnnotations } from './manifest/annotations.ts';
import type { NodeSituation, Situation } from './situation.ts';

/** `claim` records the node's tenant as the host's own, and `yield` leaves the node to whoever is using it. */
export type Need =
  'register' | 'adopt' | 'claim' | 'inspect' | 'prepare' | 'deploy' | 'undeploy' | 'remove' | 'yield' | 'nothing';

const deployStates: readonly ProvisionState[] = Object.values(phases.deploy);

type Instance = Pick<HostSpec, 'image' | 'customDeploy'>;

export const wantsInstance = ({ image, customDeploy }: Instance): boolean => Boolean(image ?? customDeploy);

/** As in Metal³, only a different URL or method means a new tenant. */
const sameInstance = (one: Instance, other: Instance): boolean =>
  one.image?.url === other.image?.url && one.customDeploy?.method === other.customDeploy?.method;

export function tenantOf({ host: { spec }, node, bios }: NodeSituation): HostTenant {
  const { image, customDeploy, bootMode, raid, consumerRef, userData, networkData, metaData } = spec;
  const rootDeviceHints = rootHintsOfHost(spec);
  const parts = [image?.url, customDeploy, rootDeviceHints, raid, bios, consumerRef, userData, networkData, metaData];
  const sorted = JSON.stringify(parts, (_key, value: unknown) =>
    value && typeof value === 'object' && !Array.isArray(value)
      ? Object.entries(value).sort(([a], [b]) => a.localeCompare(b))
      : value,
  );
  const fingerprint = createHash('sha256').update(sorted).digest('hex');
  return { image, customDeploy, rootDeviceHints, bootMode, since: node.tenant_since, fingerprint };
}

export function ownTenant({ host, node }: NodeSituation): HostTenant | undefined {
  const { tenant } = host.progress;
  return tenant?.since === node.tenant_since || node.instance_uuid === host.uuid ? tenant : undefined;
}

export const isOccupied = ({ node }: NodeSituation): boolean => tenantStates.includes(node.provision_state);

const cleans = ({ host }: Situation): boolean => host.spec.automatedCleaningMode !== 'disabled';

const adopts = ({ host }: Situation): boolean => Boolean(host.spec.externallyProvisioned || host.progress.arrivedInUse);

/** Whether deleting the host leaves its node as it is. */
export function sparesNode(situation: NodeSituation): boolean {
  const { host, node } = situation;
  if (detached in host.annotations || adopts(situation) || node.allocation_uuid !== null) return true;
  return isOccupied(situation) && !['deleting', 'error'].includes(node.provision_state) && !ownTenant(situation);
}

function needOfOccupied(situation: NodeSituation): Need {
  const { host, node } = situation;
  const { spec } = host;
  const state = node.provision_state;
  const own = ownTenant(situation);
  if (adopts(situation)) {
    if (state === 'adopt failed' || state === 'adopting') return 'adopt';
    if (state !== 'active') return 'yield';
    return own && sameInstance(own, spec) && !host.progress.arrivedInUse ? 'nothing' : 'claim';
  }
  if (host.deleted_at || state === 'deleting' || state === 'error' || state === 'adopt failed') return 'undeploy';
  if (!own) {
    const { image_source, boot_iso } = node.instance_info;
    if (!wantsInstance(spec)) return 'yield';
    if (!spec.image || spec.image.url !== restored(image_source ?? boot_iso, spec.image.url)) return 'undeploy';
    return state === 'active' ? 'claim' : 'yield';
  }
  if (!wantsInstance(spec) || !sameInstance(own, spec)) return 'undeploy';
  // The host doesn't retry a rebuild that somebody else requested.
  if (!deployStates.includes(state) || own.since !== node.tenant_since) return state === 'active' ? 'nothing' : 'yield';
  return state === 'deploy failed' && own.fingerprint !== tenantOf(situation).fingerprint ? 'undeploy' : 'deploy';
}

export function needsInspection({ host, node }: NodeSituation): boolean {
  const asked = liveAnnotations(host)[inspect];
  if (asked === 'disabled' || host.spec.inspectionMode === 'disabled') return false;
  return asked !== undefined || (node.tenant_since === null && node.inspection_finished_at === null);
}

export const needsErase = (situation: NodeSituation): boolean =>
  cleans(situation) && situation.node.disk_state !== 'clean';

function needsConfiguring(situation: NodeSituation): boolean {
  return (differs(situation, 'raid') || differs(situation, 'bios')) && !configuresDuringDeploy(situation);
}

/** Whether a tenant has been on the disks since they were last erased. */
export const owesErase = (situation: NodeSituation): boolean =>
  needsErase(situation) && situation.node.tenant_since !== null && situation.node.disk_state !== 'rearranged';

export function needOf(situation: NodeSituation): Need {
  const { host, node } = situation;
  const state = node.provision_state;
  if (host.deleted_at && sparesNode(situation)) return 'remove';
  if (isOccupied(situation)) return needOfOccupied(situation);
  if (host.deleted_at) return owesErase(situation) ? 'prepare' : 'remove';
  if (state === 'enroll' || state === 'verifying') return 'register';
  if (adopts(situation)) return 'adopt';
  if (node.instance_uuid !== null && node.instance_uuid !== host.uuid) return 'yield';
  if (needsInspection(situation) && !owesErase(situation)) return 'inspect';
  if (state !== 'available' || needsErase(situation) || needsConfiguring(situation)) return 'prepare';
  return wantsInstance(host.spec) && host.spec.online ? 'deploy' : 'nothing';
}

/** Whether the disks hold only the host's own failed deploy, which its next try would overwrite anyway. */
function startsOver(situation: NodeSituation): boolean {
  const { host, node } = situation;
  const own = ownTenant(situation);
  if (!own?.onCleanDisks || own.since !== node.tenant_since || host.deleted_at) return false;
  return node.provision_state === 'deploy failed' && sameInstance(own, host.spec);
}

function reasonOfLoss(situation: NodeSituation): string | undefined {
  const { host } = situation;
  if (isOccupied(situation)) {
    if (needOf(situation) !== 'undeploy' || startsOver(situation)) return undefined;
    const cause = host.deleted_at
      ? 'The host is deleted'
      : wantsInstance(host.spec)
        ? 'The spec asks for another system than the one on the machine'
        : 'The spec has no image';
    if (cleans(situation)) return `${cause}, so the tenant is stopped and its disks are erased.`;
    const rebuilt = changesRaid(situation) && !host.deleted_at ? ' and its RAID is rebuilt' : '';
    return `${cause}, so the tenant is stopped${rebuilt}. Cleaning is disabled: nothing is erased, and whoever gets the machine next can read what is left.`;
  }
  if (adopts(situation) || (host.deleted_at && sparesNode(situation))) return undefined;
  if (cleans(situation)) return 'The data that the last tenant left on the disks is erased.';
  return changesRaid(situation) && !host.deleted_at
    ? 'The RAID is rebuilt, over the data that the last tenant left.'
    : undefined;
}

/** The data that reaching the spec destroys. A host goes no further until that has been confirmed. */
export function lossOf(situation: Situation): { host: string; reason: string; tenancy: string } | undefined {
  const { host, node } = situation;
  const reason = node && holdsData(node) ? reasonOfLoss({ ...situation, node }) : undefined;
  if (!reason) return undefined;
  return { host: hostLabel(host), reason, tenancy: `${hostLabel(host)}@${node?.tenant_since ?? 'imported'}` };
}
