import { type InterfaceKind, interfaceKinds } from '../node.ts';
import { list, type Setting, seconds, text } from './kinds.ts';

type InterfaceSettings = { [K in InterfaceKind as `enabled_${K}_interfaces`]: Setting<readonly string[] | null> } & {
  [K in InterfaceKind as `default_${K}_interface`]: Setting<string | null>;
};

const interfaceSettings = Object.fromEntries(
  interfaceKinds.flatMap((kind): [string, Setting<unknown>][] => [
    [`enabled_${kind}_interfaces`, list(null, `The ${kind} interfaces that nodes may use. By default all.`)],
    [
      `default_${kind}_interface`,
      text(null, `The ${kind} interface of a node that names none. By default the first of its hardware type.`),
    ],
  ]),
) as InterfaceSettings;

export type DelayRange = readonly [shortest: number, longest: number];

function fakeDelay(what: string): Setting<DelayRange> {
  const help = `Seconds that a fake ${what} call takes; "2,5" is a random time in that range.`;
  const parse = (value: unknown): DelayRange => {
    const parts = typeof value === 'string' ? value.split(',') : [value];
    if (parts.length > 2) throw new Error('must be a number of seconds, or two with a comma between them');
    const times = parts.map((part) => seconds(0, help).parse(part));
    return [Math.min(...times), Math.max(...times)];
  };
  return { default: [0, 0], help, parse };
}

export const hardwareSettings = {
  enabled_hardware_types: list(null, 'The hardware types (drivers) that nodes may use. By default all.'),
  ...interfaceSettings,
  'fake.power_delay': fakeDelay('power'),
  'fake.boot_delay': fakeDelay('boot'),
  'fake.management_delay': fakeDelay('management'),
  'fake.vendor_delay': fakeDelay('vendor'),
};
