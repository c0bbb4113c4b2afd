// Finds misspelt values in ironic.conf. Leaving one out would put our default in its place, which may erase disks or
// change who can sign in. A value that Ironic accepts and Wrought does not support is not a typo.
import { distance } from 'fastest-levenshtein';
import { clip } from '../base/text.ts';
import { hardwareTypes, implementations } from '../drivers/table.ts';
import { classicDriverNames } from '../model/classic-drivers.ts';
import { didYouMean } from '../model/nearest.ts';
import { interfaceKinds } from '../model/node.ts';
import { type SettingName, settingTable } from '../model/settings/index.ts';
import { flagWords } from '../model/settings/kinds.ts';
import { vendorDrivers } from '../model/vendor-drivers.ts';
import { expand } from './ini.ts';

/** Settings for which Ironic takes these words and no other. */
const closed = new Map<string, readonly string[]>([
  ['auth_strategy', ['noauth', 'keystone', 'http_basic']],
  ...['debug', 'inspector.enabled', 'conductor.automatic_lessee'].map((name) => [name, flagWords] as const),
]);

const vendors = [...vendorDrivers.keys()];

/** The names that we know for a setting that Ironic's plug-ins may add others to. */
function namesFor(name: string): readonly string[] | undefined {
  if (name === 'enabled_drivers') return classicDriverNames;
  if (name === 'enabled_hardware_types') return [...Object.keys(hardwareTypes), ...vendors];
  const kind = interfaceKinds.find((each) =>
    [`enabled_${each}_interfaces`, `default_${each}_interface`].includes(name),
  );
  return kind && [...Object.keys(implementations[kind]), ...vendors, 'inspector', 'neutron', 'ansible', 'cinder'];
}

/** A typo is one wrong letter, or two in a long word. Another version, as in `v2password`, is not a typo. */
function isSlip(word: string, known: string): boolean {
  const sorted = (text: string): string => text.split('').sort().join('');
  const unnumbered = (text: string): string => text.replace(/v?\d+/g, '');
  const most = known.length > 6 || sorted(word) === sorted(known) ? 2 : 1;
  return unnumbered(word) !== unnumbered(known) && distance(word, known) <= most;
}

/** A sentence for each misspelt value. `ours` gives the name that a setting of Ironic's has here. */
export function misspeltValues(conf: ReadonlyMap<string, string>, ours: (name: string) => string): string[] {
  return [...conf].flatMap(([given, written]) => {
    const name = ours(given);
    const choices = Object.hasOwn(settingTable, name) ? settingTable[name as SettingName].choices : undefined;
    const known = closed.get(given) ?? choices ?? namesFor(name);
    if (!known) return [];
    const isClosed = closed.has(given) || known === flagWords;
    const text = (written.includes('$') ? expand(conf, given) : written).toLowerCase();
    const lower = known.map((each) => each.toLowerCase());
    return (isClosed ? [text] : text.split(','))
      .map((word) => word.trim())
      .filter((word) => word && !lower.includes(word))
      .filter((word) => isClosed || (word.length < 100 && lower.some((each) => isSlip(word, each))))
      .map((word) => `${given} cannot be "${clip(word, 40)}".${didYouMean(word, known)}`);
  });
}
