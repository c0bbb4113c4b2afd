"""A switch for Neutron, made of one Linux bridge for each network.

A switch port is the interface that a binding's port_id names. A simulated machine has none, and binds all the same.
The switch whose switch_info is "broken" binds nothing. Each change is a line in switch.jsonl.
"""
import json
import subprocess

from neutron.agent.linux import dhcp, interface
from neutron.db import provisioning_blocks
from neutron_lib.plugins.ml2.api import MechanismDriver


def ip(words):
    """Fails quietly: what it makes may be there already, and what it changes may not be."""
    return subprocess.run(['ip', *words.split()], capture_output=True, text=True).stdout


def bridge_of(network_id):
    name = f'net-{network_id[:8]}'
    # Without an address of its own, a bridge changes it as its members come and go.
    address = ':'.join(['02', '00', *(network_id[at:at + 2] for at in range(0, 8, 2))])
    ip(f'link add {name} address {address} up type bridge')
    return name


def cabling_of(port):
    return (port['binding:profile'] or {}).get('local_link_information', [])


def connection_of(port):
    """What the switch does for this port; None if nothing."""
    if (port['binding:vnic_type'], port['binding:vif_type']) != ('baremetal', 'other'):
        return None
    links = [link['port_id'] for link in cabling_of(port) if 'port_id' in link]
    return {'port': port['id'], 'network': port['network_id'], 'node': port['binding:host_id'], 'links': links}


def change(before, after):
    if before == after:
        return
    for connection, bound in (before, False), (after, True):
        if not connection:
            continue
        bridge = bridge_of(connection['network'])
        for link in connection['links']:
            if bound:
                ip(f'link set dev {link} master {bridge} up')
            elif f' master {bridge} ' in ip(f'link show dev {link}'):
                ip(f'link set dev {link} nomaster')
        with open('/mnt/switch.jsonl', 'a') as journal:
            print(json.dumps({**connection, 'bound': bound}), file=journal)


class Switch(MechanismDriver):
    connectivity = 'l2'

    def initialize(self):
        """It has no state."""

    def bind_port(self, context):
        port = context.current
        [segment, *_] = context.segments_to_bind
        if port['device_owner'] == 'network:dhcp':
            return context.set_binding(segment['id'], 'bridge', {}, 'ACTIVE')
        switches = [link.get('switch_info') for link in cabling_of(port)]
        is_reachable = switches or segment['network_type'] == 'flat'
        if port['binding:vnic_type'] != 'baremetal' or not is_reachable or 'broken' in switches:
            return
        # The port stays DOWN until the switch has done its part.
        provisioning_blocks.add_provisioning_component(context.plugin_context, port['id'], 'port', 'bridges')
        context.set_binding(segment['id'], 'other', {})

    def update_port_postcommit(self, context):
        wanted = connection_of(context.current)
        change(connection_of(context.original), wanted)
        if wanted:
            provisioning_blocks.provisioning_complete(context.plugin_context, wanted['port'], 'port', 'bridges')

    def delete_port_postcommit(self, context):
        change(connection_of(context.current), None)


class DhcpInterfaces(interface.LinuxInterfaceDriver):
    """A veth pair leads from each DHCP server's namespace to its network's bridge."""

    DEV_NAME_PREFIX = 'ns-'

    def plug_new(self, network_id, port_id, device_name, mac_address, bridge=None, namespace=None, prefix=None, mtu=None):
        far_end = f'dh-{device_name[3:]}'
        ip(f'link add {device_name} address {mac_address} netns {namespace} up type veth peer {far_end}')
        ip(f'link set dev {far_end} master {bridge_of(network_id)} up')

    def unplug(self, device_name, bridge=None, namespace=None, prefix=None):
        ip(f'link delete dh-{device_name[3:]}')


class DhcpServer(dhcp.Dnsmasq):
    """Leaves out the agent's iptables rule, which needs a kernel module that a test host may lack."""

    def enable(self, *args, **options):
        self.device_manager.fill_dhcp_udp_checksums = lambda namespace: None
        return super().enable(*args, **options)
