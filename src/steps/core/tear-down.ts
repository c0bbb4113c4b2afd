import { omit } from '../../base/json.ts';
import { done, type StepDefinition } from '../../interfaces/step.ts';
import { nodeLabel } from '../../model/node.ts';
import { clearBoot } from './boot-files.ts';
import { warning } from './changes.ts';
import { joinNetwork } from './network.ts';
import { switchPower } from './power.ts';
import { restoreSecureBoot } from './secure-boot.ts';
import { otherTenant } from './shared-machine.ts';
import { detachVolumes } from './volumes.ts';

/** What a deploy leaves in driver_internal_info. */
const tenantKeys = [
  'holds_tenant',
  'automatic_lessee',
  'instance',
  'root_uuid_or_disk_id',
  'is_whole_disk_image',
  'deploy_boot_mode',
  'boots_from',
  'boot_files',
];

export const tearDownSteps: readonly StepDefinition[] = [
  {
    id: 'core.stop_instance',
    summary: "Switches the tenant's system off, and takes its media and its network away.",
    afterCrash: 'rerun',
    async run(context) {
      const other = await otherTenant(context);
      if (other) {
        context.record(warning(`The machine stays on: it runs the tenant of node ${nodeLabel(other)}.`));
        await detachVolumes(context);
        return done;
      }
      await switchPower(context, 'power off');
      await clearBoot(context);
      await joinNetwork(context, 'idle');
      await detachVolumes(context);
      // A medium that the tenant inserted would otherwise be there for the next one to boot.
      await context.driver.management.media?.ejectAll(context.signal);
      await restoreSecureBoot(context);
      return done;
    },
  },
  {
    id: 'core.forget_instance',
    summary: 'Removes what was stored about the tenant.',
    afterCrash: 'rerun',
    async run({ record, images, node }) {
      images.release(node);
      record(
        { kind: 'release-tenant' },
        {
          kind: 'node',
          change: ({ driver_internal_info, lessee }) => ({
            console_enabled: false,
            instance_info: {},
            instance_uuid: null,
            instance_name: null,
            allocation_uuid: null,
            lessee: driver_internal_info.automatic_lessee ? null : lessee,
            driver_internal_info: omit(driver_internal_info, tenantKeys),
          }),
        },
      );
      return done;
    },
  },
];
