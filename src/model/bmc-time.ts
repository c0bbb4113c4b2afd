import type { Settings } from './settings/index.ts';

/** How long a slow but healthy BMC may take for its first answer: the connection, the TLS handshake, and the answer. */
export const longestAnswerSeconds = (settings: Settings): number =>
  2 * settings['redfish.connect_timeout'] + settings['redfish.read_timeout'];
