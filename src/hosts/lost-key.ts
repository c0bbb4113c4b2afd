// After `rotate-key --discard-unreadable`, applying the same documents restores a host's secrets and changes nothing
// else: its tenant, RAID and BIOS settings are recognised by their outlines (see model/lost-secrets.ts).
import { isDeepStrictEqual } from 'node:util';
import { mask } from '../base/redact.ts';
import type { HostImage } from '../model/host.ts';
import type { HostProgress, HostRecord } from '../model/host-record.ts';
import { restored } from '../model/lost-secrets.ts';
import type { Node } from '../model/node.ts';
import type { BiosSetting } from '../model/resources.ts';
import { inspect, reboot } from './manifest/annotations.ts';

/** The name of a BMC's Secret is stored encrypted, and no document can leave it empty. */
export const hasLostSpec = ({ spec }: HostRecord): boolean => spec.bmc?.credentialsName === '';

/** Of a Secret or a HostFirmwareSettings, only the names of its values stay. */
export const isLost = (content: Record<string, string> = {}): boolean => Object.values(content).includes(mask);

/** Two URLs may differ only in the part that was lost, so the checksum must agree too. */
function restoredImage(kept: HostImage, given: HostImage | undefined): HostImage {
  const image = restored(kept, given);
  return image.checksum === given?.checksum ? image : kept;
}

/** A value that was lost counts as applied, unless the BIOS shows another. */
function restoredSettings(
  kept: Record<string, string>,
  given: Record<string, string> = {},
  offered: readonly BiosSetting[],
): Record<string, string> {
  const agrees = ([name, value]: [string, string]): boolean => {
    const shown = offered.find((each) => each.name === name)?.value ?? value;
    return typeof shown !== 'object' && String(shown).toLowerCase() === value.toLowerCase();
  };
  return isLost(kept) ? restored(kept, Object.fromEntries(Object.entries(given).filter(agrees))) : kept;
}

/** Format 1 stored no outline of a host's progress, so it is inferred from the node. */
function inferredProgress({ uuid, spec, annotations }: HostRecord, node: Node | undefined): HostProgress {
  const { image, customDeploy, rootDeviceHints, bootMode } = spec;
  const tenant = { image, customDeploy, rootDeviceHints, bootMode, fingerprint: mask };
  return {
    ...(node?.instance_uuid === uuid && { tenant: { ...tenant, since: node.tenant_since } }),
    spent: [reboot, inspect].filter((key) => key in annotations),
  };
}

export function restoredProgress(
  host: HostRecord,
  node: Node | undefined,
  settings: Record<string, string> | undefined,
  offered: readonly BiosSetting[],
): HostProgress {
  const forgotten = hasLostSpec(host) && isDeepStrictEqual(host.progress, {});
  const progress = forgotten ? inferredProgress(host, node) : host.progress;
  const { tenant, configured } = progress;
  const bios = configured?.bios;
  return {
    ...progress,
    ...(tenant?.image && { tenant: { ...tenant, image: restoredImage(tenant.image, host.spec.image) } }),
    ...(bios?.settings && {
      configured: { ...configured, bios: { ...bios, settings: restoredSettings(bios.settings, settings, offered) } },
    }),
  };
}
