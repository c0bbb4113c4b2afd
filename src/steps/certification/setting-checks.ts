// The checks that change something lasting. Each puts its own change back.
import type { Json } from '../../base/json.ts';
import { valueIfKnown } from '../../base/reading.ts';
import type { BiosAttribute } from '../../interfaces/firmware.ts';
import type { Driver, IndicatorState } from '../../interfaces/hardware.ts';
import type { Controller, RaidChange } from '../../interfaces/raid.ts';
import type { BootMode } from '../../model/node.ts';
import { sameValue } from '../hardware/bios-values.ts';
import { sendOnce } from '../hardware/jobs.ts';
import { logicalDisks, planCreation } from '../hardware/raid-plan.ts';
import {
  answerOf,
  type Check,
  ensureOff,
  ensureOn,
  factsOf,
  makeShow,
  mayStillApply,
  offered,
  originalOf,
  rememberOriginal,
  requirePower,
  Skipped,
  type Trial,
} from './trial.ts';

type Light = { component: string; name: string; state: IndicatorState };

const locatorLight: Check = {
  name: 'locator light',
  async run(trial) {
    const { signal } = trial;
    const lights = offered(trial.tested.management.indicators);
    const { component, name, state } = await rememberOriginal<Light>(trial, async () => {
      const { component, name } = offered((await lights.list(signal))[0]);
      return { component, name, state: await lights.read(component, name, signal) };
    });
    await lights.set(component, name, state === 'on' || state === 'blinking' ? 'off' : 'on', signal);
  },
  async undo(trial) {
    const [light, lights] = [originalOf<Light>(trial), trial.driver.management.indicators];
    if (!light || !lights) return;
    const state = light.state === 'unknown' ? 'off' : light.state;
    if ((await lights.read(light.component, light.name, trial.signal)) !== light.state)
      await lights.set(light.component, light.name, state, trial.signal);
  },
};

const assetTag: Check = {
  name: 'asset tag',
  async run(trial) {
    const tags = offered(trial.tested.management.assetTag);
    await rememberOriginal(trial, async () => offered(await tags.read(trial.signal)));
    if (!(await tags.write('wrought', trial.signal))) throw new Error('The BMC did not take a new asset tag.');
  },
  async undo(trial) {
    const [tag, tags] = [originalOf<string>(trial), trial.driver.management.assetTag];
    if (tag === undefined || !tags || (await tags.read(trial.signal)) === tag) return;
    if (!(await tags.write(tag, trial.signal))) throw new Error(`The BMC did not take the old tag "${tag}".`);
  },
};

const afterRestart = (hasRestarted: boolean): string => (hasRestarted ? ', after a restart.' : '.');

interface FirmwareSwitch<T> {
  name: string;
  read: (trial: Trial) => Promise<T | null> | undefined;
  write: (driver: Driver, value: T, signal: AbortSignal) => Promise<void> | undefined;
  other: (value: T) => T;
  /** Why the other value is not safe to try. */
  objection: (trial: Trial) => Promise<string | false>;
}

/** Some BMCs show these only after a restart, and a pending change can't be cancelled. */
function firmwareSwitch<T extends Json>({ name, read, write, other, objection }: FirmwareSwitch<T>): Check {
  const bring = (trial: Trial, driver: Driver, what: string, value: T): Promise<boolean> =>
    makeShow(trial, {
      what,
      write: async () => write(driver, value, trial.signal),
      isShown: async () => (await read(trial)) === value,
    });
  return {
    name,
    async prepare(trial) {
      offered(await read(trial));
      requirePower(trial);
      const reason = await objection(trial);
      if (reason) throw new Skipped(reason);
      await ensureOff(trial);
    },
    async run(trial) {
      const value = other(await rememberOriginal(trial, async () => offered(await read(trial))));
      return `Set to ${JSON.stringify(value)}${afterRestart(await bring(trial, trial.tested, `change the ${name}`, value))}`;
    },
    async undo(trial) {
      const value = originalOf<T>(trial);
      if (value === undefined) return;
      if (mayStillApply(trial, `change the ${name}`))
        throw new Error(`It was ${JSON.stringify(value)}, and may change at the machine's next start.`);
      await ensureOff(trial);
      await bring(trial, trial.driver, `set the ${name} back to ${JSON.stringify(value)}`, value);
    },
  };
}

const readMode = ({ driver, signal }: Trial): Promise<BootMode | null> | undefined =>
  driver.management.setBootMode && driver.management.readBootMode?.(signal);
const readSecureBoot = ({ driver, signal }: Trial): Promise<boolean | null> | undefined =>
  driver.management.setSecureBoot && driver.management.readSecureBoot?.(signal);

const bootMode = firmwareSwitch<BootMode>({
  name: 'boot mode',
  read: readMode,
  write: ({ management }, mode, signal) => management.setBootMode?.(mode, signal),
  other: (mode) => (mode === 'uefi' ? 'bios' : 'uefi'),
  objection: async (trial) => (await readSecureBoot(trial)) === true && 'Secure Boot is on, which needs UEFI.',
});

const secureBoot = firmwareSwitch<boolean>({
  name: 'secure boot',
  read: readSecureBoot,
  write: ({ management }, enabled, signal) => management.setSecureBoot?.(enabled, signal),
  other: (enabled) => !enabled,
  objection: async (trial) => (await readMode(trial)) === 'bios' && 'It needs the boot mode uefi.',
});

/** Settings that change only the keyboard or the screen during a start. */
const harmless = /num_?lock|quiet_?boot|(screen|boot)_?logo|CustomPostMessage/i;

type BiosChoice = { name: string; from: Json; to: Json };

export function harmlessChange(attributes: readonly BiosAttribute[]): BiosChoice | undefined {
  return attributes
    .filter(({ name, registry }) => harmless.test(name) && !registry.read_only && !registry.immutable)
    .flatMap(({ name, value: from, registry }): BiosChoice[] => {
      const choices = Array.isArray(registry.allowable_values) ? registry.allowable_values : [];
      const listed = choices.includes(from) ? choices.find((each) => each !== from) : undefined;
      const to = typeof from === 'boolean' ? !from : registry.attribute_type === 'String' ? 'wrought' : listed;
      return to === undefined || to === from || from === null ? [] : [{ name, from, to }];
    })[0];
}

function setBios(trial: Trial, driver: Driver, name: string, value: Json): Promise<boolean> {
  const [bios, { signal }] = [offered(driver.bios), trial];
  return makeShow(trial, {
    what: `set ${name} to ${JSON.stringify(value)}`,
    part: 'bios',
    write: () => bios.stage({ [name]: value }, [], signal),
    isShown: () => biosHolds(trial, name, value),
  });
}

async function biosHolds({ driver, signal }: Trial, name: string, value: Json): Promise<boolean> {
  const bios = offered(driver.bios);
  const [now, next] = [(await bios.readValues(signal)).get(name), (await bios.readPending(signal)).get(name)];
  return sameValue(now, value) && sameValue(next ?? value, value);
}

const biosChange: Check = {
  name: 'BIOS change',
  async prepare(trial) {
    const bios = offered(trial.driver.bios);
    requirePower(trial);
    await rememberOriginal<BiosChoice>(trial, async () => {
      if ((await bios.read(trial.signal)).kind === 'unknown') await ensureOn(trial);
      const choice = harmlessChange(await answerOf(trial, () => bios.read(trial.signal)));
      if (!choice) throw new Skipped('The BIOS has no setting that is known to be harmless, such as NumLock.');
      await ensureOff(trial);
      return choice;
    });
  },
  async run(trial) {
    const { name, to } = offered(originalOf<BiosChoice>(trial));
    return `Set ${name} to ${JSON.stringify(to)}${afterRestart(await setBios(trial, trial.tested, name, to))}`;
  },
  async undo(trial) {
    const choice = originalOf<BiosChoice>(trial);
    if (!choice || (await biosHolds(trial, choice.name, choice.from))) return;
    await ensureOff(trial);
    await setBios(trial, trial.driver, choice.name, choice.from);
  },
};

type NewVolume = { change: RaidChange & { kind: 'create' }; earlier: string[] };

/** A drive that is plain or foreign may hold a system, and so may any drive beside a volume that names none. */
export function spareVolume(controllers: Controller[]): NewVolume | undefined {
  const usable = controllers
    .filter(({ isHba, volumes }) => !isHba && volumes.every(({ drives }) => drives.length > 0))
    .map((each) => ({ ...each, drives: each.drives.filter(({ state }) => state === 'ready') }));
  for (const raid_level of ['0', '1']) {
    const disks = logicalDisks({ logical_disks: [{ raid_level, size_gb: 'MAX', volume_name: 'certify' }] }, 'RAID');
    try {
      const [change] = planCreation(disks, usable);
      const volumes = controllers.find(({ id }) => id === change?.controller)?.volumes ?? [];
      if (change?.kind === 'create') return { change, earlier: volumes.map(({ id }) => id) };
    } catch {
      // No free drives fit this level.
    }
  }
  return undefined;
}

async function controllersOf(trial: Trial): Promise<Controller[]> {
  const read = () => offered(trial.driver.raid).read(trial.signal);
  return valueIfKnown(await read()) ?? ensureOn(trial).then(() => answerOf(trial, read));
}

const madeIn = (controllers: Controller[], { change, earlier }: NewVolume): string | undefined =>
  controllers
    .find(({ id }) => id === change.controller)
    ?.volumes.find(({ id, drives }) => !earlier.includes(id) && drives.every((each) => change.drives.includes(each)))
    ?.id;

function changeRaid(trial: Trial, driver: Driver, volume: NewVolume, change: RaidChange): Promise<boolean> {
  const [raid, what] = [offered(driver.raid), `${change.kind} the volume "certify" on ${change.controller}`];
  return makeShow(trial, {
    what,
    part: 'raid',
    write: () => sendOnce(trial, what, () => raid.apply(change, trial.signal)),
    async isShown() {
      const controllers = valueIfKnown(await raid.read(trial.signal));
      const isListed = controllers?.some(({ id }) => id === change.controller);
      return Boolean(
        controllers && isListed && (madeIn(controllers, volume) !== undefined) === (change.kind === 'create'),
      );
    },
  });
}

const raidChange: Check = {
  name: 'RAID change',
  async prepare(trial) {
    offered(trial.driver.raid);
    if (!factsOf(trial).raid) throw new Skipped('It destroys what the free drives hold. Add --raid to try it.');
    requirePower(trial);
    await rememberOriginal<NewVolume>(trial, async () => {
      await ensureOff(trial);
      const volume = spareVolume(await controllersOf(trial));
      if (!volume) throw new Skipped('No RAID controller has free drives.');
      return volume;
    });
  },
  async run(trial) {
    const volume = offered(originalOf<NewVolume>(trial));
    const hasRestarted = await changeRaid(trial, trial.tested, volume, volume.change);
    return `Made RAID ${volume.change.level} of ${volume.change.drives.join(', ')}${afterRestart(hasRestarted)}`;
  },
  async undo(trial) {
    const volume = originalOf<NewVolume>(trial);
    const made = volume && madeIn(await controllersOf(trial), volume);
    if (!volume || !made) return;
    await changeRaid(trial, trial.driver, volume, {
      kind: 'delete',
      controller: volume.change.controller,
      volume: made,
    });
  },
};

export const quickSettingChecks: readonly Check[] = [locatorLight, assetTag];
export const restartingChecks: readonly Check[] = [bootMode, secureBoot, biosChange, raidChange];
