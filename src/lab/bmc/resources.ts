// The tree that GET shows, derived from the BMC's state each time.
import { biosResources } from './bios.ts';
import { bootProgress } from './boot-progress.ts';
import { componentPaths, components } from './components.ts';
import { eventResources } from './events.ts';
import { firmwareResources } from './firmware.ts';
import { resets } from './power.ts';
import { raidResources } from './raid.ts';
import { type BmcResource, collection, healthy, link, resource } from './schema.ts';
import { type BmcState, bootModes, bootRepeats, bootTargets, paths } from './state.ts';
import { taskResources } from './tasks.ts';

export function resources(state: BmcState): BmcResource[] {
  const raid = raidResources(state);
  return [
    serviceRoot(state),
    ...collection(`${paths.root}/Systems`, 'ComputerSystem', [system(state)]),
    ...collection(`${paths.root}/Managers`, 'Manager', [manager(state)]),
    ...collection(`${paths.root}/Chassis`, 'Chassis', [chassis(state)]),
    ...collection(`${paths.manager}/VirtualMedia`, 'VirtualMedia', [cdDrive(state)]),
    resource(paths.secureBoot, 'SecureBoot.v1_0_0', 'Secure boot', { SecureBootEnable: state.secureBoot }),
    ...components(state.hardware, raid.slice(0, 1)),
    ...raid.slice(1),
    ...[biosResources, firmwareResources, taskResources, eventResources].flatMap((part) => part(state)),
  ];
}

function serviceRoot({ hardware }: BmcState): BmcResource {
  return resource(paths.root, 'ServiceRoot.v1_5_0', 'Service root', {
    Id: 'RootService',
    RedfishVersion: '1.11.0',
    Vendor: hardware.manufacturer,
    Product: 'Lab BMC',
    ProtocolFeaturesSupported: { ExpandQuery: { NoLinks: true, Levels: true, MaxLevels: 1 } },
    Systems: link(`${paths.root}/Systems`),
    Managers: link(`${paths.root}/Managers`),
    Chassis: link(`${paths.root}/Chassis`),
    Registries: link(paths.registries),
    UpdateService: link(paths.updateService),
    Tasks: link(paths.taskService),
    EventService: link(paths.eventService),
    SessionService: link(paths.sessionService),
    Links: { Sessions: link(paths.sessions) },
  });
}

function nameplate({ hardware, machine, faults }: BmcState) {
  return {
    Manufacturer: hardware.manufacturer,
    Model: hardware.model,
    SerialNumber: faults.identity?.serial ?? hardware.serial,
    PowerState: machine.isOn() ? 'On' : 'Off',
    Status: { ...healthy, HealthRollup: 'OK' },
  };
}

function system(state: BmcState): BmcResource {
  const { hardware, faults } = state;
  return resource(paths.system, 'ComputerSystem.v1_12_0', hardware.name, {
    ...nameplate(state),
    SystemType: 'Physical',
    AssetTag: state.assetTag,
    ...(state.startedAt && { LastResetTime: state.startedAt }),
    BootProgress: bootProgress(state),
    UUID: faults.identity?.uuid ?? hardware.uuid,
    BiosVersion: state.firmware.bios,
    Bios: link(paths.bios),
    IndicatorLED: state.indicator,
    Boot: {
      ...state.boot,
      'BootSourceOverrideTarget@Redfish.AllowableValues': bootTargets,
      'BootSourceOverrideEnabled@Redfish.AllowableValues': [...bootRepeats],
      'BootSourceOverrideMode@Redfish.AllowableValues': Object.keys(bootModes),
    },
    SecureBoot: link(paths.secureBoot),
    ProcessorSummary: { Count: 1, LogicalProcessorCount: hardware.cpus, Status: healthy },
    MemorySummary: { TotalSystemMemoryGiB: hardware.memoryMib / 1024, Status: healthy },
    ...Object.fromEntries(Object.entries(componentPaths).map(([name, path]) => [name, link(path)])),
    Links: { ManagedBy: [link(paths.manager)], Chassis: [link(paths.chassis)] },
    Actions: {
      '#ComputerSystem.Reset': { target: paths.reset, 'ResetType@Redfish.AllowableValues': Object.keys(resets) },
      Oem: { '#Lab.AddDisk': { target: paths.addDisk }, '#Lab.RemoveDisk': { target: paths.removeDisk } },
    },
  });
}

function manager({ hardware, firmware }: BmcState): BmcResource {
  return resource(paths.manager, 'Manager.v1_5_0', 'Manager', {
    ManagerType: 'BMC',
    Manufacturer: hardware.manufacturer,
    Model: 'Lab BMC',
    FirmwareVersion: firmware.bmc,
    Status: healthy,
    VirtualMedia: link(`${paths.manager}/VirtualMedia`),
    Actions: { '#Manager.Reset': { target: paths.resetManager } },
    Links: { ManagerForServers: [link(paths.system)], ManagerForChassis: [link(paths.chassis)] },
  });
}

function chassis(state: BmcState): BmcResource {
  return resource(paths.chassis, 'Chassis.v1_10_0', 'Chassis', {
    ...nameplate(state),
    ChassisType: 'RackMount',
    NetworkAdapters: link(paths.adapters),
    Links: { ComputerSystems: [link(paths.system)], ManagedBy: [link(paths.manager)] },
  });
}

function cdDrive({ medium }: BmcState): BmcResource {
  return resource(paths.cd, 'VirtualMedia.v1_3_0', 'Virtual CD', {
    MediaTypes: ['CD', 'DVD'],
    Image: medium,
    Inserted: medium !== null,
    ConnectedVia: medium === null ? 'NotConnected' : 'URI',
    WriteProtected: true,
    Actions: {
      '#VirtualMedia.InsertMedia': { target: paths.insertMedia },
      '#VirtualMedia.EjectMedia': { target: paths.ejectMedia },
    },
  });
}
