// Translates Ironic's settings into ours. Most have the same name and syntax; this file handles the rest.

import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { isTrue } from '../base/json.ts';
import { messageOf } from '../base/text.ts';
import { interfacesOf } from '../data-migrations/hardware-types.ts';
import { available } from '../drivers/enabled.ts';
import { hardwareTypes, implementations } from '../drivers/table.ts';
import { classicDrivers, currentInterface } from '../model/classic-drivers.ts';
import { type InterfaceKind, interfaceKinds } from '../model/node.ts';
import { defaultSettings, type SettingName, settingTable } from '../model/settings/index.ts';
import { list } from '../model/settings/kinds.ts';
import { isLinked, openstackSections } from '../model/settings/openstack.ts';
import { lacksCounterpart, vendorOf } from '../model/vendor-drivers.ts';
import { checkStepSettings } from '../steps/requested-steps.ts';
import { expand } from './ini.ts';
import { misspeltValues } from './misspelt.ts';

export type SettingValue = string | number | boolean | readonly string[];

export interface Translation {
  settings: Map<string, SettingValue>;
  /** Settings that were carried over with a change. */
  notes: string[];
  /** Settings that were not, each with the reason. */
  leftOut: string[];
  /** Misspelt values. If there is one, the settings must not be used. */
  mistakes: string[];
}

/** Names that Ironic has used at some time. Where a file has both, today's wins. */
const renamed = new Map<string, SettingName>([
  ['conductor.clean_nodes', 'conductor.automated_clean'],
  ['conductor.inspect_timeout', 'conductor.inspect_wait_timeout'],
  ['deploy.erase_devices_iterations', 'deploy.shred_random_overwrite_iterations'],
  ['agent.heartbeat_timeout', 'api.ramdisk_heartbeat_timeout'],
  ['ipmi.retry_timeout', 'ipmi.command_retry_timeout'],
  ['pxe.pxe_append_params', 'pxe.kernel_append_params'],
  ['neutron.cleaning_network_uuid', 'neutron.cleaning_network'],
  ['neutron.provisioning_network_uuid', 'neutron.provisioning_network'],
  ['neutron.request_timeout', 'neutron.timeout'],
  ['ssl.cert_file', 'api.cert_file'],
  ['ssl.key_file', 'api.key_file'],
  ['ssl.ca_file', 'api.client_ca_file'],
  ['keystone_authtoken.auth_uri', 'keystone_authtoken.www_authenticate_uri'],
  ['keystone_authtoken.http_connect_timeout', 'keystone_authtoken.timeout'],
  ...openstackSections.flatMap((section): [string, SettingName][] => [
    [`${section}.auth_plugin`, `${section}.auth_type`],
    [`${section}.user_name`, `${section}.username`],
    [`${section}.tenant_name`, `${section}.project_name`],
    [`${section}.tenant_id`, `${section}.project_id`],
  ]),
]);

const ownLiveness = "Wrought's default resumes a dead conductor's work sooner";
/** Settings that are not carried over, even where we have one of the same name, each with the reason. */
const withheld = new Map([
  ['database.connection', "this is Ironic's database. Give it to `wrought import-ironic`"],
  ['log_file', "this is Ironic's log. Choose another file"],
  ['conductor.heartbeat_interval', ownLiveness],
  ['conductor.heartbeat_timeout', ownLiveness],
  ['glance.num_retries', 'work waits for Glance, as long as openstack.outage_timeout says'],
  ['glance.swift_temp_url_expected_download_start_delay', 'a temporary URL is made just before the download'],
  ['conductor.configdrive_swift_temp_url_duration', 'a config drive stays in Swift until its tenant goes'],
  ['allow_image_access_via_auth_token', "an image that a project names is always checked against the node's project"],
  ['api.host_ip', 'use `wrought serve --listen HOST:PORT`'],
  ['api.port', 'use `wrought serve --listen HOST:PORT`'],
  ['state_path', 'use `wrought serve --data-dir DIR`'],
  ...['my_ip', 'deploy.http_url', 'conductor.api_url', 'service_catalog.endpoint_override'].map(
    (name) => [name, 'see machines.listen and machines.url'] as const,
  ),
]);

const isOurs = (name: string): name is SettingName => Object.hasOwn(settingTable, name);
const itemsOf = (text = ''): readonly string[] => list([], '').parse(text);

/** Throws the same error as the service would at start-up. */
function valueOf(name: SettingName, text: string): SettingValue {
  const parsed: unknown = settingTable[name].parse(text);
  if (name.endsWith('_priority_override')) checkStepSettings({ ...defaultSettings, [name]: parsed });
  const isWords = Array.isArray(parsed) && parsed.every((each) => typeof each === 'string');
  return isWords || typeof parsed === 'number' || typeof parsed === 'boolean' ? parsed : text;
}

function todays(kind: InterfaceKind, name: string): string {
  return name === 'idrac' || name === 'idrac-wsman' ? 'idrac-redfish' : currentInterface('', kind, name);
}

/** Adjusts the enabled types and interfaces so that the service starts, and the driver migration has what it needs. */
function settleDrivers(conf: ReadonlyMap<string, string>, { settings, notes, leftOut }: Translation): void {
  const listed = (name: string): readonly string[] | undefined => settings.get(name) as readonly string[] | undefined;
  const replace = (name: string, wanted: readonly string[], available: readonly string[]): void => {
    const before = listed(name) ?? [];
    const after = [...new Set(wanted)].filter((each) => available.includes(each));
    const [gone, added] = [
      before.filter((each) => !after.includes(each)),
      after.filter((each) => !before.includes(each)),
    ];
    const changes = [gone.length > 0 && `without ${gone.join(', ')}`, added.length > 0 && `with ${added.join(', ')}`];
    if (changes.some(Boolean)) notes.push(`${name}: ${changes.filter(Boolean).join(', and ')}.`);
    settings.set(name, after);
  };
  const classics = itemsOf(conf.get('enabled_drivers')).filter((name) => classicDrivers.has(name));
  const migrating = classics.filter((name) => !lacksCounterpart(name));
  const inBand = isTrue(conf.get('inspector.enabled'));

  const given = listed('enabled_hardware_types');
  const wanted = [...(given ?? []), ...classics].map((name) =>
    migrating.includes(name) ? (classicDrivers.get(name)?.type ?? name) : (vendorOf(name)?.successors[0] ?? name),
  );
  if (given) replace('enabled_hardware_types', wanted, available(hardwareTypes, defaultSettings));
  const types = listed('enabled_hardware_types') ?? available(hardwareTypes, defaultSettings);

  for (const kind of interfaceKinds) {
    const [name, defaultName] = [`enabled_${kind}_interfaces`, `default_${kind}_interface`];
    const built = available(implementations[kind], { ...defaultSettings, ...Object.fromEntries(settings) });
    const preferred = settings.has(defaultName) ? todays(kind, String(settings.get(defaultName))) : undefined;
    if (preferred !== undefined && built.includes(preferred)) settings.set(defaultName, preferred);
    else if (settings.delete(defaultName)) leftOut.push(`${defaultName}: Wrought has no such interface.`);
    const enabled = listed(name);
    if (!enabled) {
      // With classic drivers this was a switch of its own, and off by default.
      if (kind === 'inspect' && classics.length > 0 && !inBand) {
        settings.set(
          name,
          built.filter((each) => each !== 'agent' || each === preferred),
        );
        notes.push(`${name}: without agent, since inspector.enabled is not true.`);
      }
      continue;
    }
    const names = [
      ...enabled.map((each) => todays(kind, each)),
      ...migrating.flatMap((driver) => interfacesOf(driver, inBand).get(kind) ?? []),
      ...(preferred === undefined ? [] : [preferred]),
    ];
    for (const type of types) {
      const offered: readonly string[] = hardwareTypes[type]?.interfaces[kind] ?? [];
      if (!offered.some((each) => names.includes(each)))
        names.push(offered.find((each) => each === `no-${kind}`) ?? offered[0] ?? '');
    }
    replace(name, names, built);
  }
}

/** Writes down two defaults of Ironic's that are not ours. */
function settleNeutron(conf: ReadonlyMap<string, string>, { settings, notes }: Translation): void {
  if (!isLinked({ ...defaultSettings, ...Object.fromEntries(settings) }, 'neutron')) return;
  const enabled = (settings.get('enabled_network_interfaces') ?? ['flat']) as readonly string[];
  const defaults = {
    default_network_interface: ['flat', 'neutron'].find((name) => enabled.includes(name)),
    'pxe.tftp_server': conf.get('my_ip'),
  };
  for (const [name, value] of Object.entries(defaults)) {
    if (!value || settings.has(name)) continue;
    settings.set(name, value);
    notes.push(`${name}: ${value}, which was Ironic's default.`);
  }
}

/** Ironic's auth_section may name any section. One that we don't have is copied into those that name it. */
function withAuthSectionsCopied(original: ReadonlyMap<string, string>): Map<string, string> {
  const conf = new Map(original);
  for (const section of openstackSections) {
    const from = original.get(`${section}.auth_section`)?.toLowerCase();
    if (!from || openstackSections.some((each) => each === from)) continue;
    conf.delete(`${section}.auth_section`);
    for (const [name, value] of original) {
      if (!name.startsWith(`${from}.`)) continue;
      conf.set(section + name.slice(from.length), value);
      conf.delete(name);
    }
  }
  return conf;
}

/** Ironic finds its policy beside ironic.conf even when no setting names it, so the new settings must. */
function settlePolicy(conf: ReadonlyMap<string, string>, folder: string, { settings, notes }: Translation): void {
  const paths = (name: string, usual: string[]): string[] =>
    conf.get(name)
      ? itemsOf(conf.get(name)).map((path) => resolve(folder, path))
      : usual.map((path) => resolve(folder, path)).filter(existsSync);
  const [file] = paths('oslo_policy.policy_file', ['policy.yaml', 'policy.json']);
  const folders = paths('oslo_policy.policy_dirs', ['policy.d']);
  if (file) settings.set('oslo_policy.policy_file', file);
  if (folders.length > 0) settings.set('oslo_policy.policy_dirs', folders);
  if (file || folders.length > 0)
    notes.push('oslo_policy: the policy stays where it is. `wrought doctor` says if a rule cannot be honoured.');
}

/** `folder` is that of ironic.conf. */
export function translateSettings(original: ReadonlyMap<string, string>, folder?: string): Translation {
  const conf = withAuthSectionsCopied(original);
  const mistakes = misspeltValues(conf, (name) => renamed.get(name) ?? name);
  const result: Translation = { settings: new Map(), notes: [], leftOut: [], mistakes };
  const { settings, notes, leftOut } = result;
  // Keystone is Ironic's default.
  const usedKeystone = !/^(noauth|http_basic)$/i.test(conf.get('auth_strategy') ?? '');
  for (const [given, written] of conf) {
    const name = renamed.get(given) ?? given;
    if (['enabled_drivers', 'inspector.enabled'].includes(given) || (given === 'auth_strategy' && usedKeystone))
      continue;
    if (given === 'conductor.automatic_lessee') {
      if (written && !isTrue(written)) notes.push('conductor.automatic_lessee_source: none, from automatic_lessee.');
    } else if (/^oslo_policy\.policy_(file|dirs)$/.test(given)) {
      if (!usedKeystone) leftOut.push(`${given}: it counts only with Keystone.`);
    } else if (given === 'debug') {
      if (isTrue(written)) settings.set('log_level', 'debug');
    } else if (withheld.has(given)) leftOut.push(`${given}: ${withheld.get(given)}.`);
    else if (!isOurs(name)) leftOut.push(`${given}: no counterpart.`);
    else if (name !== given && conf.has(name)) leftOut.push(`${given}: ${name} is set too.`);
    else if (written === '') leftOut.push(`${given}: it is empty, so the default holds.`);
    else {
      try {
        settings.set(name, valueOf(name, expand(conf, given)));
        if (name !== given) notes.push(`${name}: from ${given}.`);
      } catch (error) {
        leftOut.push(`${given}: ${messageOf(error).replace(/\.$/, '')}.`);
      }
    }
  }
  if (!isTrue(conf.get('conductor.automatic_lessee') || 'true'))
    settings.set('conductor.automatic_lessee_source', 'none');
  if (usedKeystone) {
    if (folder !== undefined) settlePolicy(conf, folder, result);
    const knowsKeystone = ['auth_type', 'auth_section'].some((name) => settings.has(`keystone_authtoken.${name}`));
    settings.set('auth_strategy', [knowsKeystone ? 'keystone' : 'token']);
    if (!knowsKeystone)
      notes.push(
        'auth_strategy: token, since [keystone_authtoken] has no auth_type. Add it and set keystone, or make tokens with `wrought token create`.',
      );
  }
  settleDrivers(conf, result);
  settleNeutron(conf, result);
  return result;
}
