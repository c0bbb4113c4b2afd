import { valueIfKnown } from '../base/reading.ts';
import { TransientError } from '../base/retry.ts';
import { messageOf } from '../base/text.ts';
import { done, type StepContext, type StepDefinition } from '../interfaces/step.ts';
import { withMachineDoubt } from '../model/disks/record.ts';
import { mismatchQuestion, realSerial } from '../model/machine-identity.ts';
import { noteMissingAssetTag } from './core/boot-proof.ts';
import { setOnNode, warning } from './core/changes.ts';
import { biosEffect } from './hardware/bios.ts';
import { firmwareEffect } from './hardware/firmware.ts';

/** Compares the MACs and serial numbers that a sheet gave with the BMC's, unless that was done at enrollment. */
async function compareWithSheet({ node, driver: { management }, records, signal, record }: StepContext): Promise<void> {
  const { macs_unchecked, serials_unchecked: serials = [] } = node.disk_record ?? {};
  const macs = macs_unchecked ? (await records.ports()).map(({ address }) => address) : [];
  const ofBmc = {
    macs: (macs.length > 0 && valueIfKnown(await management.readMacs?.(signal))) || [],
    serials: (serials.length > 0 && (await management.readSerials?.(signal))) || [],
  };
  const question = mismatchQuestion({ macs, serials }, ofBmc);
  if (serials.length > 0 && management.readSerials && !ofBmc.serials.some(realSerial))
    record(warning("Its BMC tells no serial number, so the file's was not checked."));
  if (question !== undefined) record({ kind: 'node', change: (current) => withMachineDoubt(current, question) });
  if (question) record(warning(`${question} It is not erased until somebody answers.`));
}

export const verify: StepDefinition = {
  id: 'core.verify',
  summary: 'Signs in to the BMC, and reads the state of the machine.',
  afterCrash: 'rerun',
  // A wrong address should be reported while the person who typed it is still looking.
  patience: 0,
  async run(context) {
    const { signal, log } = context;
    const { power, management, bios, firmware } = context.driver;
    const state = await power.read(signal);
    const optional = <T>(reading: Promise<T | null> | undefined): Promise<T | null> =>
      Promise.resolve(reading ?? null).catch((error: unknown) => {
        signal.throwIfAborted();
        log[error instanceof TransientError ? 'warn' : 'debug']({}, messageOf(error));
        return null;
      });
    const [identity, boot_mode, secure_boot, attributes, components] = await Promise.all([
      management.identify?.(signal),
      optional(management.readBootMode?.(signal)),
      optional(management.readSecureBoot?.(signal)),
      optional(bios?.read(signal)),
      optional(firmware?.read(signal)),
      optional(noteMissingAssetTag(context)),
      optional(compareWithSheet(context)),
    ]);
    if (attributes?.kind === 'known') context.record(biosEffect(attributes.value));
    if (components) context.record(firmwareEffect(components));
    context.record(setOnNode({ power_state: state === 'unknown' ? null : state, boot_mode, secure_boot }));
    const vendor = identity?.vendor;
    if (vendor)
      context.record({ kind: 'node', change: ({ properties }) => ({ properties: { vendor, ...properties } }) });
    return done;
  },
};
