// The network interface `switch`. It makes a switch agree with a node's wiring; steps decide when.
import { accessSync, constants } from 'node:fs';
import { isAbsolute } from 'node:path';
import { withDeadline } from '../../base/clock.ts';
import { TransientError } from '../../base/retry.ts';
import type { NetworkInterface } from '../../interfaces/hardware.ts';
import { invalid } from '../../model/errors.ts';
import type { Settings } from '../../model/settings/index.ts';
import { agentNetworks, networkFor } from '../../model/wiring.ts';
import { problemsOf } from '../kit/driver-info.ts';
import type { Bindable } from '../kit/implementation.ts';
import { bridgeMoves, bridgeOf, isInterfaceName, moveOnBridges } from './bridges.ts';
import { callCommand, callHttp } from './hooks.ts';

const noDriver = 'The network interface switch needs the setting switch.driver: linux-bridge, command or http.';

const switches = {
  'linux-bridge': moveOnBridges,
  command: callCommand,
  http: callHttp,
  none: (): Promise<never> => Promise.reject(invalid(noDriver)),
};

function isUsable(path: string | null, mode: number): boolean {
  try {
    accessSync(path ?? '', mode);
    return isAbsolute(path ?? '');
  } catch {
    return false;
  }
}

/** Runs at start-up, so that a mistake shows before the first deploy. */
export function checkSwitchSettings(settings: Settings): void {
  const need = (driver: keyof typeof switches, holds: () => boolean, what: string): void => {
    if (settings['switch.driver'] === driver && !holds()) throw invalid(`With switch.driver=${driver}, ${what}.`);
  };
  const { 'switch.url': url, 'switch.ca_file': caFile, 'switch.token': token } = settings;
  need(
    'linux-bridge',
    () => settings['switch.bridge_ports'].length > 0,
    'switch.bridge_ports must name the interfaces that may be moved',
  );
  need(
    'linux-bridge',
    () => settings['switch.bridge_name'].includes('{vlan}') && isInterfaceName(bridgeOf(settings, 4094)),
    'switch.bridge_name must hold {vlan}, and give a name of at most 15 letters, digits, dots and dashes',
  );
  need(
    'command',
    () => isUsable(settings['switch.command'], constants.X_OK),
    'switch.command must be the absolute path of a program, without arguments',
  );
  need(
    'http',
    () => /^https?:\/\/[^@/]+(\/|$)/.test(url ?? '') && URL.canParse(url ?? ''),
    'switch.url must be an http or https address without a password',
  );
  need('http', () => /^[!-~]*$/.test(token ?? ''), 'switch.token must be ASCII without spaces');
  need(
    'http',
    () => !caFile || isUsable(caFile, constants.R_OK),
    'switch.ca_file must be the absolute path of a readable file',
  );
}

export const switchNetwork: Bindable<NetworkInterface> = {
  problems: (node, settings) => [
    ...(settings['switch.driver'] === 'none' ? [noDriver] : []),
    ...(node.disable_power_off
      ? [
          "With disable_power_off, a tenant's system would run on the provisioning network. Unset it, or use the network interface flat.",
        ]
      : []),
    ...problemsOf(() => [...agentNetworks, 'idle' as const].map((purpose) => networkFor(node, settings, purpose))),
  ],
  bind: ({ settings, beforeWrite, switchTurns }) => ({
    check(wiring) {
      if (settings['switch.driver'] === 'linux-bridge') bridgeMoves(wiring, settings);
    },
    connect: (wiring, signal) =>
      switchTurns.run(async () => {
        await beforeWrite();
        const seconds = settings['switch.timeout'];
        const late = (): Error =>
          new TransientError(`The switch was not changed within ${seconds} s (switch.timeout).`);
        await withDeadline(seconds * 1000, signal, late, (inTime) =>
          switches[settings['switch.driver']](wiring, settings, inTime),
        );
      }, signal),
  }),
};
