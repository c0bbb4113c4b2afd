// The output of `maas PROFILE machines read`. Power parameters come from another command, keyed by `system_id`.
import { isObject, type Json, objectIn, objectsIn } from '../../base/json.ts';
import { realSerial } from '../../model/machine-identity.ts';
import { type Convert, inUse, itemsOf, type Tool, textIn, valueAt, wordsOf } from './tool.ts';

const unlessZero: Convert = (value) => (value === 0 ? undefined : value);

/** A device's name can change from boot to boot, so it is the last choice. */
const bootDisk: Convert = (disk) => {
  const [serial, path, name] = ['serial', 'id_path', 'name'].map((key) => textIn(valueAt(disk, key)));
  if (serial) return { serial };
  return /^\/dev\/(disk\/by-(path\/|id\/wwn-)|\w+$)/.test(path ?? '') ? path : name;
};

/** Bonds, bridges and VLANs repeat the MACs of the cards under them. */
const physicalMacs: Convert = (interfaces) =>
  objectsIn([interfaces].flat()).flatMap(({ type = 'physical', mac_address }) =>
    type === 'physical' && mac_address ? [mac_address] : [],
  );

const forIpmi =
  (convert: Convert): Convert =>
  (value, node) =>
    node.power_type === 'ipmi' ? convert(value, node) : undefined;

export const maas: Tool = {
  name: 'MAAS',
  marks: [['hostname', 'power_type', 'power_parameters']],
  find(documents) {
    const isMachine = (node: Json): boolean => isObject(node) && 'system_id' in node && 'hostname' in node;
    const found = documents.flatMap((root, document) => [
      ...(isMachine(root) ? [{ document, path: [], node: root }] : itemsOf(document, root, [])),
      ...itemsOf(document, valueAt(root, 'machines'), ['machines']),
    ]);
    if (!found.some(({ node }) => isMachine(node))) return [];
    const maps = documents.flatMap((root) => [root, valueAt(root, 'power_parameters')]);
    const power = new Map(maps.flatMap((map) => Object.entries(objectIn(map))));
    // For one machine, `machine power-parameters` prints them without a key.
    const alone = found.length === 1 ? documents.find((root) => valueAt(root, 'power_address')) : undefined;
    return found.map(({ node, ...place }) => ({
      ...place,
      node: isObject(node) ? { power_parameters: power.get(textIn(node.system_id)) ?? alone, ...node } : node,
    }));
  },
  keys: {
    hostname: 'name',
    description: 'description',
    system_id: 'extra.maas_system_id',
    architecture: ['arch', (value) => textIn(value).split('/')[0]],
    cpu_count: ['properties.cpus', unlessZero],
    memory: ['properties.memory_mb', unlessZero],
    bios_boot_method: ['boot_mode', (value) => ({ uefi: 'uefi', pxe: 'bios' })[textIn(value) as 'uefi' | 'pxe']],
    boot_disk: ['root_device', bootDisk],
    boot_interface: ['mac', physicalMacs],
    mac_addresses: 'mac',
    pxe_mac_address: 'mac',
    interface_set: ['mac', physicalMacs],
    'hardware_info.system_serial': ['serial', (value) => (realSerial(textIn(value)) ? value : undefined)],
    'zone.name': 'zone',
    'pool.name': 'pool',
    tag_names: 'tags',
    power_type: ['driver', wordsOf({ openbmc: 'redfish' })],
    'power_parameters.power_address': 'bmc',
    'power_parameters.power_user': 'username',
    'power_parameters.power_pass': 'password',
    'power_parameters.node_id': ['redfish_system_id', (id) => `/redfish/v1/Systems/${textIn(id)}`],
    'power_parameters.power_driver': ['ipmi_protocol_version', forIpmi(wordsOf({ lan: '1.5', lan_2_0: null }))],
    'power_parameters.privilege_level': ['ipmi_priv_level', forIpmi(wordsOf({ admin: 'ADMINISTRATOR' }))],
    'power_parameters.cipher_suite_id': ['ipmi_cipher_suite', forIpmi((value) => value)],
    'power_parameters.k_g': { leftOut: 'A BMC that asks for a K_g key cannot be reached over IPMI. Clear it there.' },
  },
  open: {},
  bmcAdvice: 'Add the output of "maas PROFILE machines power-parameters" at the end of the file.',
  warning: ({ status_name }) => (status_name === 'Deployed' ? inUse('MAAS') : undefined),
};
