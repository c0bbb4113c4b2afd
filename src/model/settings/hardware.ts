import { type InterfaceKind, interfaceKinds } from '../node.ts';
import { choice, integer, list, type Setting, seconds, text } from './kinds.ts';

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
  'bmc.max_requests': integer(
    4,
    'How many requests this conductor sends to one BMC at once. Others wait their turn.',
    1,
    64,
  ),
  'redfish.auth_type': choice(['auto', 'session', 'basic'], 'auto', 'How to sign in, where driver_info does not say.'),
  'redfish.verify_ca': text(
    null,
    "A PEM file or folder with the authority of BMCs' certificates, where driver_info names none.",
  ),
  'redfish.connect_timeout': integer(
    5,
    'Seconds to wait for a connection to a BMC, and again for its TLS handshake.',
    1,
    3600,
  ),
  'redfish.read_timeout': integer(60, 'Seconds to wait for the whole of an answer.', 1, 3600),
  'redfish.connection_attempts': integer(
    5,
    'Tries for a request that meets a dropped connection or a server error.',
    1,
    100,
  ),
  'redfish.busy_timeout': seconds(60, 'How long a call waits for a BMC that is busy, or slow to take a medium.'),
  'fake.power_delay': fakeDelay('power'),
  'fake.boot_delay': fakeDelay('boot'),
  'fake.management_delay': fakeDelay('management'),
  'fake.vendor_delay': fakeDelay('vendor'),
};
