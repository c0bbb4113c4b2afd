// The network interface `switch`. It makes a switch agree with a node's wiring; steps decide when.

import { isDeepStrictEqual } from 'node:util';
import { withDeadline } from '../../base/clock.ts';
import { createLimiter } from '../../base/limiter.ts';
import { TransientError } from '../../base/retry.ts';
import type { NetworkInterface } from '../../interfaces/network.ts';
import { invalid } from '../../model/errors.ts';
import { agentNetworks } from '../../model/network-purpose.ts';
import type { Settings } from '../../model/settings/index.ts';
import type { Switchport } from '../../model/switchport.ts';
import { networkFor, wiringFor } from '../../model/wiring.ts';
import { openHook } from '../../protocols/hook.ts';
import { problemsOf } from '../kit/driver-info.ts';
import type { Bindable, Switch } from '../kit/implementation.ts';
import { bridgeMoves, checkBridgeSettings, moveOnBridges } from './bridges.ts';

const noDriver = 'The network interface switch needs the setting switch.driver: linux-bridge, command or http.';
const staysOn =
  "With disable_power_off, a tenant's system would run on the provisioning network. Unset it, or use the network interface flat.";

/** Runs at start-up, so that a mistake in the settings shows before the first deploy. */
export function openSwitch(settings: Settings): Switch {
  const { 'switch.driver': driver, 'switch.timeout': seconds } = settings;
  if (driver === 'none') return () => Promise.reject(invalid(noDriver));
  const hook = driver !== 'linux-bridge' && openHook(settings, 'switch', driver === 'http' ? 'url' : driver);
  if (hook) return hook;
  checkBridgeSettings(settings);
  const turns = createLimiter(settings['switch.max_requests']);
  const late = (): Error => new TransientError(`The switch was not changed within ${seconds} s (switch.timeout).`);
  return (wiring, signal, before) =>
    turns.run(async () => {
      await before?.();
      await withDeadline(seconds * 1000, signal, late, (inTime) => moveOnBridges(wiring, settings, inTime));
    }, signal);
}

function describe(switchport: Switchport | null): string {
  if (!switchport) return 'no VLAN';
  const { mode, native_vlan, allowed_vlans } = switchport;
  const untagged = native_vlan === null ? 'no untagged VLAN' : `VLAN ${native_vlan}`;
  return mode === 'access' ? untagged : `${untagged} and ${allowed_vlans.length} tagged`;
}

export const switchNetwork: Bindable<NetworkInterface> = {
  problems: (node, settings) => [
    ...(settings['switch.driver'] === 'none' ? [noDriver] : []),
    ...(node.disable_power_off ? [staysOn] : []),
    ...problemsOf(() => [...agentNetworks, 'idle' as const].map((purpose) => networkFor(node, settings, purpose))),
  ],
  bind: ({ node, settings, beforeWrite, changeSwitch }) => ({
    isSame: (one, other) => isDeepStrictEqual(networkFor(node, settings, one), networkFor(node, settings, other)),
    plan(cables, purpose) {
      const wiring = wiringFor({ node, ...cables }, settings, purpose);
      if (settings['switch.driver'] === 'linux-bridge') bridgeMoves(wiring, settings);
      if (wiring.ports.length === 0) return undefined;
      return async ({ signal }) => {
        await changeSwitch(wiring, signal, beforeWrite);
        return { summary: wiring.ports.map((port) => `${port.address}: ${describe(port.switchport)}`).join('; ') };
      };
    },
  }),
};
