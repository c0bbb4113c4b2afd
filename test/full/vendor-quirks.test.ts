// Whole deploys through the service, behind each vendor quirk alone and behind seeded mixes of them.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { quirkNames as allQuirks, fatalQuirks, type QuirkName } from '../../src/lab/bmc/quirks/index.ts';
import * as lab from '../support/lab.ts';
import { serviceForTest } from '../support/service.ts';

// These take their time on purpose. test/hardware has them, with shorter waits.
const slow = ['slow-to-answer', 'drops-first-write'];
// A deploy never meets these. test/hardware/steps.test.ts does.
const ofOtherSteps = /update|^tasks-|push|^bios-|^raid-|apply-time|bmc-restarts/;
const quirkNames = allQuirks.filter((name) => ![...fatalQuirks, ...slow].includes(name) && !ofOtherSteps.test(name));

/** No client could satisfy two of one group, and no BMC has both. */
const exclusive: QuirkName[][] = [
  ['etag-required', 'etag-weak', 'etag-refused', 'etag-empty', 'etag-in-body', 'etag-on-actions'],
  ['basic-only', 'sessions-elsewhere'],
  // The first would overwrite the only true ETag that the second leaves.
  ['compresses', 'etag-in-body'],
  // Together they fail almost half of the reads, so some read would use up its tries.
  ['drops-connections', 'passing-500s'],
  ['media-by-patch', 'media-by-bare-patch', 'media-by-vmm-control', 'etag-on-actions'],
  ['media-by-bare-patch', 'needs-transfer-protocol'],
  ['media-by-bare-patch', 'needs-transfer-method'],
  ['media-by-bare-patch', 'needs-media-credentials'],
  ['always-continuous', 'no-continuous', 'refuses-unchanged-enabled', 'idrac9-cd', 'idrac10-cd'],
  ['ignores-partial-override', 'settings-object-for-mode', 'no-boot-mode', 'refuses-unchanged-enabled'],
  ['service-tag', 'usb-cd', 'resets-enabled'],
  ['usb-cd', 'no-setup'],
  ['settings-object', 'settings-object-for-mode', 'settings-object-read-only', 'settings-object-bare'],
  ['settings-object-for-mode', 'whole-boot-change', 'no-boot-mode', 'device-changes-mode'],
  ['no-boot-mode', 'device-changes-mode', 'changes-after-reboot'],
  ['whole-boot-change', 'refuses-unchanged-enabled'],
  ['resets-enabled', 'refuses-unchanged-enabled'],
  ['usb-cd', 'idrac9-cd', 'idrac10-cd'],
  ['resets-enabled', 'idrac9-cd', 'idrac10-cd'],
  ['usb-cd', 'refuses-unchanged-enabled'],
];

const compatible = (chosen: QuirkName[]) =>
  chosen.reduce<QuirkName[]>((kept, name) => {
    const clashes = exclusive.some((group) => group.includes(name) && group.some((other) => kept.includes(other)));
    return clashes ? kept : [...kept, name];
  }, []);

const seed = Number(process.env.QUIRK_SEED ?? 7);
const mixes = fc.sample(fc.shuffledSubarray(quirkNames, { minLength: 4, maxLength: 12 }).map(compatible), {
  seed,
  numRuns: 12,
});

test.each([
  ['each quirk alone', quirkNames.map((name) => [name])],
  [`mixes of quirks, seed ${seed}`, mixes],
])('machines are deployed, and boot their disks twice, behind %s', async (_what, sets) => {
  const api = lab.operate((await serviceForTest({ set: lab.labSettings })).url);
  const { machines } = await lab.labForTest({ machines: sets.length, bootMode: 'bios' });
  const image = await lab.imageForTest();

  async function live(machine: lab.LabMachine, quirks: QuirkName[]) {
    const { bmc } = machine;
    // The mode has to be changed, where it can be.
    if (!quirks.includes('no-boot-mode')) bmc.state.boot.BootSourceOverrideMode = 'UEFI';
    bmc.setQuirks(quirks);
    const uuid = await lab.makeAvailable(api, machine);
    await lab.deploy(api, uuid, image);
    await lab.expectRunning(machine, image);
    expect(bmc.state).toMatchObject({ medium: null, boot: { BootSourceOverrideMode: 'Legacy' } });

    // A lab machine boots its disk by default, so look at what it is told.
    let override = '';
    bmc.faults.intercept = (request, pass) => {
      const { BootSourceOverrideTarget, BootSourceOverrideEnabled } = bmc.state.boot;
      if (request.body?.ResetType === 'On') override = `${BootSourceOverrideTarget} ${BootSourceOverrideEnabled}`;
      return pass(request);
    };
    await api.call('PUT', `/v1/nodes/${uuid}/states/power`, { target: 'rebooting' });
    await expect.poll(() => lab.story(machine).filter((event) => event === 'disk')).toHaveLength(2);
    expect(override).toBe(quirks.includes('no-continuous') ? 'Hdd Once' : 'Hdd Continuous');
  }

  const failures = await Promise.all(
    machines.map((machine, index) =>
      live(machine, sets[index]!).then(
        () => [],
        (error: Error) => [`${sets[index]!.join(' + ')}: ${error.message}`],
      ),
    ),
  );
  expect(failures.flat()).toEqual([]);
});
