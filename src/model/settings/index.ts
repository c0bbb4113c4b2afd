import { apiSettings } from './api.ts';
import { authSettings } from './auth.ts';
import { cinderNovaSettings } from './cinder-nova.ts';
import { clusterSettings } from './cluster.ts';
import { diskSettings } from './disks.ts';
import { glanceSwiftSettings } from './glance-swift.ts';
import { hardwareSettings } from './hardware.ts';
import { hookSettings } from './hooks.ts';
import { hostSettings } from './hosts.ts';
import { imageSettings } from './images.ts';
import { inspectionSettings } from './inspection.ts';
import { keystoneSettings } from './keystone.ts';
import { netbootSettings } from './netboot.ts';
import { networkSettings } from './networks.ts';
import { neutronSettings } from './neutron.ts';
import { openstackSettings } from './openstack.ts';
import { serviceSettings } from './service.ts';
import { stepSettings } from './steps.ts';

/** Every setting, by `section.name`. Where Ironic has the same one, it has Ironic's name and syntax. */
export const settingTable = {
  ...serviceSettings,
  ...apiSettings,
  ...authSettings,
  ...keystoneSettings,
  ...clusterSettings,
  ...stepSettings,
  ...hostSettings,
  ...hardwareSettings,
  ...imageSettings,
  ...glanceSwiftSettings,
  ...diskSettings,
  ...inspectionSettings,
  ...netbootSettings,
  ...networkSettings,
  ...neutronSettings,
  ...cinderNovaSettings,
  ...hookSettings,
  ...openstackSettings,
};

export type SettingName = keyof typeof settingTable;
export type Settings = { readonly [Name in SettingName]: (typeof settingTable)[Name]['default'] };

export const defaultSettings = Object.fromEntries(
  Object.entries(settingTable).map(([name, setting]) => [name, setting.default]),
) as Settings;
