import { type AgentNetwork, agentNetworks } from '../network-purpose.ts';
import { choice, flag, integer, list, pairs, type Setting, seconds, text } from './kinds.ts';

type PerNetwork = Record<`neutron.${AgentNetwork}_network`, Setting<string | null>> &
  Record<`neutron.${AgentNetwork}_network_security_groups`, Setting<readonly string[]>>;

const perNetwork = Object.fromEntries(
  agentNetworks.flatMap((purpose): [string, Setting<unknown>][] => {
    const fallback = purpose === 'provisioning' ? '' : ' By default the provisioning network.';
    return [
      [`neutron.${purpose}_network`, text(null, `The name or UUID of the agent's ${purpose} network.${fallback}`)],
      [`neutron.${purpose}_network_security_groups`, list([], "The UUIDs of the agent's security groups there.")],
    ];
  }),
) as PerNetwork;

export const neutronSettings = {
  ...perNetwork,
  'neutron.add_all_ports': flag(false, "Also put ports without pxe_enabled on the agent's network, with no address."),
  'neutron.allow_disabling_power_off': flag(false, 'Allow disable_power_off with the network interface neutron.'),
  'neutron.fail_on_port_binding_failure': flag(true, 'With the network interface neutron, fail if a binding does.'),
  'neutron.binding_timeout': seconds(1000, 'How long a bound port may take to become ACTIVE.'),
  'neutron.port_setup_delay': seconds(0, "A pause before a start from the network, for Neutron's DHCP servers."),
  'neutron.dhcpv6_stateful_address_count': integer(4, "The addresses of an agent's port on stateful DHCPv6.", 1, 64),
  'neutron.sweep_interval': seconds(120, "How often to look for agents' ports that were left behind; 0 is never."),
  'dhcp.dhcp_provider': choice(
    ['neutron', 'dnsmasq', 'none'],
    'neutron',
    "With neutron, Neutron's ports get the options for a network boot. With the others, they get none.",
  ),
  'pxe.tftp_server': text(null, "For Neutron's DHCP: the TFTP server. By default the host in machines.url."),
  'pxe.ipxe_bootfile_name': text('undionly.kpxe', 'Without dhcp.interface: the name of iPXE for BIOS on that server.'),
  'pxe.uefi_ipxe_bootfile_name': text('snponly.efi', 'The same for UEFI.'),
  'pxe.ipxe_bootfile_name_by_arch': pairs({}, 'Entries of cpu_arch:name, which come before those two.'),
};
