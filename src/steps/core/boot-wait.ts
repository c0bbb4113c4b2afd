// Waits for a booting agent's first heartbeat, and says where the boot is.
import { steadyNow } from '../../base/clock.ts';
import { type Effect, type StepContext, type Wait, waitFor } from '../../interfaces/step.ts';
import type { UsualBoot } from '../../model/boot-time.ts';
import { ownRamdiskOf } from '../../model/instance/own-ramdisk.ts';
import { bootsFromNetwork } from '../../model/network-boot.ts';
import type { AgentBoot, Operation } from '../../model/operation.ts';
import { defineMemo } from '../kit/memo.ts';
import { retryOf } from './boot-patience.ts';
import { describeTrail, noteTrail, type Stage, stagesOf, trailOf } from './boot-trail.ts';
import { warning } from './changes.ts';
import { spareLateBoot } from './late-boot.ts';
import { loaderSeenAt, roughly, type SelfTest, usualBootOf, watchSelfTest } from './self-test.ts';
import { callbackTimeout } from './timeouts.ts';

/** A boot that stalled and was started again. `poweredOnAt` is when its timeout began. */
const memo = defineMemo<{ stalled: { poweredOnAt: number; reached: number; finding: string } | null }>();

/** A step that boots several times gets one retry for each boot. */
export const forgetStall = (): Effect => memo.set('stalled', null);

export const stalledAtPowerOn = (operation: Operation): boolean => memo.read(operation).stalled?.reached === 0;

const lookEveryMs = 30_000;

export const firstLookMs = ({ settings, step }: StepContext): number =>
  Math.min(
    callbackTimeout(settings, step.phase).seconds * 1000,
    (settings['agent.boot_stall_timeout'] || Infinity) * 1000,
    lookEveryMs,
  );

const unprovenHint =
  " A machine asked for the token with another nonce than this boot's. If the firmware does not show the BMC's AssetTag in SMBIOS, set driver_info.boot_proof to once.";

/** A known problem with the ramdisk, as a sentence with a leading space; empty if there is none. */
async function ramdiskHint(context: StepContext): Promise<string> {
  const { node, settings } = context;
  if (ownRamdiskOf(node, settings)) return '';
  if (node.properties.cpu_arch === 'aarch64')
    return bootsFromNetwork(node)
      ? ''
      : " Wrought's CD is for x86-64: name a ramdisk for aarch64 in conductor.deploy_kernel_by_arch.";
  if (await context.ramdiskIsBuilt()) return '';
  return ' No ramdisk is built, so only a simulated machine can boot: run `wrought ramdisk build`.';
}

function whereItIs({ isRunning, stage }: SelfTest, { id, doing }: Stage): string {
  if (isRunning) return `The machine is in its self-test (${stage}).`;
  return stage && id === 'power_on' ? `The machine has finished its self-test (${stage}).` : doing;
}

function howLong(elapsedMs: number, usual: UsualBoot | null): string {
  if (elapsedMs < 60_000) return '';
  const expected = usual
    ? `its agent usually calls after ${roughly(usual.seconds * 1000)}`
    : 'a self-test can take 15 min or more';
  return ` It has been on for ${Math.floor(elapsedMs / 60_000)} min; ${expected}.`;
}

/** Undefined if the boot is to be tried again. Throws when the phase's timeout has run out. */
export async function awaitHeartbeat(
  context: StepContext,
  boot: AgentBoot,
  changesEndedAt: number | undefined,
): Promise<Wait | undefined> {
  const { node, settings, step, operation } = context;
  const poweredOnAt = boot.powered_on_at ?? steadyNow();
  const selfTest = await watchSelfTest(context, boot.uuid);
  const usual = await usualBootOf(context, steadyNow() - poweredOnAt);
  // The BMC may have been slow to answer, and the machine may have called meanwhile.
  const current = { ...((await context.records.boot()) ?? boot), powered_on_at: poweredOnAt };
  if (current.heartbeat_at !== null) return waitFor('The agent has called.', 0);

  const now = steadyNow();
  const { seconds, setting } = callbackTimeout(settings, step.phase);
  const { stalled } = memo.read(operation);
  const timedFrom = stalled?.poweredOnAt ?? Math.max(poweredOnAt, changesEndedAt ?? 0);
  const deadline = timedFrom + seconds * 1000;
  const stages = stagesOf(node, current, settings);
  const progressAt = Math.max(...stages.map(({ at }) => at ?? 0));
  const loaderAt = loaderSeenAt(current);
  const appliesChanges = changesEndedAt !== undefined;
  const cutOffAt = current.cut_off_at;
  const retry = retryOf(
    { poweredOnAt, progressAt, loaderAt, selfTest, cutOffAt, usual, appliesChanges, deadline },
    settings,
  );
  const reached = stages.findLastIndex(({ at }) => at);
  const stage = stages[reached] as Stage;
  const status = `${whereItIs(selfTest, stage)}${howLong(now - poweredOnAt, usual)}`;

  if (retry?.cause === 'cut off') {
    const note = `${status} The service restarted during this boot; waiting to see if it goes on.`;
    if (retry.at > now) return waitFor(note, Math.min(retry.at - now, lookEveryMs));
    await context.save(
      forgetStall(),
      warning('The service restarted while the machine was booting, and its agent never called. Booting it again.'),
    );
    return undefined;
  }
  const hint = current.lookup_at ? '' : current.trail.unproven ? unprovenHint : await ramdiskHint(context);
  const finding = selfTest.isRunning
    ? `The machine is still in its self-test (${selfTest.stage}), and stays on. Look at its console, or raise that setting.`
    : `The last thing seen was ${stage.name}; ${stage.stall}${hint} ${describeTrail(stages)}`;
  if (now >= deadline) {
    const furthest = stalled && stalled.reached > reached && !selfTest.isRunning ? stalled.finding : finding;
    const silentMs = Math.max(seconds * 1000, poweredOnAt + 2000 * (usual?.seconds ?? 0) - now);
    if (selfTest.isRunning || (selfTest.overAt ?? loaderAt) === null)
      context.record(spareLateBoot(settings, selfTest, silentMs));
    await context.save(noteTrail(trailOf(node, current, settings)));
    const boots = stalled ? ', in two boots' : '';
    throw new Error(`Timeout: the agent did not call back within ${seconds} s (${setting})${boots}. ${furthest}`);
  }
  const retryAt = retry && !stalled ? retry.at : Infinity;
  if (retryAt <= now) {
    const silence = roughly(now - Math.max(progressAt, selfTest.overAt ?? 0));
    await context.save(
      memo.set('stalled', { poweredOnAt: timedFrom, reached, finding }),
      warning(`The boot has made no progress for ${silence}, and is tried once more. ${finding}`),
    );
    return undefined;
  }
  const pauseMs = Math.min(deadline - now, retryAt - now, lookEveryMs);
  return waitFor(`${status} Waiting for the agent's first heartbeat.${hint}`, pauseMs);
}
