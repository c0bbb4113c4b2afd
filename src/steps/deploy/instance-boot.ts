import { imageFiles } from '../../interfaces/images.ts';
import { done, type StepContext, type StepDefinition } from '../../interfaces/step.ts';
import { diskInstanceOf } from '../../model/instance/instance.ts';
import { wantedBootKind } from '../../model/instance/tenant-boot.ts';
import type { InstallBootloaderParams, PartitionUuids } from '../../wire/deploy.ts';
import { runningAgent, runOnAgent } from '../core/agent-command.ts';
import { applyBootMode } from '../core/boot-agent.ts';
import { prepareCdBoot, requireBootPort } from '../core/boot-files.ts';
import { preparedSource } from '../core/boot-source.ts';
import { noteBooted, setInternal } from '../core/changes.ts';
import { switchPower } from '../core/power.ts';
import { refuseSharedMachine } from '../core/shared-machine.ts';
import { deployedNode, powerOnTenant, requireTenantBoot, startInstance } from '../core/start-instance.ts';
import { attachVolumes } from '../core/volumes.ts';
import { defineMemo } from '../kit/memo.ts';
import { checkRamdisk } from './check.ts';

async function recordPartitionUuids(context: StepContext): Promise<PartitionUuids> {
  const agent = await runningAgent(context);
  const uuids = ((await agent.call('standby.get_partition_uuids', {}, context.signal)) ?? {}) as PartitionUuids;
  await context.save(setInternal({ root_uuid_or_disk_id: uuids['root uuid'] ?? undefined }));
  return uuids;
}

export const prepareInstanceBoot: StepDefinition = {
  id: 'deploy.prepare_instance_boot',
  summary:
    "Records the root's UUID or the disk's id, installs a partition image's boot loader and makes the UEFI boot entry.",
  offeredBy: ['direct', 'iscsi'],
  priority: { deploy: 60 },
  needsAgent: true,
  afterCrash: 'rerun',
  async run(context) {
    const { layout, bootMode } = diskInstanceOf(deployedNode(context), context.settings);
    if (
      wantedBootKind(deployedNode(context)) === 'kernel' ||
      (layout.image_type === 'whole-disk' && bootMode === 'bios')
    ) {
      await recordPartitionUuids(context);
      return done;
    }
    const answer = await runOnAgent(context, 'image.install_bootloader', async (): Promise<InstallBootloaderParams> => {
      const uuids = await recordPartitionUuids(context);
      return {
        root_uuid: uuids['root uuid'] ?? null,
        efi_system_part_uuid: uuids['efi system partition uuid'] ?? null,
        target_boot_mode: bootMode,
      };
    });
    return answer.kind === 'wait' ? answer : done;
  },
};

async function stopMachine(context: StepContext): Promise<void> {
  await refuseSharedMachine(context);
  await switchPower(context, 'power off');
  await context.save(noteBooted());
}

const memo = defineMemo<{ stopped: boolean }>();

async function bootFromCd(context: StepContext): Promise<void> {
  const { node, driver, signal } = context;
  // After a crash, the machine may already be starting from the CD.
  if (!node.disable_power_off && (await driver.power.read(signal)) === 'power on')
    return powerOnTenant(context, undefined);
  await attachVolumes(context);
  await applyBootMode(context);
  await prepareCdBoot(context, { name: imageFiles.cd, persistent: true });
  await powerOnTenant(context, await preparedSource(context, true));
}

export const bootRamdisk: StepDefinition = {
  id: 'deploy.boot_ramdisk',
  summary: "Starts the machine from the tenant's CD or kernel, and leaves its disks alone.",
  offeredBy: ['ramdisk'],
  priority: { deploy: 100 },
  afterCrash: 'rerun',
  async run(context) {
    await checkRamdisk(context);
    await requireBootPort(context);
    await memo.once(context, 'stopped', () => stopMachine(context).then(() => true));
    const kind = wantedBootKind(deployedNode(context));
    await (kind === 'disk' ? bootFromCd(context) : startInstance(context, kind));
    return done;
  },
};

/** The planner uses it instead of the steps that write an image. */
export const prepareVolumeBoot: StepDefinition = {
  id: 'deploy.prepare_volume_boot',
  summary: 'Checks the volume targets of a node that boots from one, and switches the machine off.',
  afterCrash: 'rerun',
  async run(context) {
    await attachVolumes(context);
    await requireTenantBoot(context, 'volume');
    await stopMachine(context);
    // A later rebuild must not assume that the disk holds this tenant's image.
    context.record(
      setInternal({ instance: undefined, is_whole_disk_image: undefined, root_uuid_or_disk_id: undefined }),
    );
    return done;
  },
};
