import { isObject } from '../../base/json.ts';
import { choice, fakeDelay, flag, integer, list, pairs, type Setting, seconds, text } from './kinds.ts';

export type PciAlias = { vendor_id: string; product_id: string; name: string };

/** JSON objects, as text with commas between them or as a TOML list. */
function pciAliases(help: string): Setting<readonly PciAlias[]> {
  const isAlias = (item: unknown): item is PciAlias =>
    isObject(item) && ['vendor_id', 'product_id', 'name'].every((key) => typeof item[key] === 'string');
  const decode = (item: unknown): unknown[] => {
    try {
      return typeof item === 'string' ? (JSON.parse(`[${item}]`) as unknown[]).flat() : [item];
    } catch {
      return [item];
    }
  };
  const parse = (value: unknown): PciAlias[] => {
    const aliases = [value].flat().flatMap(decode);
    if (aliases.every(isAlias)) return aliases;
    throw new Error('must be JSON objects such as {"vendor_id": "10de", "product_id": "1eb8", "name": "t4"}');
  };
  return { default: [], help, parse };
}

export const inspectionSettings = {
  'inspector.default_hooks': list(
    ['ramdisk-error', 'validate-interfaces', 'ports', 'architecture'],
    'What $default_hooks stands for.',
  ),
  'inspector.hooks': list(['$default_hooks'], "The hooks that process an agent's inventory, in order."),
  'redfish.default_inspection_hooks': list(
    ['validate-interfaces', 'ports', 'architecture'],
    'What $default_inspection_hooks stands for.',
  ),
  'redfish.inspection_hooks': list(
    ['$default_inspection_hooks'],
    "The hooks that process a BMC's inventory, in order.",
  ),
  'inspector.add_ports': choice(
    ['all', 'active', 'pxe', 'disabled'],
    'pxe',
    'Which NICs get a port: all, those with an IP address, the one that booted (all, if unknown), or none.',
  ),
  'inspector.keep_ports': choice(
    ['all', 'present', 'added'],
    'all',
    'Which ports survive inspection: all, those whose NIC was found, or those that add_ports would add.',
  ),
  'inspector.update_pxe_enabled': flag(true, 'Make the NIC that booted the only port with pxe_enabled.'),
  'inspector.disk_partitioning_spacing': flag(true, 'Leave 1 GiB of the root disk out of local_gb.'),
  'inspector.cpu_capabilities': pairs(
    { vmx: 'cpu_vt', svm: 'cpu_vt', aes: 'cpu_aes', pse: 'cpu_hugepages', pdpe1gb: 'cpu_hugepages_1g', smx: 'cpu_txt' },
    'For the hook cpu-capabilities: CPU flags and the capabilities they set.',
  ),
  'inspector.physical_network_cidr_map': pairs(
    {},
    'For the hook physical-network: entries such as 10.1.0.0/16:physnet1.',
  ),
  'inspector.pci_device_alias': pciAliases(
    'For the hook pci-devices: the devices to count, and their capability names.',
  ),
  'inspector.known_accelerators': text(null, 'For the hook accelerators: a YAML file that replaces the built-in list.'),
  'inspector.extra_hardware_strict': flag(
    false,
    'For the hook extra-hardware: drop all data if one record is malformed.',
  ),
  'inspection_rules.built_in_rules': text(null, 'A YAML file of rules that apply besides those made through the API.'),
  'inspection_rules.mask_secrets': choice(
    ['always', 'never', 'sensitive'],
    'always',
    'When rules see secrets masked: always, never, or unless the rule is sensitive.',
  ),
  'inspection_rules.regex_timeout': seconds(0.2, 'Processor time that all regular expressions of one rule may take.'),
  'inventory.history_limit': integer(20, 'How many inventories are kept for each node.', 1, 1000),
  'inventory.refresh_interval': seconds(0, "How often each node's inventory is read again from its BMC; 0 is never."),
  'inventory.refresh_data_handling': choice(['merge', 'replace'], 'merge', 'How a scheduled refresh is stored.'),
  'inventory.refresh_update_properties': flag(false, "Whether a scheduled refresh may change the node's properties."),
  'auto_discovery.enabled': flag(false, 'Enroll an unknown machine that boots the agent.'),
  'auto_discovery.driver': text(null, 'The driver of discovered nodes; needed when discovery is on.'),
  'auto_discovery.inspection_scope': text(null, 'The property inspection_scope of discovered nodes.'),
  'auto_discovery.max_nodes': integer(1000, 'Discovery pauses while this many nodes are in the state enroll.', 1),
  'fake.inspect_delay': fakeDelay('inspect'),
};
