// The fields of a node that follow from its host's spec.
import { isDeepStrictEqual } from 'node:util';
import { type JsonObject, omit } from '../base/json.ts';
import { type BmcFields, infoPrefix, parseBmcAddress } from '../model/bmc-address.ts';
import { bmcPlace } from '../model/bmc-secrets.ts';
import type { HostSpec } from '../model/host.ts';
import { hintsOf, rootHintsOfHost } from '../model/host-hints.ts';
import type { HostRecord } from '../model/host-record.ts';
import { type Node, parseCapabilities } from '../model/node.ts';
import { interfaceFields } from '../services/node-edits.ts';

/** The first is the name of a new node. The second is what Metal³ calls it, so an imported one is found too. */
export function nodeNames({ namespace, name }: Pick<HostRecord, 'namespace' | 'name'>): string[] {
  return [...(namespace === 'default' ? [name] : []), `${namespace}~${name}`];
}

type Credentials = { username: string; password: string };

export function bmcOf({ bmc }: HostSpec, credentials?: Credentials): BmcFields {
  const verifyCertificate = !bmc?.disableCertificateVerification;
  return parseBmcAddress(bmc?.address ?? '', { bare: 'ipmi', ...credentials, verifyCertificate });
}

function withBootMode(properties: JsonObject, { bootMode }: HostSpec): JsonObject {
  const capabilities = parseCapabilities(properties.capabilities);
  const mode = bootMode ? (bootMode === 'legacy' ? 'bios' : 'uefi') : (capabilities.get('boot_mode') ?? 'uefi');
  if (capabilities.get('boot_mode') === mode) return properties;
  return {
    ...properties,
    capabilities: [...capabilities.set('boot_mode', mode)].map((pair) => pair.join(':')).join(','),
  };
}

function driverInfo(present: JsonObject, { driver, driver_info }: BmcFields): JsonObject {
  const prefix = infoPrefix(driver);
  // A certificate authority that an operator has named on the node stays.
  const dropped = [`${prefix}_port`, ...(present[`${prefix}_verify_ca`] === false ? [`${prefix}_verify_ca`] : [])];
  return { ...omit(present, dropped), ...driver_info };
}

function inspectInterface({ inspectionMode }: HostSpec, driver: string): string {
  return inspectionMode === 'fast' ? (driver === 'ipmi' ? 'ipmitool' : 'redfish') : 'agent';
}

/** The BMC's credentials are added later, once the Secret exists. */
export function newNode(host: HostRecord): Partial<Node> {
  const { spec } = host;
  const { driver, driver_info, interfaces } = bmcOf(spec);
  return {
    name: nodeNames(host)[0],
    driver,
    driver_info,
    ...interfaces,
    inspect_interface: inspectInterface(spec, driver),
    properties: withBootMode(spec.architecture ? { cpu_arch: spec.architecture } : {}, spec),
    automated_clean: spec.automatedCleaningMode !== 'disabled',
    disable_power_off: spec.disablePowerOff ?? false,
  };
}

/** The changes that bring the node in line with the spec, as far as its state allows. */
export function nodeChange({ spec }: HostRecord, node: Node, credentials: Credentials, busy: boolean): Partial<Node> {
  const bmc = bmcOf(spec, credentials);
  const prefix = infoPrefix(bmc.driver);
  const signIn = { [`${prefix}_username`]: credentials.username, [`${prefix}_password`]: credentials.password };
  const idle = !busy && ['enroll', 'manageable', 'available'].includes(node.provision_state);
  const defaults = bmc.driver === node.driver ? {} : Object.fromEntries(interfaceFields.map((field) => [field, null]));
  const [declared, signedIn] = [driverInfo(node.driver_info, bmc), { ...node.driver_info, ...signIn }];
  // If somebody pointed a busy node at another BMC, it can't be changed back yet, and the Secret must not go there.
  const inPlace = bmcPlace(declared, prefix) === bmcPlace(signedIn, prefix);
  const wanted: Partial<Node> = {
    driver_info: busy ? (inPlace ? signedIn : node.driver_info) : declared,
    automated_clean: spec.automatedCleaningMode !== 'disabled',
    ...(!busy && { disable_power_off: spec.disablePowerOff ?? false }),
    ...(idle && {
      ...defaults,
      driver: bmc.driver,
      ...omit(bmc.interfaces, ['raid_interface']),
      inspect_interface: inspectInterface(spec, bmc.driver),
      properties: withBootMode({ ...node.properties, ...(spec.architecture && { cpu_arch: spec.architecture }) }, spec),
    }),
  };
  return Object.fromEntries(
    Object.entries(wanted).filter(([key, value]) => !isDeepStrictEqual(node[key as keyof Node], value)),
  );
}

export const isLive = ({ image }: HostSpec): boolean => image?.format === 'live-iso';

function imageInfo({ image }: HostSpec): JsonObject {
  if (!image) return {};
  const { url, checksum, checksumType = 'auto', format } = image;
  return {
    ...(format === 'live-iso' ? { boot_iso: url } : { image_source: url, image_disk_format: format }),
    image_checksum: checksum,
    image_os_hash_algo: checksum && checksumType !== 'auto' ? checksumType : undefined,
  };
}

/** What a deploy needs on the node. */
export function instanceFields(
  { spec, name, uuid }: HostRecord,
  node: Node,
  pullSecret?: string,
): Pick<Node, 'instance_info' | 'instance_uuid' | 'instance_name' | 'deploy_interface'> {
  const ordinary = ['ramdisk', 'custom-agent'].includes(node.deploy_interface) ? 'direct' : node.deploy_interface;
  const boot_mode = spec.bootMode && (spec.bootMode === 'legacy' ? 'bios' : 'uefi');
  const hints = rootHintsOfHost(spec);
  return {
    instance_uuid: uuid,
    instance_name: name,
    deploy_interface: spec.customDeploy ? 'custom-agent' : isLive(spec) ? 'ramdisk' : ordinary,
    instance_info: {
      ...imageInfo(spec),
      image_pull_secret: pullSecret,
      root_device: hints && !isLive(spec) ? hintsOf(hints) : undefined,
      capabilities: boot_mode && { boot_mode, ...(spec.bootMode === 'UEFISecureBoot' && { secure_boot: 'true' }) },
    },
  };
}
