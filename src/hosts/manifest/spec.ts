// The spec of a BareMetalHost.
//
// Guarantee: each of Metal³'s fields is kept or refused. None is dropped.
import { textual } from '../../base/schema.ts';
import type { HostSpec } from '../../model/host.ts';
import { hardwareProfiles } from '../../model/host-hints.ts';
import { normalizeMac } from '../../model/mac.ts';
import {
  choiceField,
  countField,
  type FieldReader,
  flagField,
  listField,
  mapping,
  must,
  patternField,
  scalarField,
  textField,
  texts,
  unlessBlank,
} from './fields.ts';

const nameRule = 'letters, digits, "-" and ".", with a letter or digit at each end';
export const objectName = patternField(/^[a-z\d]([a-z\d.-]{0,188}[a-z\d])?$/i, `at most 190 ${nameRule}`);
export const namespaceName = patternField(/^[a-z\d]([a-z\d.-]{0,61}[a-z\d])?$/i, `at most 63 ${nameRule}`);

const secretReference = unlessBlank(mapping({ name: objectName, namespace: namespaceName }, ['name']));

const deviceHints = mapping({
  deviceName: patternField(
    /^\/dev\/(disk\/by-path\/)?[^/\s]{1,255}$/,
    'a path such as /dev/sda or /dev/disk/by-path/...',
  ),
  hctl: textField(),
  model: textField(),
  vendor: textField(),
  serialNumber: textField(),
  minSizeGigabytes: countField,
  wwn: textField(),
  wwnWithExtension: textField(),
  wwnVendorExtension: textField(),
  rotational: flagField,
});

const hardwareVolume = mapping(
  {
    level: choiceField(['0', '1', '5', '6', '1+0', '5+0', '6+0']),
    sizeGibibytes: countField,
    name: textField(64),
    rotational: flagField,
    numberOfPhysicalDisks: countField,
    controller: textField(),
    physicalDisks: listField(textField(), 256),
  },
  ['level'],
);

const softwareVolume = mapping(
  {
    level: choiceField(['0', '1', '1+0']),
    sizeGibibytes: countField,
    rootVolume: flagField,
    physicalDisks: listField(deviceHints, 256),
  },
  ['level'],
);

const image = mapping(
  {
    url: textField(4096),
    checksum: textField(4096),
    checksumType: choiceField(['md5', 'sha256', 'sha512', 'auto']),
    format: choiceField(['raw', 'qcow2', 'live-iso']),
    ociAuthSecretName: objectName,
  },
  ['url'],
);

const bmc = mapping(
  { address: textField(2048), credentialsName: objectName, disableCertificateVerification: flagField },
  ['address', 'credentialsName'],
);

const taint = mapping(
  {
    key: textField(317),
    value: textField(),
    effect: choiceField(['NoSchedule', 'PreferNoSchedule', 'NoExecute']),
    timeAdded: textField(),
  },
  ['key', 'effect'],
);

export const hostSpec: FieldReader<HostSpec> = mapping({
  online: flagField,
  bmc: unlessBlank(bmc),
  image: unlessBlank(image),
  bootMACAddress: scalarField(
    textual('a MAC address such as 52:54:00:12:34:56', {}, (value) => normalizeMac(value.replaceAll('-', ':'))),
  ),
  bootMode: choiceField(['UEFI', 'UEFISecureBoot', 'legacy']),
  customDeploy: unlessBlank(mapping({ method: patternField(/^\w{1,255}$/, 'the name of a deploy step') }, ['method'])),
  userData: secretReference,
  networkData: secretReference,
  metaData: secretReference,
  rootDeviceHints: unlessBlank(deviceHints),
  raid: unlessBlank(
    mapping({ hardwareRAIDVolumes: listField(hardwareVolume, 64), softwareRAIDVolumes: listField(softwareVolume, 2) }),
  ),
  firmware: unlessBlank(
    mapping({
      virtualizationEnabled: flagField,
      simultaneousMultithreadingEnabled: flagField,
      sriovEnabled: flagField,
    }),
  ),
  automatedCleaningMode: choiceField(['metadata', 'disabled']),
  externallyProvisioned: flagField,
  inspectionMode: choiceField(['agent', 'fast', 'disabled']),
  disablePowerOff: flagField,
  architecture: textField(64),
  description: textField(4096),
  consumerRef: texts(10, 255),
  taints: listField(taint, 100),
  hardwareProfile: choiceField([...hardwareProfiles.keys()]),
  preprovisioningNetworkDataName: objectName,
  networkInterfaces: (item, place) =>
    item.kind === 'list' && item.items.length === 0
      ? undefined
      : must(place, "left out: switches are set up from the local_link_connection of the node's ports, and its VIFs"),
});
