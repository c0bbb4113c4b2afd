// Finds what is wrong with a host, and what it will wait for, when it is applied and before any disk is erased.
import { messageOf } from '../base/text.ts';
import { Refusal } from '../model/errors.ts';
import type { HostRaid } from '../model/host.ts';
import type { Node } from '../model/node.ts';
import type { App } from '../services/app.ts';
import { logicalDisks } from '../steps/hardware/raid-plan.ts';
import { resolveStep } from '../steps/requested-steps.ts';
import { readVolumes } from '../wire/raid-volumes.ts';
import { biosValues, controllerInterface, differs, targetRaid } from './configuration.ts';
import { inspect, liveAnnotations, reboot } from './manifest/annotations.ts';
import type { HostManifest, Remarks } from './manifest/documents.ts';
import { isOccupied, needOf, wantsInstance } from './need.ts';
import { bmcOf, instanceFields, isLive } from './node-fields.ts';
import { dataFields, secretPaths, secretReaders } from './secrets.ts';
import { type NodeSituation, type Situation, secretFields, secretOf } from './situation.ts';

type Finding = [path: string, message: string];

const when = (condition: unknown, path: string, message: string): Finding[] =>
  condition ? [[path, `${path} ${message}`]] : [];

function attempt(path: string, work: () => unknown, reword = (text: string) => text): Finding[] {
  try {
    work();
    return [];
  } catch (error) {
    return [[path, `${path}: ${reword(messageOf(error))}`]];
  }
}

function raidMistakes(raid: HostRaid, driver: string | undefined): Finding[] {
  const { hardwareRAIDVolumes: hardware = [], softwareRAIDVolumes: software = [] } = raid;
  if (hardware.length > 0 && software.length > 0)
    return when(true, 'spec.raid', 'has both hardware and software volumes. Keep one kind.');
  const path = `spec.raid.${hardware.length > 0 ? 'hardware' : 'software'}RAIDVolumes`;
  const config = targetRaid(raid, true);
  const names = hardware.flatMap(({ name }) => name ?? []);
  const miscounted = hardware.some(
    ({ physicalDisks: named = [], numberOfPhysicalDisks: count }) =>
      named.length > 0 && (count ?? named.length) !== named.length,
  );
  const reword = (text: string): string =>
    text.replace('.logical_disks', '').replace('physical_disks', 'physicalDisks');
  return [
    ...(hardware.length > 0 ? attempt(path, () => logicalDisks(config, 'volume'), reword) : []),
    ...(software.length > 0 ? attempt(path, () => readVolumes(config)) : []),
    ...when(software[0] && software[0].level !== '1', path, 'must begin with a volume of level "1", to boot from.'),
    ...when(
      software.length > 1 && !software[0]?.sizeGibibytes,
      path,
      'needs sizeGibibytes on its first volume, or no room is left for the second.',
    ),
    ...when(
      software.some(({ physicalDisks }) => physicalDisks?.length === 1),
      path,
      'needs two physicalDisks or more in a volume.',
    ),
    ...when(new Set(names).size < names.length, path, 'has two volumes with one name. Rename one.'),
    ...when(miscounted, path, 'has a numberOfPhysicalDisks that differs from its physicalDisks. Remove it.'),
    ...when(
      hardware.length > 0 && driver && !controllerInterface(driver),
      path,
      'is not supported over IPMI. Use a Redfish address, or softwareRAIDVolumes.',
    ),
  ];
}

/** The mistakes that show in the document alone. */
export function checkSpec({ spec, at }: HostManifest, { mistakes }: Remarks): void {
  const { image } = spec;
  const address = spec.bmc ? attempt('spec.bmc.address', () => bmcOf(spec)) : [];
  const driver = spec.bmc && address.length === 0 ? bmcOf(spec).driver : undefined;
  const overIpmi = 'is not supported over IPMI. Use a Redfish address, or remove it.';
  const found = [
    ...address,
    ...(spec.raid ? raidMistakes(spec.raid, driver) : []),
    ...when(spec.firmware && driver === 'ipmi', 'spec.firmware', overIpmi),
    ...when(spec.bootMode === 'UEFISecureBoot' && driver === 'ipmi', 'spec.bootMode', `UEFISecureBoot ${overIpmi}`),
    ...when(spec.disablePowerOff && spec.online === false, 'spec.online', 'must be true while disablePowerOff is.'),
    ...when(isLive(spec) && spec.customDeploy, 'spec.customDeploy', 'cannot go with a live-iso. Remove one.'),
    ...dataFields.flatMap((field) =>
      when(
        isLive(spec) && spec[field],
        `spec.${field}`,
        'cannot go with a live-iso, which gets no config drive. Remove it.',
      ),
    ),
    ...when(
      image?.ociAuthSecretName && !/^oci:/i.test(image.url),
      'spec.image.ociAuthSecretName',
      'needs an oci:// URL.',
    ),
  ];
  mistakes.push(...found.map(([path, message]) => at(path, message)));
}

/** Rewrites the node's validation messages with the spec's field names. */
const specWords: readonly [RegExp, string][] = [
  [/instance_info\.(image_source|boot_iso)/g, 'spec.image.url'],
  [/ \(or image_os_hash_algo and image_os_hash_value\)/g, ''],
  [/instance_info\.image_checksum/g, 'spec.image.checksum'],
  [/(instance_info\.)?image_os_hash_algo/g, 'spec.image.checksumType'],
  [/instance_info\.root_device/g, 'spec.rootDeviceHints'],
];

function deployMistakes({ drivers, settings }: App, { host, node }: NodeSituation): Finding[] {
  const { customDeploy, externallyProvisioned } = host.spec;
  if (!wantsInstance(host.spec) || externallyProvisioned) return [];
  const deployed: Node = { ...node, ...instanceFields(host, node) };
  const path = customDeploy ? 'spec.customDeploy' : 'spec.image';
  const unfit = attempt(path, () => drivers.resolveInterfaces(node.driver, deployed));
  if (unfit.length > 0) return unfit;
  const { reason = '', result } = drivers.validate(deployed, 'deploy');
  const message = specWords.reduce((text, [word, ours]) => text.replace(word, ours), reason);
  const step = { interface: 'deploy', step: customDeploy?.method ?? '', priority: 80 };
  const found: Finding[] = result === false ? [[/spec\.[\w.]*\w/.exec(message)?.[0] ?? path, message]] : [];
  return [...found, ...(customDeploy ? attempt(path, () => resolveStep(deployed, settings, 'deploy', step)) : [])];
}

function biosMistakes(situation: NodeSituation): Finding[] {
  const { bios, biosSettings, node } = situation;
  if (bios && node.bios_interface === 'no-bios')
    return [
      [
        'metadata.name',
        "This host's BMC can't apply BIOS settings. Use a Redfish address, or empty its HostFirmwareSettings.",
      ],
    ];
  return biosSettings.length > 0 ? attempt('spec.firmware', () => biosValues(situation)) : [];
}

/** Each Secret that the host names: a missing one is waited for, and a wrong one is a mistake. */
export function secretFindings(situation: Situation): { missing: Finding[]; wrong: Finding[] } {
  const result = { missing: [] as Finding[], wrong: [] as Finding[] };
  for (const field of secretFields.filter((each) => secretOf(situation.host, each))) {
    try {
      secretReaders[field](situation);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      result[situation.secrets[field] ? 'wrong' : 'missing'].push([secretPaths[field], error.message]);
    }
  }
  return result;
}

function notesOn(situation: NodeSituation, bootsFromPort: boolean): Finding[] {
  const { host, node } = situation;
  const { spec, progress } = host;
  const stays = isOccupied(situation) && needOf(situation) !== 'undeploy' && needOf(situation) !== 'deploy';
  const later = 'takes effect only after the present tenant.';
  const spent = [reboot, inspect].filter((key) => key in host.annotations && !(key in liveAnnotations(host)));
  return [
    ...when(
      spec.online === undefined,
      'spec.online',
      "is not set, so the machine's power is left alone and nothing is deployed.",
    ),
    ...when(
      spec.online === false && wantsInstance(spec) && !stays,
      'spec.online',
      'is false, so nothing is deployed yet.',
    ),
    ...when(
      spec.automatedCleaningMode === 'disabled',
      'spec.automatedCleaningMode',
      "is disabled: each tenant can read the last one's data.",
    ),
    ...when(stays && spec.raid && differs(situation, 'raid'), 'spec.raid', later),
    ...when(
      stays && situation.bios && differs(situation, 'bios'),
      'spec.firmware',
      `or a HostFirmwareSettings ${later}`,
    ),
    ...when(
      !bootsFromPort && /pxe$|^http$/.test(node.boot_interface),
      'spec.bootMACAddress',
      'is not set, and this kind of BMC address needs it to boot the agent.',
    ),
    ...when(
      spec.preprovisioningNetworkDataName && /pxe$|^http$/.test(node.boot_interface),
      'spec.preprovisioningNetworkDataName',
      'reaches the ramdisk only on a virtual CD. With this kind of BMC address, the ramdisk uses DHCP.',
    ),
    ...when(isLive(spec) && spec.rootDeviceHints, 'spec.rootDeviceHints', 'is only kept: a live-iso writes no disk.'),
    ...when(progress.arrivedInUse, 'status', 'says that the machine is provisioned, so it is adopted as it is.'),
    ...when(host.deleted_at, 'metadata.name', 'names a host that is being deleted. Apply it again once it is gone.'),
    ...spent.flatMap((key) =>
      when(true, `metadata.annotations.${key}`, 'has been acted on. To repeat it, apply the host without it first.'),
    ),
  ];
}

/** The findings that need the host's node and its Secrets. */
export function checkDeclaredHost(
  app: App,
  situation: Situation,
  { at }: HostManifest,
  bootsFromPort: boolean,
  remarks: Remarks,
): void {
  const { node } = situation;
  const { missing, wrong } = secretFindings(situation);
  const managed = node && { ...situation, node };
  const mistakes = managed ? [...deployMistakes(app, managed), ...biosMistakes(managed)] : [];
  const notes = managed
    ? notesOn(managed, bootsFromPort)
    : when(true, 'spec.bmc', 'is not set, so the host is unmanaged.');
  remarks.mistakes.push(...[...wrong, ...mistakes].map(([path, message]) => at(path, message)));
  remarks.notes.push(...[...missing, ...notes].map(([path, message]) => at(path, message)));
}
