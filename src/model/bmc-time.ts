import type { Settings } from './settings/index.ts';

/** How long a slow but healthy BMC may take for its first answer: the connection, the TLS handshake, and the answer. */
export const longestAnswerSeconds = (settings: Settings): number =>
  2 * settings['redfish.connect_timeout'] + settings['redfish.read_timeout'];

/** How long a machine may take to reach a power state, where the caller names no limit. */
export const powerLimitMs = (settings: Settings, how: 'hard' | 'soft'): number =>
  settings[how === 'soft' ? 'conductor.soft_power_off_timeout' : 'conductor.power_state_change_timeout'] * 1000;
