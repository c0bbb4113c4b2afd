// The boot override: its target, whether it is persistent, and the boot mode.
import { type JsonObject, omit } from '../../base/json.ts';
import { membersOf, unlessMissing } from './collection.ts';
import { RedfishError } from './errors.ts';
import { settingsPathOf } from './property.ts';
import { cdTargets } from './quirks.ts';
import { linkAt, objectAt, type Resource, textAt, textsAt } from './resource.ts';
import { type Machine, reread } from './system.ts';
import type { RedfishAnswer } from './transport.ts';
import { propertyWaits, type RedfishWay, type RedfishWrite, write } from './write.ts';

export type Mode = 'UEFI' | 'Legacy';

const targetKey = 'BootSourceOverrideTarget';
const enabledKey = 'BootSourceOverrideEnabled';
const modeKey = 'BootSourceOverrideMode';
const uriKey = 'HttpBootUri';

export interface Override {
  machine: Machine;
  /** The system's settings object, where some BMCs take changes. */
  pending: Resource | undefined;
  /** These three are the values that the next boot will use. */
  target: string | undefined;
  enabled: string | undefined;
  mode: string | undefined;
}

const bootOf = (resource: Resource | undefined): JsonObject => objectAt(resource?.body, 'Boot');

/** Some BMCs turn a target into `UefiBootNext` and the boot option that it stands for. This turns it back. */
async function targetIn({ client, quirks }: Machine, boot: JsonObject): Promise<string | undefined> {
  const target = textAt(boot, targetKey);
  if (target !== 'UefiBootNext') return target;
  const next = textAt(boot, 'BootNext');
  const options = next === undefined ? [] : await membersOf(client, linkAt(boot, 'BootOptions'));
  const option = options.find(({ body }) => textAt(body, 'BootOptionReference') === next)?.body;
  const name = textAt(option, 'DisplayName') ?? '';
  const named = /\bPXE/i.test(name) ? 'Pxe' : /\bHTTP/i.test(name) ? 'UefiHttp' : undefined;
  return textAt(option, 'Alias') ?? named ?? (!option && quirks.showsPxeAsBootNext ? 'Pxe' : target);
}

export async function readOverride(machine: Machine): Promise<Override> {
  const path = settingsPathOf(machine.system);
  const pending = path === undefined ? undefined : await unlessMissing(machine.client.get(path));
  const [live, staged] = [bootOf(machine.system), bootOf(pending)];
  // Use the settings object only if it shows an override, since some refuse overrides altogether.
  const effective = ['Once', 'Continuous'].includes(textAt(staged, enabledKey) ?? '') ? { ...live, ...staged } : live;
  const mode = textAt(staged, modeKey) ?? textAt(live, modeKey);
  return { machine, pending, target: await targetIn(machine, effective), enabled: textAt(effective, enabledKey), mode };
}

/** The mode that the machine is in now. */
export function currentMode({ system }: Machine): string | undefined {
  return textAt(bootOf(system), modeKey);
}

/** Empty when the BMC does not say. */
function allowed({ machine, pending }: Override, key: string): string[] {
  const lists = [machine.system, pending].map((each) => textsAt(bootOf(each), `${key}@Redfish.AllowableValues`));
  return lists.find((list) => list.length > 0) ?? [];
}

function permits(override: Override, key: string, value: string): boolean {
  const values = allowed(override, key);
  return values.length === 0 || values.includes(value);
}

export const offersLasting = (override: Override): boolean => permits(override, enabledKey, 'Continuous');

function has({ machine, pending }: Override, key: string): boolean {
  return key in bootOf(machine.system) || key in bootOf(pending);
}

/** This BMC's name for a standard target; undefined when it cannot boot from there. */
export function targetFor(override: Override, standard: string): string | undefined {
  if (!has(override, targetKey) && allowed(override, targetKey).length === 0) return undefined;
  // Where both are listed, `Cd` is the machine's own drive.
  const usualCd = allowed(override, targetKey).includes('UsbCd') ? 'UsbCd' : 'Cd';
  const names = standard === 'Cd' ? [override.machine.quirks.cdTarget ?? usualCd, ...cdTargets] : [standard];
  return names.find((name) => permits(override, targetKey, name));
}

export function standardTarget(target: string): string {
  return cdTargets.some((name) => name === target) ? 'Cd' : target;
}

type Place = 'where they show' | 'in the system' | 'in the settings object';

/** By default each property goes to the settings object if it appears there, and otherwise to the system. */
async function patch(override: Override, change: JsonObject, place: Place): Promise<RedfishAnswer | undefined> {
  const { machine, pending } = override;
  const isStaged = (key: string): boolean =>
    place === 'where they show' ? key in bootOf(pending) : place === 'in the settings object';
  let answer: RedfishAnswer | undefined;
  for (const resource of [pending, machine.system]) {
    const part = Object.entries(change).filter(([key]) => isStaged(key) === (resource === pending));
    if (resource && part.length > 0) answer = await machine.client.patch(resource, { Boot: Object.fromEntries(part) });
  }
  return answer;
}

interface BootWrite extends Pick<RedfishWrite, 'what' | 'mayShowLater'> {
  /** The properties to set, and then others that would also do. */
  choices: JsonObject[];
  /** The machine's intended boot mode, for BMCs that accept no change without one. */
  mode: Mode | undefined;
  /** What is wrong with the override, if anything. `sent` is the last change that the BMC was sent. */
  mismatch: (now: Override, sent: JsonObject) => string | undefined;
}

/** Tries each choice in each place and form. Returns the override as it is afterwards. */
async function change(before: Override, { choices, mode: asked, mismatch, ...rest }: BootWrite): Promise<Override> {
  const { machine, pending } = before;
  const { quirks } = machine;
  const mode = asked ?? before.mode ?? allowed(before, modeKey)[0] ?? 'UEFI';
  let now = before;
  let sent: JsonObject = {};
  const look = async (): Promise<Override> => (now = await readOverride(await reread(machine)));
  const send = (properties: JsonObject, place: Place): Promise<RedfishAnswer | undefined> => {
    sent = properties;
    return patch(now, properties, place);
  };

  function formsOf(wanted: JsonObject, place: Place): RedfishWay[] {
    const enabled = { [enabledKey]: wanted[enabledKey] ?? before.enabled ?? 'Disabled' };
    const always = quirks.alwaysSendEnabled ? enabled : {};
    const whole: JsonObject = {
      [targetKey]: before.target ?? 'None',
      ...(has(before, modeKey) && { [modeKey]: mode }),
      ...enabled,
      ...wanted,
    };
    // Some BMCs refuse to be sent the `Enabled` that they already have.
    const changed = (): JsonObject => {
      const copies = [now.machine.system, now.pending].map((each) => bootOf(each)[enabledKey] ?? now.enabled);
      const isSet = targetKey in wanted && copies.every((each) => each === wanted[enabledKey]);
      return { ...(isSet ? omit(wanted, [enabledKey]) : wanted), ...always };
    };
    // For BMCs that change one property when another is set.
    async function oneByOne(): Promise<RedfishAnswer | undefined> {
      let answer: RedfishAnswer | undefined;
      for (const [key, value] of Object.entries(whole)) {
        const { target, enabled, mode } = await look();
        const shown: JsonObject = { [targetKey]: target ?? 'None', [enabledKey]: enabled, [modeKey]: mode };
        if (shown[key] !== value) answer = await send({ [key]: value, ...always }, place);
      }
      return answer;
    }
    const suffix = `${pending ? ` ${place}` : ''}${wanted === choices[0] ? '' : `: ${JSON.stringify(Object.values(wanted))}`}`;
    const least = { name: `PATCH of the changed properties${suffix}`, send: () => send(changed(), place) };
    const all = { name: `PATCH of all properties${suffix}`, send: () => send(whole, place) };
    const apart: RedfishWay = {
      name: `PATCH of one property at a time${suffix}`,
      send: oneByOne,
      fits: () => Object.keys(wanted).length > 1,
    };
    const forms = quirks.wholeBootChange ? [all, least, apart] : [least, all, apart];
    return forms.map((form) => ({ ...form, isSecondBest: wanted !== choices[0] }));
  }

  const placesFor = (wanted: JsonObject): Place[] => {
    const shown = Object.keys(wanted).filter((key) => key in bootOf(pending)).length;
    const others: Place[] = [
      ...(shown > 0 ? (['in the system'] as const) : []),
      ...(pending && shown < Object.keys(wanted).length ? (['in the settings object'] as const) : []),
    ];
    return ['where they show', ...others];
  };
  const ways = choices.flatMap((wanted) => placesFor(wanted).flatMap((place) => formsOf(wanted, place)));
  await write(machine, { ...rest, ways, check: async () => mismatch(await look(), sent), ...propertyWaits(machine) });
  return now;
}

const describe = ({ target, enabled, mode }: Override): string =>
  `its boot override reads ${[target ?? 'nothing', enabled, mode].filter(Boolean).join(', ')}`;

/**
 * Returns whether the override is persistent: a BMC may take only `Once`, or only `Continuous`. `mode` is the machine's
 * intended boot mode.
 */
export async function setTarget(
  before: Override,
  target: string,
  lasting: boolean,
  mode: Mode | undefined,
): Promise<boolean> {
  const repeats = (lasting ? ['Continuous', 'Once'] : ['Once', 'Continuous']).filter((each) =>
    permits(before, enabledKey, each),
  );
  const [best = 'Once'] = repeats;
  const after = await change(before, {
    what: `set the boot device to ${target}`,
    choices: [best, ...repeats.slice(1)].map((enabled) => ({ [targetKey]: target, [enabledKey]: enabled })),
    mode,
    mismatch(now, sent) {
      // Such a BMC can't report its boot source.
      if (!has(now, targetKey)) return undefined;
      const isOn = now.enabled !== 'Disabled' && (now.enabled === best || enabledKey in sent || !now.enabled);
      const keepsMode = [before.mode, mode].includes(now.mode) || (mode ?? before.mode) === undefined;
      return now.target === target && isOn && keepsMode ? undefined : describe(now);
    },
  });
  return after.enabled === undefined ? best === 'Continuous' : after.enabled === 'Continuous';
}

/** Some BMCs have no "no override". The disk is then the nearest thing. */
export async function clearTarget(before: Override, mode: Mode | undefined): Promise<void> {
  const off = { [enabledKey]: 'Disabled' };
  await change(before, {
    what: 'clear the boot override',
    choices: [off, { [targetKey]: 'None', ...off }, { [targetKey]: 'Hdd' }],
    mode,
    mismatch: (now) => (now.enabled === 'Disabled' || now.target !== before.target ? undefined : describe(now)),
  });
}

/** A machine whose BMC has no boot mode is left as it is. Some BMCs show the new mode only after the next boot. */
export async function setMode(before: Override, mode: Mode): Promise<void> {
  if (!has(before, modeKey)) return;
  if (!permits(before, modeKey, mode)) {
    const { origin } = before.machine.client;
    throw new RedfishError(
      'unsupported',
      `The BMC at ${origin} has no boot mode ${mode}, only ${allowed(before, modeKey).join(', ')}.`,
    );
  }
  if (before.mode === mode && currentMode(before.machine) === mode) return;
  const after = await change(before, {
    what: `set the boot mode to ${mode}`,
    choices: [{ [modeKey]: mode }],
    mode,
    mayShowLater: true,
    mismatch: (now) => (now.mode === mode ? undefined : describe(now)),
  });
  const { target = 'None', enabled } = before;
  if (target !== 'None' && enabled !== 'Disabled' && (after.target !== target || after.enabled !== enabled))
    await setTarget(after, target, enabled === 'Continuous', mode);
}

/** The address that the target `UefiHttp` boots; with null, firmware asks DHCP for one. */
export async function setHttpBootUri(before: Override, uri: string | null): Promise<void> {
  const copies = ({ machine, pending }: Override) =>
    [pending, machine.system].map((each) => textAt(bootOf(each), uriKey));
  if (uri === null && !copies(before).some(Boolean)) return;
  await change(before, {
    what: `${uri === null ? 'clear' : 'set'} the address for HTTP boot`,
    choices: uri === null ? [{ [uriKey]: null }, { [uriKey]: '' }] : [{ [uriKey]: uri }],
    mode: 'UEFI',
    mismatch(now) {
      const [staged, live] = copies(now);
      const isShown =
        uri === null ? (uriKey in bootOf(now.pending) ? staged : live) === undefined : [staged, live].includes(uri);
      return isShown ? undefined : `${uriKey} keeps another value`;
    },
  });
}
