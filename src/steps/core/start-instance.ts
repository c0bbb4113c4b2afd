import type { BootDevice } from '../../interfaces/hardware.ts';
import type { Effect, StepContext } from '../../interfaces/step.ts';
import { withImageType } from '../../model/instance/instance.ts';
import { type BootKind, tenantBootOf } from '../../model/instance/tenant-boot.ts';
import { bootsFromNetwork } from '../../model/network-boot.ts';
import { type BootMode, type Node, wantedBootMode } from '../../model/node.ts';
import { awaitShown } from './await-shown.ts';
import { applyBootMode } from './boot-agent.ts';
import { requireBootPort } from './boot-files.ts';
import { setInternal } from './changes.ts';
import { switchPower } from './power.ts';
import { applySecureBoot, confirmSecureBoot } from './secure-boot.ts';
import { attachVolumes } from './volumes.ts';

/** The node, with what its image's source said when the image was checked. */
export const deployedNode = ({ node, operation }: StepContext): Node =>
  withImageType(node, operation.facts.image?.type);

export const recordBootKind = (node: Node, kind: BootKind): Effect =>
  setInternal({ boots_from: bootsFromNetwork(node) ? kind : undefined });

/** Throws, naming the fix, if no boot script can be served to the machine. */
export async function requireTenantBoot(context: StepContext, kind: BootKind): Promise<void> {
  if (kind === 'disk') return;
  tenantBootOf(context.node, kind, await context.records.volumes(), context.settings);
  await requireBootPort(context);
}

/** Some BMCs show a new boot mode or Secure Boot state only once the machine starts, so those are read back then. */
export async function powerOnTenant(context: StepContext, from: BootDevice | undefined): Promise<void> {
  const { node, driver, signal } = context;
  const mode = wantedBootMode(node);
  const readMode = async (): Promise<BootMode | null> =>
    (driver.management.setBootMode && (await driver.management.readBootMode?.(signal))) ?? mode;
  const isModeLate = mode !== null && (await readMode()) !== mode;
  await applySecureBoot(context);
  await switchPower(context, 'power on', { from });
  if (isModeLate) await awaitShown(context, 'boot mode', mode, readMode);
  await confirmSecureBoot(context);
}

/** Powers the machine on into the tenant's system, and makes that its boot device from now on. */
export async function startInstance(context: StepContext, kind: BootKind): Promise<void> {
  const { node, driver, signal } = context;
  await attachVolumes(context);
  await requireTenantBoot(context, kind);
  if (bootsFromNetwork(node) || node.driver_internal_info.boots_from) await context.save(recordBootKind(node, kind));
  await applyBootMode(context);
  const device = kind === 'disk' ? kind : ((await driver.boot.networkDevice?.(signal)) ?? 'pxe');
  const set = await driver.management.setBootDevice({ device, persistent: true }, signal);
  // If the BMC can't remember the device, the driver sets it again before every start.
  context.record(setInternal({ redfish_boot_device: set.persistent ? undefined : device }));
  await powerOnTenant(context, set);
}
