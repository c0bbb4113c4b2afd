"""Touches every resource through openstacksdk. It signs in by the OS_ variables."""
import os

import openstack
from openstack import exceptions

url = os.environ['OS_ENDPOINT']
bm = openstack.connect().baremetal


def same(got, expected):
    assert got == expected, f'{got!r} is not {expected!r}'


def names(resources):
    return sorted(each.name for each in resources)


def move(target, **more):
    return bm.set_node_provision_state(node, target, wait=True, timeout=120, **more).provision_state


def life_of(kind, plural, change, **fields):
    """Creates, changes, reads, lists and deletes one."""
    made = getattr(bm, f'create_{kind}')(**fields)
    getattr(bm, f'update_{kind}')(made, **change)
    read = getattr(bm, f'get_{kind}')(made.id)
    same({key: read[key] for key in change}, change)
    assert made.id in [each.id for each in getattr(bm, plural)()], plural
    getattr(bm, f'delete_{kind}')(made, ignore_missing=False)
    try:
        getattr(bm, f'get_{kind}')(made.id)
    except exceptions.NotFoundException:
        return
    raise AssertionError(f'The {kind} is still there')


assert 'fake-hardware' in names(bm.drivers(details=True))
same(bm.get_driver('redfish').default_power_interface, 'redfish')
same(bm.list_driver_vendor_passthru('fake-hardware'), {})
[conductor] = bm.conductors(details=True)
same(bm.get_conductor(conductor.hostname).alive, True)

node = bm.create_node(driver='fake-hardware', name='sdk', resource_class='small', driver_info={'ipmi_password': 'x'})
for index in range(4):
    bm.create_node(driver='fake-hardware', name=f'sdk-{index}', shard='east')
same(len(list(bm.nodes(limit=2, details=True))), 5)
same(len(list(bm.nodes(shard='east', fields=['uuid']))), 4)
same(bm.find_node('sdk').driver_info, {'ipmi_password': '******'})
same(bm.find_node('absent'), None)
same(bm.update_node(node, extra={'a': 1}, owner='p1').extra, {'a': 1})
same(bm.patch_node(node, [{'op': 'remove', 'path': '/extra/a'}]).extra, {})
assert bm.validate_node(node)['power'].result

bm.set_node_power_state(node, 'power off', wait=True, timeout=120)
extra = {'extra': {'a': 'b'}}
step = {'interface': 'bios', 'step': 'apply_configuration', 'args': {'settings': [{'name': 'Turbo', 'value': 'On'}]}}
life_of('chassis', 'chassis', extra, description='A rack')
life_of('port', 'ports', extra, node_id=node.id, address='52:54:00:00:00:01')
life_of('port_group', 'port_groups', extra, node_id=node.id, name='bond0')
life_of('volume_connector', 'volume_connectors', extra, node_id=node.id, type='iqn', connector_id='iqn.a')
life_of('volume_target', 'volume_targets', extra, node_id=node.id, volume_type='iscsi', volume_id='v', boot_index=0)
life_of('deploy_template', 'deploy_templates', extra, name='CUSTOM_A', steps=[{**step, 'priority': 10}])
life_of('runbook', 'runbooks', extra, name='CUSTOM_A', steps=[{**step, 'order': 1}])
life_of('inspection_rule', 'inspection_rules', {'description': 'b'}, actions=[{'op': 'log', 'args': ['a']}])

bm.set_node_traits(node, ['CUSTOM_A', 'CUSTOM_B'])
bm.add_node_trait(node, 'CUSTOM_C')
bm.remove_node_trait(node, 'CUSTOM_B')
same(bm.get_node('sdk').traits, ['CUSTOM_A', 'CUSTOM_C'])
same(bm.set_node_maintenance(node, 'A fan').maintenance_reason, 'A fan')
same(bm.unset_node_maintenance(node).is_maintenance, False)
bm.set_node_boot_device(node, 'pxe')
same(bm.get_node_boot_device(node)['boot_device'], 'pxe')
same(bm.get_node_supported_boot_devices(node)['supported_boot_devices'], ['pxe'])
bm.inject_nmi_to_node(node)
bm.attach_vmedia_to_node(node, 'cdrom', f'{url}/healthz')
bm.detach_vmedia_from_node(node)
bm.attach_vif_to_node(node, 'vif-1')
same(bm.list_node_vifs(node), [])
bm.detach_vif_from_node(node, 'vif-1')
same(bm.get_node_console(node)['console_enabled'], False)
assert 'third_method_sync' in bm.list_node_vendor_passthru(node)
same(bm.list_node_firmware(node), {'firmware': []})

same(move('manage'), 'manageable')
same(move('inspect'), 'manageable')
same(move('clean', clean_steps=[step]), 'manageable')
same(move('provide'), 'available')
allocation = bm.wait_for_allocation(bm.create_allocation(resource_class='small', traits=['CUSTOM_A']), timeout=120)
same(allocation.node_id, node.id)
same(bm.update_allocation(allocation, name='mine').name, 'mine')
same(names(bm.allocations()), ['mine'])
same(move('active', config_drive={'meta_data': {'hostname': 'sdk'}}), 'active')
same(move('rescue', rescue_password='rescue-me'), 'rescue')
bm.set_node_provision_state(node, 'unrescue')
bm.wait_for_nodes_provision_state([node], 'active', timeout=120)
same(move('deleted'), 'available')
bm.delete_allocation(allocation)
for each in list(bm.nodes()):
    bm.delete_node(each, ignore_missing=False)
same(list(bm.nodes()), [])
print('done')
