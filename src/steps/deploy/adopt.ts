// Adoption takes over a running host without changing anything on it.

import { done, type StepDefinition } from '../../interfaces/step.ts';
import {
  diskInstanceOf,
  expectsVolume,
  layoutRecord,
  validateInstance,
  writesImage,
} from '../../model/instance/instance.ts';
import { runningBootKind } from '../../model/instance/tenant-boot.ts';
import { bootsFromNetwork } from '../../model/network-boot.ts';
import { setInternal, setOnNode } from '../core/changes.ts';
import { recordBootKind, requireTenantBoot } from '../core/start-instance.ts';

export const takeOver: StepDefinition = {
  id: 'deploy.take_over',
  summary: 'Records what is known of a running host. It sends the BMC no command.',
  afterCrash: 'rerun',
  async run(context) {
    const { node, settings, driver, signal, record } = context;
    // A machine with any other boot interface has its own way to boot, and is never given a script.
    const kind = bootsFromNetwork(node) ? runningBootKind(node, await context.records.volumes()) : 'disk';
    await requireTenantBoot(context, kind);
    record(recordBootKind(node, kind));
    // If the BMC has no boot device set, the driver sets this one before each start.
    if (kind !== 'disk') record(setInternal({ redfish_boot_device: await driver.boot.networkDevice?.(signal) }));
    const power = await driver.power.read(signal);
    if (power !== 'unknown') record(setOnNode({ power_state: power }));
    // An adopted host needs no image. If it names one, record the layout, so that a rebuild knows what to keep.
    if (writesImage(node) && !expectsVolume(node) && validateInstance(node, settings).length === 0) {
      record(setInternal(layoutRecord(diskInstanceOf(node, settings))));
    }
    return done;
  },
};
