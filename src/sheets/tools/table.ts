// The other tools whose files can be enrolled. To add one, describe it as a `Tool` and list it here.
import { isObject } from '../../base/json.ts';
import { parseCapabilities } from '../../model/node.ts';
import { maas } from './maas.ts';
import { bareMetalHost, openShift } from './openshift.ts';
import { asItIs, type Convert, hardwareType, itemsOf, type Tool, textIn, valueAt } from './tool.ts';
import { warewulf } from './warewulf.ts';

const capabilitiesAndProfile: Convert = (_, { capabilities, profile }) => {
  const all = parseCapabilities(capabilities);
  if (capabilities && all.size === 0) return capabilities;
  if (profile) all.set('profile', textIn(profile));
  return [...all].map((pair) => pair.join(':')).join(',');
};

/** instackenv.json, as tripleo-common's utils/nodes.py reads it. Its other keys are headers of ours too. */
const tripleO: Tool = {
  name: 'TripleO',
  marks: [['pm_type'], ['pm_addr']],
  keys: {
    pm_type: ['driver', hardwareType],
    cpu: 'properties.cpus',
    memory: 'properties.memory_mb',
    disk: 'properties.local_gb',
    capabilities: ['properties.capabilities', capabilitiesAndProfile],
    profile: [
      'properties.capabilities',
      (value, node) => (node.capabilities ? undefined : capabilitiesAndProfile(value, node)),
    ],
  },
  open: { '': asItIs },
  bmcAdvice: 'Give it as "pm_addr".',
};

/** The keys of a vendor's own protocol become those of the standard one that replaces it. */
const driverKey = (key: string): string =>
  /^(ilo|drac|irmc|cimc)_(address|host|username|password)$/.test(key) ? key : `driver_info.${key}`;

/** Bifrost's inventory. Until 2022, `driver_info` had a section for each interface. */
const bifrost: Tool = {
  name: 'Bifrost',
  marks: [
    ['driver_info.power'],
    ['driver_info', 'nics'],
    ['driver_info', 'ipv4_address'],
    ['driver_info', 'host_groups'],
  ],
  keys: {
    driver: ['driver', hardwareType],
    ipv4_address: 'extra.ipv4_address',
    'properties.ram': 'properties.memory_mb',
    'properties.disk_size': 'properties.local_gb',
  },
  open: {
    '': asItIs,
    properties: (key) => `properties.${key}`,
    ...Object.fromEntries(
      ['', '.power', '.management', '.deploy', '.console'].map((section) => [`driver_info${section}`, driverKey]),
    ),
  },
  bmcAdvice: 'Give it under "driver_info", as "ipmi_address" or "redfish_address".',
};

/** EKS Anywhere's hardware.csv. Its `bmc_port` is 623 by default, so it is IPMI's. */
const eksAnywhere: Tool = {
  name: 'EKS Anywhere',
  marks: [['hostname', 'ip_address', 'netmask', 'nameservers']],
  keys: {
    ip_address: 'extra.ip_address',
    bmc_port: ['ipmi_port', (value) => (textIn(value) === '0' ? undefined : value)],
  },
  open: { '': asItIs },
  bmcAdvice: `"ip_address" is the host's own address. Give the BMC's in a column "bmc_ip".`,
};

const netBoxAdvice = 'Give the device an OOB IP in NetBox and export that too, or leave the device out.';

/** The answer of NetBox's /api/dcim/devices/. */
const netBoxApi: Tool = {
  name: 'the NetBox API',
  marks: [['device_type.model'], ['oob_ip.address']],
  find: (documents, warn) =>
    documents.flatMap((root, document) => {
      const found = itemsOf(document, valueAt(root, 'results'), ['results']);
      if (!found.some(({ node }) => isObject(node) && ('device_type' in node || 'oob_ip' in node))) return [];
      if (documents.length === 1 && valueAt(root, 'next'))
        warn('This is one page of a longer list. Enroll the other pages too, or ask NetBox for ?limit=0.');
      return found;
    }),
  keys: {
    name: 'name',
    description: 'description',
    serial: 'serial',
    asset_tag: 'asset_tag',
    position: 'position',
    'oob_ip.address': 'OOB IP',
    'primary_ip.address': 'extra.ip_address',
    'status.value': 'status',
    'device_type.model': 'type',
    'device_type.manufacturer.name': 'manufacturer',
    'role.name': 'role',
    'device_role.name': ['role', (value, node) => (node.role ? undefined : value)],
    tags: ['tags', (tags) => [tags].flat().map((tag) => valueAt(tag, 'name') ?? tag)],
    ...Object.fromEntries(['site', 'location', 'rack', 'tenant', 'platform'].map((key) => [`${key}.name`, key])),
  },
  open: { custom_fields: asItIs },
  bmcAdvice: netBoxAdvice,
};

/** The CSV of NetBox's device list, and the one that it imports. Its owner is no project of ours. */
const netBox: Tool = {
  name: 'NetBox',
  marks: ['type', 'device_type'].flatMap((type) =>
    ['role', 'device_role'].map((role) => ['site', 'manufacturer', role, type]),
  ),
  keys: { owner: 'extra.owner' },
  open: { '': (key) => key.replace(/^cf_/i, '') },
  bmcAdvice: netBoxAdvice,
};

export const tools: readonly Tool[] = [
  tripleO,
  bifrost,
  eksAnywhere,
  netBoxApi,
  netBox,
  maas,
  openShift,
  bareMetalHost,
  warewulf,
];
