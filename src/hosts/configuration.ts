// A host's RAID and BIOS settings: whether the machine has them, and the steps that apply them.
import { isDeepStrictEqual } from 'node:util';
import { isObject, type JsonObject } from '../base/json.ts';
import { invalid } from '../model/errors.ts';
import type { HardwareVolume, HostFirmware, HostRaid, HostSoftwareVolume } from '../model/host.ts';
import { hintsOf } from '../model/host-hints.ts';
import type { HostConfiguration } from '../model/host-record.ts';
import type { Node } from '../model/node.ts';
import type { StepRequest } from '../model/resources.ts';
import type { Preparation } from '../steps/planner.ts';
import { isLost } from './lost-key.ts';
import type { NodeSituation, Situation } from './situation.ts';

/** Through JSON, so that an undefined entry is no difference. */
const plain = <T>(value: T): T => JSON.parse(JSON.stringify(value)) as T;

export const wantedConfiguration = ({ host, bios }: Situation): HostConfiguration =>
  plain({ raid: host.spec.raid, bios });

export function differs(situation: Situation, part: keyof HostConfiguration): boolean {
  return !isDeepStrictEqual(wantedConfiguration(situation)[part], situation.host.progress.configured?.[part]);
}

export const controllerInterface = (driver: string): string | undefined =>
  ({ redfish: 'redfish', idrac: 'idrac-redfish' })[driver];

const hardwareDisk = (volume: HardwareVolume): JsonObject => ({
  raid_level: volume.level,
  size_gb: volume.sizeGibibytes || 'MAX',
  volume_name: volume.name,
  disk_type: volume.rotational === undefined ? undefined : volume.rotational ? 'hdd' : 'ssd',
  number_of_physical_disks: volume.numberOfPhysicalDisks,
  controller: volume.controller,
  physical_disks: volume.physicalDisks?.length ? volume.physicalDisks : undefined,
});

const softwareDisk = (volume: HostSoftwareVolume): JsonObject => ({
  controller: 'software',
  raid_level: volume.level,
  size_gb: volume.sizeGibibytes || 'MAX',
  is_root_volume: volume.rootVolume || undefined,
  physical_disks: volume.physicalDisks?.length ? volume.physicalDisks.map(hintsOf) : undefined,
});

/** Unless hints choose the root disk, the first hardware volume is it. */
export function targetRaid(
  { hardwareRAIDVolumes = [], softwareRAIDVolumes = [] }: HostRaid,
  hinted: boolean,
): JsonObject {
  const hardware = hardwareRAIDVolumes.map((volume, index) => ({
    ...hardwareDisk(volume),
    is_root_volume: index === 0 && !hinted,
  }));
  const logical_disks = [...hardware, ...softwareRAIDVolumes.map(softwareDisk)];
  return logical_disks.length > 0 ? plain({ logical_disks }) : {};
}

/** Which kinds of RAID are to be removed and built anew. */
function raidWork(situation: NodeSituation): { software: boolean; hardware: boolean } {
  const { node, host } = situation;
  const { hardwareRAIDVolumes, softwareRAIDVolumes } = (differs(situation, 'raid') && host.spec.raid) || {};
  const { logical_disks } = node.raid_config;
  const hasArrays =
    Array.isArray(logical_disks) && logical_disks.some((each) => isObject(each) && each.controller === 'software');
  const hardware = hardwareRAIDVolumes !== undefined && controllerInterface(node.driver) !== undefined;
  return { hardware, software: softwareRAIDVolumes !== undefined || (hardware && hasArrays) };
}

export const changesRaid = (situation: NodeSituation): boolean => Object.values(raidWork(situation)).includes(true);

/** Makers' names for the three switches of spec.firmware. */
const switchNames: Readonly<Record<keyof HostFirmware, RegExp>> = {
  virtualizationEnabled:
    /^(ProcVirtualization|(Processors_?)?(IntelVirtualizationTechnology|SVMMode)|ProcAmdVirtualization)$/i,
  simultaneousMultithreadingEnabled:
    /^(LogicalProc|ProcHyperthreading|ProcSMT|(Processors_?)?(Hyper-?Threading|SMTMode))$/i,
  sriovEnabled: /^(SriovGlobalEnable|Sriov|SR-?IOVSupport|DevicesandIOPorts_SRIOV)$/i,
};

export function biosValues({ bios, biosSettings }: Situation): Record<string, string> {
  const switches = Object.entries(bios?.firmware ?? {}).map(([field, on]): [string, string] => {
    const setting = biosSettings.find(({ name }) => switchNames[field as keyof HostFirmware].test(name));
    if (!setting) {
      throw invalid(
        `No setting of this BIOS is known to mean spec.firmware.${field}. Remove it, and name the setting in a HostFirmwareSettings.`,
      );
    }
    const { allowable_values: choices, attribute_type } = setting.registry;
    const word = on ? /^(enabled?|on)$/i : /^(disabled?|off)$/i;
    const choice = (Array.isArray(choices) ? choices : []).find((each) => typeof each === 'string' && word.test(each));
    const fallback = attribute_type === 'Boolean' ? String(on) : on ? 'Enabled' : 'Disabled';
    return [setting.name, (choice as string | undefined) ?? fallback];
  });
  return { ...Object.fromEntries(switches), ...bios?.settings };
}

function biosSteps(situation: Situation): StepRequest[] {
  const values = differs(situation, 'bios') ? Object.entries(biosValues(situation)) : [];
  if (values.length > 0 && isLost(situation.bios?.settings))
    throw invalid("The host's HostFirmwareSettings were discarded with a lost key. Apply them again.");
  const settings = values.map(([name, value]) => ({ name, value }));
  return settings.length > 0 ? [{ interface: 'bios', step: 'apply_configuration', args: { settings } }] : [];
}

function raidFields(situation: NodeSituation): Partial<Node> {
  const { node, host } = situation;
  if (!changesRaid(situation)) return {};
  return {
    raid_interface: raidWork(situation).hardware ? controllerInterface(node.driver) : 'agent',
    target_raid_config: targetRaid(host.spec.raid ?? {}, host.spec.rootDeviceHints !== undefined),
  };
}

/** A deploy has one raid_interface, so work on both kinds of RAID is always done before it. */
export function configuresDuringDeploy(situation: NodeSituation): boolean {
  const { software, hardware } = raidWork(situation);
  const { spec } = situation.host;
  return (
    situation.settings['hosts.configure_during_deploy'] && !(software && hardware) && spec.image?.format !== 'live-iso'
  );
}

const wipe = { interface: 'deploy', step: 'erase_devices_metadata' };

export function preparationOf(situation: NodeSituation): { fields: Partial<Node>; preparation: Preparation } {
  const { node, host } = situation;
  const { software, hardware } = raidWork(situation);
  const { hardwareRAIDVolumes = [], softwareRAIDVolumes = [] } = host.spec.raid ?? {};
  const remove = { interface: 'raid', step: 'delete_configuration' };
  const create = { interface: 'raid', step: 'create_configuration' };
  const byAgent = (step: StepRequest): Preparation['raid'][number] => ({ ...step, raid_interface: 'agent' });
  const byController = (step: StepRequest): Preparation['raid'][number] => ({
    ...step,
    raid_interface: controllerInterface(node.driver) ?? '',
  });
  // An array is built only on disks without partitions.
  const mayHavePartitions = hardware || host.spec.automatedCleaningMode === 'disabled';
  const building = [...(mayHavePartitions ? [wipe] : []), create];
  const raid = [
    ...(software ? [byAgent(remove)] : []),
    ...(hardware && hardwareRAIDVolumes.length === 0 ? [byController(remove)] : []),
    // In one step, so that a layout that cannot be built deletes nothing.
    ...(hardware && hardwareRAIDVolumes.length > 0
      ? [byController({ ...create, args: { delete_existing: true } })]
      : []),
    ...(software && softwareRAIDVolumes.length > 0 ? building.map(byAgent) : []),
  ];
  return { fields: raidFields(situation), preparation: { bios: biosSteps(situation), raid } };
}

/**
 * Apply BIOS settings first: they need a restart, and booting the agent provides one. RAID comes before the image,
 * whose priority is 80.
 */
export function deployStepsOf(situation: NodeSituation): { fields: Partial<Node>; steps: StepRequest[] } {
  const fields = raidFields(situation);
  const bios = biosSteps(situation).map((step) => ({ ...step, priority: 150 }));
  const { target_raid_config: raid_config } = fields;
  if (!raid_config) return { fields, steps: bios };
  const raid = { interface: 'raid', priority: 95 };
  if (!raid_config.logical_disks) return { fields, steps: [...bios, { ...raid, step: 'delete_configuration' }] };
  const apply = { ...raid, step: 'apply_configuration', args: { raid_config, delete_existing: true } };
  const dirty = situation.node.disk_state !== 'clean';
  const wiping = raidWork(situation).hardware ? [{ ...wipe, priority: 94 }] : dirty ? [{ ...wipe, priority: 96 }] : [];
  return { fields, steps: [...bios, apply, ...wiping] };
}
