// Certifications, as a test runs and judges them.
import { createClient } from '../../src/client/index.ts';
import type { Certification, CertificationOptions } from '../../src/model/certification.ts';
import type { LabMachine } from './lab.ts';

/** Short waits, for BMCs that ignore writes. */
export const impatientSettings = {
  'redfish.job_poll_interval': 0.1,
  'redfish.settle_timeout': 1,
  'redfish.self_test_timeout': 2,
  'redfish.busy_timeout': 4,
  'redfish.firmware_update_nic_starting_wait': 0.3,
  'conductor.power_state_change_timeout': 3,
};

export async function reportOf(url: string, node: string): Promise<Certification> {
  for (;;) {
    const report = await createClient({ url }).certifications.get(node, 'last');
    if (report.status !== 'running') return report;
    await new Promise((resolve) => setTimeout(resolve, 300));
  }
}

export async function certify(url: string, node: string, options?: CertificationOptions): Promise<Certification> {
  await createClient({ url }).certifications.start(node, options);
  return reportOf(url, node);
}

export const resultsOf = ({ checks }: Pick<Certification, 'checks'>) =>
  Object.fromEntries(checks.map(({ name, result }) => [name, result]));

/** All that a certification must leave as it was. An override of the disk is the same as none. */
export function lastingState({ machine, bmc: { state }, hardware }: LabMachine) {
  const { BootSourceOverrideTarget: target, BootSourceOverrideEnabled: repeat, BootSourceOverrideMode } = state.boot;
  const { medium, secureBoot, assetTag, indicator, firmware, raid, bios } = state;
  return structuredClone({
    on: machine.isOn(),
    override: repeat === 'Disabled' || target === 'None' || target === 'Hdd' ? null : [target, repeat],
    mode: BootSourceOverrideMode,
    bios: { QuietBoot: true, ...bios.changed, ...bios.pending },
    volumes: raid?.volumes,
    disks: hardware.disks,
    medium,
    secureBoot,
    assetTag,
    indicator,
    firmware,
  });
}
