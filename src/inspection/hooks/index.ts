import { breathe } from '../../base/background.ts';
import { invalid } from '../../model/errors.ts';
import { didYouMean } from '../../model/nearest.ts';
import type { Settings } from '../../model/settings/index.ts';
import type { InspectionDraft } from '../kit/draft.ts';
import { raidDevice, rootDevice } from './disks.ts';
import type { Hook, HookInput } from './hook.ts';
import { lldp, localLinkConnection, physicalNetwork, portsHook, validateInterfaces } from './network.ts';
import { extraHardware, ramdiskError } from './plugin-data.ts';
import { accelerators, architecture, bootMode, cpuCapabilities, cpus, memory, pciDevices } from './properties.ts';

const hooks = new Map<string, Hook>([
  ['accelerators', accelerators],
  ['architecture', architecture],
  ['boot-mode', bootMode],
  ['cpu-capabilities', cpuCapabilities],
  ['cpus', cpus],
  ['extra-hardware', extraHardware],
  ['local-link-connection', localLinkConnection],
  ['memory', memory],
  ['parse-lldp', lldp],
  ['pci-devices', pciDevices],
  ['physical-network', physicalNetwork],
  ['ports', portsHook],
  ['raid-device', raidDevice],
  ['ramdisk-error', ramdiskError],
  ['root-device', rootDevice],
  ['validate-interfaces', validateInterfaces],
]);

export const hookNames: readonly string[] = [...hooks.keys()];

/**
 * Looks up hooks by name. `where` names the list in errors. Refuses an unknown hook, or one whose `needs` is missing.
 */
export function resolveHooks(names: readonly string[], settings: Settings, where: string): Hook[] {
  const expanded = names.flatMap((name) => {
    if (name === '$default_hooks') return settings['inspector.default_hooks'];
    return name === '$default_inspection_hooks' ? settings['redfish.default_inspection_hooks'] : name;
  });
  return [...new Set(expanded)].map((name, index, all) => {
    const hook = hooks.get(name);
    if (!hook) throw invalid(`Unknown hook "${name}" in ${where}.${didYouMean(name, hookNames)}`);
    if (hook.needs && !all.slice(0, index).includes(hook.needs)) {
      throw invalid(`The hook "${name}" in ${where} needs "${hook.needs}". List that one before it.`);
    }
    return hook;
  });
}

export function configuredHooks(source: HookInput['source'], settings: Settings): Hook[] {
  const name = source === 'agent' ? 'inspector.hooks' : 'redfish.inspection_hooks';
  return resolveHooks(settings[name], settings, `the setting ${name}`);
}

export async function runHooks(draft: InspectionDraft, chosen: readonly Hook[], input: HookInput): Promise<void> {
  for (const hook of [...chosen.filter((each) => each.early), ...chosen.filter((each) => !each.early)]) {
    await breathe();
    hook.run(draft, input);
  }
}
