/**
 * What a person confirms before a host destroys a tenant's data.
 *
 * Guarantees:
 * - The `confirmation` that a client sends back identifies one tenant and one list of destructive work.
 * - A stored confirmation covers only that tenant, and no destructive work beyond that list.
 */

import { tenancyOf, unmaskedDigest } from '../actions/fingerprint.ts';
import { omit } from '../base/json.ts';
import type { HostWork, Loss } from '../model/host.ts';
import type { HostProgress } from '../model/host-record.ts';
import { isOccupied, lossOf } from './need.ts';
import type { NodeSituation } from './situation.ts';

export interface Stake {
  loss: Omit<Loss, 'work'>;
  /** Names the host and its tenant. */
  tenancy: string;
  /** A digest of each destructive action. Finished ones leave the list, and the rest stay confirmed. */
  harms: string[];
}

export function stakeOf(situation: NodeSituation, { erases, writes, ssh_keys }: HostWork): Stake | undefined {
  const found = lossOf(situation);
  if (!found) return undefined;
  const { host, node } = situation;
  const { tenancy, ...loss } = found;
  const { image, customDeploy, raid, bmc } = host.spec;
  // Not masked, since a URL's query may be all that names an image. Only admins see these digests.
  const harms = [
    ['machine', node.uuid, bmc?.address, host.deleted_at !== null],
    ...(isOccupied(situation) ? [tenancyOf(node)] : []),
    ...(host.deleted_at ? [] : [['next', image, customDeploy, raid]]),
    ...erases.flatMap(({ step, disks }) => [step, ...disks.map(({ name, serial }) => [step, serial ?? name])]),
    ...(writes?.disk ? [['write', writes.disk.serial ?? writes.disk.name]] : []),
  ].map(unmaskedDigest);
  return { loss: { ...loss, confirmation: `${tenancy}#${unmaskedDigest([harms, ssh_keys])}` }, tenancy, harms };
}

/** Format 1 stored no list, so its confirmations cover the tenant and the spec. */
export const isConfirmed = ({ confirmation, confirmed }: HostProgress, { tenancy, harms }: Stake): boolean =>
  confirmation === tenancy && harms.every((harm) => confirmed?.includes(harm) ?? true);

export const withoutConfirmation = (progress: HostProgress): HostProgress =>
  omit(progress, ['confirmation', 'confirmed']);

/** For a request that has been accepted. What had failed is tried again at once. */
export const withConfirmation = (progress: HostProgress, stake: Stake | undefined): HostProgress => ({
  ...withoutConfirmation(progress),
  ...(stake && { confirmation: stake.tenancy, confirmed: stake.harms }),
  error: progress.error && { ...progress.error, retryAt: 0 },
});
