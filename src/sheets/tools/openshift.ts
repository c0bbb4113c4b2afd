// The hosts of OpenShift's install-config.yaml and agent-config.yaml, and Metal³'s BareMetalHost, whose fields they share.
import { isObject, isTrue, type Json, objectIn, objectsIn } from '../../base/json.ts';
import { clip } from '../../base/text.ts';
import { invalid } from '../../model/errors.ts';
import { deviceHintNames, hardwareProfiles, hintsOf } from '../../model/host-hints.ts';
import { didYouMean } from '../../model/nearest.ts';
import {
  asItIs,
  type Convert,
  type FoundNode,
  inUse,
  itemsOf,
  type KeyRule,
  type Tool,
  textIn,
  valueAt,
} from './tool.ts';

function rootHints(given: Json): Json {
  if (!isObject(given)) throw invalid('It must be an object of hints, such as {"deviceName": "/dev/sda"}.');
  const hints = Object.entries(given).map(([key, value]) => {
    const name = deviceHintNames.find((each) => each.toLowerCase() === key.toLowerCase());
    if (!name) throw invalid(`"${clip(key, 60)}" is not a hint.${didYouMean(key, deviceHintNames)}`);
    if (isObject(value) || Array.isArray(value)) throw invalid(`${name} must be one value.`);
    const isUnset = textIn(value) === '' || (name === 'minSizeGigabytes' && value === 0);
    return [name, isUnset ? undefined : name === 'rotational' ? value : textIn(value)];
  });
  return hintsOf(Object.fromEntries(hints));
}

const profileHints: Convert = (value, node) => {
  const name = textIn(value).toLowerCase();
  if (Object.keys(objectIn(valueAt(node.spec ?? node, 'rootDeviceHints'))).length > 0) return undefined;
  if (!hardwareProfiles.has(name)) throw invalid(`It must be one of ${[...hardwareProfiles.keys()].join(', ')}.`);
  const hints = hardwareProfiles.get(name);
  return hints && hintsOf(hints);
};

const bootModes = new Map([
  ['uefi', 'boot_mode:uefi'],
  ['uefisecureboot', 'boot_mode:uefi,secure_boot:true'],
  ['legacy', 'boot_mode:bios'],
]);

const bootMode: Convert = (value) => {
  const capabilities = bootModes.get(textIn(value).toLowerCase());
  if (!capabilities) throw invalid('It must be UEFI, UEFISecureBoot or legacy.');
  return capabilities;
};

const hostKeys: Readonly<Record<string, KeyRule>> = {
  // An address with no scheme is IPMI's there.
  'bmc.address': [
    'bmc',
    (value) => (/^(\S+:\/\/|ipmi:|libvirt:)/.test(textIn(value)) ? value : `ipmi://${textIn(value)}`),
  ],
  'bmc.disableCertificateVerification': ['verify_ca', (value) => (isTrue(value) ? false : undefined)],
  bootMACAddress: 'mac',
  bootMode: ['properties.capabilities', bootMode],
  rootDeviceHints: ['root_device', rootHints],
  hardwareProfile: ['root_device', profileHints],
};

export const openShift: Tool = {
  name: 'OpenShift',
  marks: [['bootMACAddress', 'bmc.address'], ['rootDeviceHints'], ['hostname', 'interfaces', 'networkConfig']],
  find: (documents) =>
    documents.flatMap((root, document) => {
      const path = valueAt(root, 'kind') === 'AgentConfig' ? ['hosts'] : ['platform', 'baremetal', 'hosts'];
      return itemsOf(document, valueAt(root, ...path), path);
    }),
  keys: {
    ...hostKeys,
    interfaces: ['mac', (list) => objectsIn(list).map(({ macAddress }) => macAddress ?? null)],
    networkConfig: { leftOut: 'NMState is not read. For a static address, give the node network_data.' },
  },
  open: { '': asItIs },
  bmcAdvice: 'Give the host a "bmc" with its address, username and password.',
};

function accountIn(secret: Json | undefined): Json {
  const read = (key: string): string | undefined => {
    const encoded = textIn(valueAt(secret, 'data', key));
    return textIn(valueAt(secret, 'stringData', key) ?? Buffer.from(encoded, 'base64').toString()) || undefined;
  };
  return { username: read('username'), password: read('password') };
}

const onlyByApply = { leftOut: 'Only a declared host has it. Use: wrought apply -f FILE' };
const declared = [
  'image',
  'customDeploy',
  'raid',
  'firmware',
  'userData',
  'networkData',
  'metaData',
  'preprovisioningNetworkDataName',
  'networkInterfaces',
];

export const bareMetalHost: Tool = {
  name: 'Metal³',
  find(documents) {
    const objects = documents.flatMap((root, document): FoundNode[] => [
      { document, path: [], node: root },
      ...itemsOf(document, root, []),
      ...itemsOf(document, valueAt(root, 'items'), ['items']),
    ]);
    const ofKind = (kind: string): FoundNode[] => objects.filter(({ node }) => valueAt(node, 'kind') === kind);
    const labelOf = (node: Json, name = valueAt(node, 'metadata', 'name')): string =>
      `${textIn(valueAt(node, 'metadata', 'namespace')) || 'default'}/${textIn(name)}`;
    const secrets = new Map(ofKind('Secret').map(({ node }) => [labelOf(node), node]));
    return ofKind('BareMetalHost').map(({ node, ...place }) => {
      const secret = secrets.get(labelOf(node, valueAt(node, 'spec', 'bmc', 'credentialsName') ?? ''));
      return { ...place, node: { ...objectIn(node), secret: secret && accountIn(secret) } };
    });
  },
  keys: {
    ...Object.fromEntries(Object.entries(hostKeys).map(([key, rule]) => [`spec.${key}`, rule])),
    ...Object.fromEntries(declared.map((key) => [`spec.${key}`, onlyByApply])),
    'metadata.name': 'name',
    'metadata.labels': 'labels',
    'secret.username': 'username',
    'secret.password': 'password',
    'spec.architecture': 'arch',
    'spec.description': 'description',
    'spec.disablePowerOff': 'disable_power_off',
    'spec.automatedCleaningMode': [
      'automated_clean',
      (value) => (/^disabled$/i.test(textIn(value)) ? false : undefined),
    ],
    'status.hardware.systemVendor.serialNumber': 'serial',
  },
  open: {},
  bmcAdvice: 'Give it as spec.bmc.address.',
  warning(node) {
    const isProvisioned = textIn(valueAt(node, 'status', 'provisioning', 'state')).match(/^(externally )?provisioned$/);
    const lacksSecret = valueAt(node, 'spec', 'bmc', 'credentialsName') && !node.secret;
    const warnings = [
      (isProvisioned || isTrue(valueAt(node, 'spec', 'externallyProvisioned'))) && inUse('Metal³'),
      lacksSecret && 'The Secret that its credentialsName names is not in the file, so no account was read. Add it.',
    ];
    return warnings.filter(Boolean).join(' ');
  },
};
