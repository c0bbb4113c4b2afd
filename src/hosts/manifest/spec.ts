// The spec of a BareMetalHost.
import type { HostSpec } from '../../model/host.ts';
import { normalizeMac } from '../../model/mac.ts';
import {
  count,
  type Field,
  flag,
  listOf,
  mapping,
  matching,
  oneOf,
  text,
  texts,
  textual,
  unlessBlank,
  unsupported,
} from './fields.ts';

const nameRule = 'letters, digits, "-" and ".", with a letter or digit at each end';
export const objectName = matching(/^[a-z\d]([a-z\d.-]{0,188}[a-z\d])?$/i, `at most 190 ${nameRule}`);
export const namespaceName = matching(/^[a-z\d]([a-z\d.-]{0,61}[a-z\d])?$/i, `at most 63 ${nameRule}`);

const secretReference = unlessBlank(mapping({ name: objectName, namespace: namespaceName }, ['name']));

const deviceHints = mapping({
  deviceName: matching(/^\/dev\/(disk\/by-path\/)?[^/\s]{1,255}$/, 'a path such as /dev/sda or /dev/disk/by-path/...'),
  hctl: text(),
  model: text(),
  vendor: text(),
  serialNumber: text(),
  minSizeGigabytes: count,
  wwn: text(),
  wwnWithExtension: text(),
  wwnVendorExtension: text(),
  rotational: flag,
});

const hardwareVolume = mapping(
  {
    level: oneOf(['0', '1', '5', '6', '1+0', '5+0', '6+0']),
    sizeGibibytes: count,
    name: text(64),
    rotational: flag,
    numberOfPhysicalDisks: count,
    controller: text(),
    physicalDisks: listOf(text(), 256),
  },
  ['level'],
);

const softwareVolume = mapping(
  {
    level: oneOf(['0', '1', '1+0']),
    sizeGibibytes: count,
    rootVolume: flag,
    physicalDisks: listOf(deviceHints, 256),
  },
  ['level'],
);

const image = mapping(
  {
    url: text(4096),
    checksum: text(4096),
    checksumType: oneOf(['md5', 'sha256', 'sha512', 'auto']),
    format: oneOf(['raw', 'qcow2', 'live-iso']),
    ociAuthSecretName: objectName,
  },
  ['url'],
);

const bmc = mapping({ address: text(2048), credentialsName: objectName, disableCertificateVerification: flag }, [
  'address',
  'credentialsName',
]);

export const hostSpec: Field<HostSpec> = mapping({
  online: flag,
  bmc: unlessBlank(bmc),
  image: unlessBlank(image),
  bootMACAddress: textual('a MAC address such as 52:54:00:12:34:56', (value) =>
    normalizeMac(value.replaceAll('-', ':')),
  ),
  bootMode: oneOf(['UEFI', 'UEFISecureBoot', 'legacy']),
  customDeploy: unlessBlank(mapping({ method: matching(/^\w{1,255}$/, 'the name of a deploy step') }, ['method'])),
  userData: secretReference,
  networkData: secretReference,
  metaData: secretReference,
  rootDeviceHints: unlessBlank(deviceHints),
  raid: unlessBlank(
    mapping({ hardwareRAIDVolumes: listOf(hardwareVolume, 64), softwareRAIDVolumes: listOf(softwareVolume, 2) }),
  ),
  firmware: unlessBlank(
    mapping({ virtualizationEnabled: flag, simultaneousMultithreadingEnabled: flag, sriovEnabled: flag }),
  ),
  automatedCleaningMode: oneOf(['metadata', 'disabled']),
  externallyProvisioned: flag,
  inspectionMode: oneOf(['agent', 'fast', 'disabled']),
  disablePowerOff: flag,
  architecture: text(64),
  description: text(4096),
  consumerRef: texts(10, 255),
  taints: unsupported(),
  hardwareProfile: unsupported('Choose the root disk with spec.rootDeviceHints.'),
  preprovisioningNetworkDataName: unsupported('The agent gets its address by DHCP.'),
  networkInterfaces: unsupported("Describe switch ports on the node's ports."),
});
