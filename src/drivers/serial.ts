// Opens a machine's serial port.
import type { Duplex } from 'node:stream';
import type { ConsoleInterface } from '../interfaces/hardware.ts';
import { openSol } from '../protocols/ipmi/sol.ts';
import { openWebSocketConsole } from '../protocols/redfish/console.ts';
import { withIpmiAdvice } from './ipmi/access.ts';
import { parseIpmiInfo } from './ipmi/info.ts';
import { infoNumber, infoText, problemsOf, requiredText } from './kit/driver-info.ts';
import type { Bindable, Binding } from './kit/implementation.ts';
import { withRedfishAdvice } from './redfish/access.ts';
import { redfishTarget } from './redfish/info.ts';

export type OpenSerial = (binding: Pick<Binding, 'node' | 'settings'>, signal: AbortSignal) => Promise<Duplex>;

export const serialOverLan: OpenSerial = async ({ node, settings }, signal) =>
  openSol(parseIpmiInfo(node.driver_info), settings['ipmi.command_retry_timeout'] * 1000, signal).catch(
    (error: unknown) => Promise.reject(withIpmiAdvice(error)),
  );

/** Redfish itself has no serial stream, and most of its BMCs speak IPMI too. */
export const serialBesideRedfish: OpenSerial = async (binding, signal) => {
  const { node, settings } = binding;
  if (infoText(node.driver_info, 'ipmi_address')) return serialOverLan(binding, signal);
  const target = redfishTarget(node, settings);
  return openWebSocketConsole(target, settings['redfish.connect_timeout'] * 1000, signal).catch((error: unknown) =>
    Promise.reject(withRedfishAdvice(error)),
  );
};

function terminalPort({ driver_info }: Binding['node']): number {
  requiredText(driver_info, 'ipmi_terminal_port', 'a free TCP port of the conductor');
  return infoNumber(driver_info, 'ipmi_terminal_port', 1024, 65_535) ?? 0;
}

/** Ironic's name for the serial port on a TCP port of the conductor. */
export const socatConsole: Bindable<ConsoleInterface> = {
  problems: (node) => problemsOf(() => [parseIpmiInfo(node.driver_info), terminalPort(node)]),
  bind: ({ node }) => ({ terminalPort: () => terminalPort(node) }),
};
