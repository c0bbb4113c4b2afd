// Linux bridges on the conductor's host, one per VLAN. A port's `port_id` is the host interface that it is cabled to.
import { ProgramFailed, run } from '../../base/spawn.ts';
import { clip } from '../../base/text.ts';
import { invalid } from '../../model/errors.ts';
import type { Settings } from '../../model/settings/index.ts';
import type { WiredPort, Wiring } from '../../model/wiring.ts';

const isInterfaceName = (name: string): boolean => /^\w[\w.-]{0,14}$/.test(name);

const bridgeOf = (settings: Settings, vlan: number): string =>
  settings['switch.bridge_name'].replaceAll('{vlan}', `${vlan}`);

export function checkBridgeSettings(settings: Settings): void {
  if (settings['switch.bridge_ports'].length === 0)
    throw invalid('With switch.driver=linux-bridge, switch.bridge_ports must name the interfaces that may be moved.');
  if (!settings['switch.bridge_name'].includes('{vlan}') || !isInterfaceName(bridgeOf(settings, 4094)))
    throw invalid('switch.bridge_name must hold {vlan}, and give at most 15 letters, digits, dots and dashes.');
}

/**
 * Allows only the interfaces in switch.bridge_ports. Otherwise, editing a port could disconnect the host or join two of
 * its bridges.
 */
function interfaceOf({ address, local_link_connection: link }: WiredPort, settings: Settings): string {
  const name = typeof link.port_id === 'string' ? link.port_id : '';
  const fits = (pattern: string): boolean =>
    pattern.endsWith('*') ? name.startsWith(pattern.slice(0, -1)) : name === pattern;
  if (isInterfaceName(name) && settings['switch.bridge_ports'].some(fits)) return name;
  throw invalid(`The port_id of port ${address}, "${clip(name, 40)}", is not an interface in switch.bridge_ports.`);
}

/** For each interface, its bridge or null. Refuses what a bridge cannot do. */
export function bridgeMoves({ ports }: Wiring, settings: Settings): [name: string, bridge: string | null][] {
  return ports.map((port) => {
    const { switchport, portgroup } = port;
    if (switchport && switchport.mode !== 'access')
      throw invalid(`Port ${port.address} is to be a ${switchport.mode} port, and linux-bridge has only access ports.`);
    if (portgroup && !/^(active-backup|balance-[ta]lb|[156])$/.test(portgroup.mode)) {
      throw invalid(
        `Port group ${portgroup.uuid} has the mode ${portgroup.mode}, in which the switch takes part, and linux-bridge cannot. Use active-backup.`,
      );
    }
    return [interfaceOf(port, settings), switchport?.native_vlan ? bridgeOf(settings, switchport.native_vlan) : null];
  });
}

export async function moveOnBridges(wiring: Wiring, settings: Settings, signal: AbortSignal): Promise<void> {
  const failures: string[] = [];
  // Every port is tried: one that fails must not leave the others on the provisioning network.
  for (const [name, bridge] of bridgeMoves(wiring, settings)) {
    try {
      await run('ip', ['link', 'set', 'dev', name, ...(bridge ? ['master', bridge, 'up'] : ['nomaster', 'down'])], {
        signal,
      });
    } catch (error) {
      if (!(error instanceof ProgramFailed)) throw error;
      const move = bridge ? `put on the bridge ${bridge}` : 'taken off its bridge';
      failures.push(`${name} could not be ${move} (${clip(error.result.stderr.trim(), 200)}).`);
    }
  }
  if (failures.length > 0)
    throw new Error(`${failures.join(' ')} Interfaces and bridges must exist, and the service needs CAP_NET_ADMIN.`);
}
