import { parseSwitchport, parseVlans, type Switchport } from '../switchport.ts';
import { choice, flag, list, type Setting, text } from './kinds.ts';

function network(help: string): Setting<Switchport | null> {
  return { default: null, help, parse: (value) => (value === '' ? null : parseSwitchport(value)) };
}

const allowedVlans: Setting<readonly number[] | null> = {
  default: null,
  help: 'The VLANs that nodes, ports and VIFs may name, such as 100,200-299. By default all.',
  parse: parseVlans,
};

export const networkSettings = {
  'ironic_networking.provisioning_network': network(
    'The VLAN on which the agent deploys, as 100 or access/native_vlan=100. For the network interface switch.',
  ),
  'ironic_networking.cleaning_network': network('The VLAN for cleaning. By default the provisioning network.'),
  'ironic_networking.inspection_network': network('The VLAN for inspection. By default the provisioning network.'),
  'ironic_networking.rescuing_network': network('The VLAN for rescue. By default the provisioning network.'),
  'ironic_networking.servicing_network': network('The VLAN for servicing. By default the provisioning network.'),
  'ironic_networking.idle_network': network('The VLAN of a node without a tenant or an agent. By default none.'),
  'ironic_networking.allowed_vlans': allowedVlans,
  'switch.tenant_network': network("A tenant's VLAN, where neither a VIF nor a port of its node names one."),
  'switch.driver': choice(['none', 'linux-bridge', 'command', 'http'], 'none', 'How switch ports are changed.'),
  'switch.bridge_name': text('vlan{vlan}', 'For linux-bridge: the name of the bridge that carries a VLAN.'),
  'switch.bridge_ports': list([], 'For linux-bridge: the interfaces that may be moved, such as tap*,eno2.'),
  'agent.require_tls': flag(false, 'Fail an operation whose agent takes its commands over plain HTTP.'),
  'agent.verify_ca': text(
    'true',
    "For an agent with TLS that sends no certificate of its own: true for the system's authorities, a PEM file, or false.",
  ),
};
