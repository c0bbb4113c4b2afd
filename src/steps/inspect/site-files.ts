// The files that inspection settings name. They are read at each use, so an edit needs no restart.
import { readFile } from 'node:fs/promises';
import { decodeText } from '../../base/decode-text.ts';
import type { JsonObject } from '../../base/json.ts';
import { messageOf } from '../../base/text.ts';
import { configuredHooks } from '../../inspection/hooks/index.ts';
import { isNetwork } from '../../inspection/kit/addresses.ts';
import { objectsAt, stringAt, type Value } from '../../inspection/kit/values.ts';
import { type Rule, readRule } from '../../inspection/rules/check.ts';
import type { Settings } from '../../model/settings/index.ts';

async function readYaml<T>(
  settings: Settings,
  name: 'inspection_rules.built_in_rules' | 'inspector.known_accelerators',
  signal: AbortSignal | undefined,
  read: (document: Value) => T,
): Promise<T | undefined> {
  const path = settings[name];
  if (path === null) return undefined;
  try {
    const { parse } = await import('yaml');
    return read(parse(decodeText(await readFile(path, { signal }))) as Value);
  } catch (error) {
    // After its first line a YAML error quotes the file, which may hold passwords.
    const [reason] = messageOf(error).split('\n');
    throw new Error(`The file ${path} (setting ${name}) cannot be used: ${reason}`);
  }
}

export async function builtInRules(settings: Settings, signal?: AbortSignal): Promise<Rule[]> {
  const rules = await readYaml(settings, 'inspection_rules.built_in_rules', signal, (document) => {
    if (document !== null && !Array.isArray(document)) throw new Error('It must hold a list of rules.');
    return (document ?? []).map((rule, index) => {
      try {
        return readRule(rule, `built-in-${index + 1}`, { builtIn: true });
      } catch (error) {
        throw new Error(`Rule ${index + 1}: ${messageOf(error)}`, { cause: error });
      }
    });
  });
  return rules ?? [];
}

export function knownAccelerators(settings: Settings, signal?: AbortSignal): Promise<JsonObject[] | undefined> {
  return readYaml(settings, 'inspector.known_accelerators', signal, (document) => {
    const devices = objectsAt(document, 'pci_devices');
    if (devices.length > 0 && devices.every((each) => stringAt(each, 'vendor_id') && stringAt(each, 'device_id')))
      return devices;
    throw new Error('It must hold a list "pci_devices", each with a vendor_id and a device_id in quotes.');
  });
}

/** For start-up: a mistake here should stop the service, not the first inspection. */
export async function checkInspectionSettings(settings: Settings): Promise<void> {
  configuredHooks('agent', settings);
  configuredHooks('bmc', settings);
  const wrong = Object.keys(settings['inspector.physical_network_cidr_map']).find((network) => !isNetwork(network));
  if (wrong)
    throw new Error(`inspector.physical_network_cidr_map has "${wrong}", which is no network such as 10.1.0.0/16.`);
  if (settings['auto_discovery.enabled'] && settings['auto_discovery.driver'] === null) {
    throw new Error('auto_discovery.enabled needs auto_discovery.driver: set it to the driver that new nodes get.');
  }
  await builtInRules(settings);
  await knownAccelerators(settings);
}
