// Which hardware types and interfaces the settings allow, and which ones a node gets.

import type { Drivers, HardwareType } from '../interfaces/drivers.ts';
import { invalid } from '../model/errors.ts';
import { didYouMean } from '../model/nearest.ts';
import { type InterfaceFields, type InterfaceKind, interfaceKinds } from '../model/node.ts';
import type { Settings } from '../model/settings/index.ts';
import { isLinked } from '../model/settings/openstack.ts';
import { classicRefusal } from '../model/vendor-drivers.ts';
import { hardwareTypes, implementations } from './table.ts';

/** The hardware types and interfaces that exist only where the settings say whom to call. */
const conditions = new Map<string, { holds(settings: Settings): boolean; needs: string }>([
  ['hook', { holds: (all) => Boolean(all['driver_hook.command'] ?? all['driver_hook.url']), needs: '[driver_hook]' }],
  ['neutron', { holds: (all) => isLinked(all, 'neutron'), needs: '[neutron]' }],
  ['cinder', { holds: (all) => isLinked(all, 'cinder'), needs: '[cinder]' }],
]);

/** With a leading space; empty for what always exists. */
export function conditionOf(name: string): string {
  const needs = conditions.get(name)?.needs;
  return needs ? ` ${name} needs the settings in ${needs}.` : '';
}

function checkNames(setting: string, names: readonly string[], known: readonly string[]): void {
  const unknown = names.find((name) => !known.includes(name));
  if (unknown === undefined) return;
  throw invalid(
    `The setting ${setting} names "${unknown}", which is not available.${conditionOf(unknown)} Use: ${known.join(', ')}.`,
  );
}

export function available(table: object, settings: Settings): string[] {
  return Object.keys(table).filter((name) => conditions.get(name)?.holds(settings) ?? true);
}

export function enabledInterfaces(settings: Settings, kind: InterfaceKind): readonly string[] {
  const built = available(implementations[kind], settings);
  const enabled = settings[`enabled_${kind}_interfaces`] ?? built;
  const preferred = settings[`default_${kind}_interface`];
  checkNames(`enabled_${kind}_interfaces`, enabled, built);
  checkNames(`default_${kind}_interface`, preferred === null ? [] : [preferred], enabled);
  return enabled;
}

export function enabledTypeNames(settings: Settings): readonly string[] {
  const names = settings.enabled_hardware_types ?? available(hardwareTypes, settings);
  checkNames('enabled_hardware_types', names, available(hardwareTypes, settings));
  return names;
}

/** Refuses settings that name something unknown, or that leave a type without one of its interfaces. */
export function enabledTypes(settings: Settings): HardwareType[] {
  const names = enabledTypeNames(settings);
  return Object.entries(hardwareTypes)
    .filter(([name]) => names.includes(name))
    .map(([name, { interfaces, properties }]) => {
      const usable = (kind: InterfaceKind): string[] => {
        const enabled = enabledInterfaces(settings, kind);
        const fitting = interfaces[kind].filter((each) => enabled.includes(each));
        if (fitting.length === 0) {
          throw invalid(
            `The hardware type ${name} is left with no ${kind} interface. Add ${interfaces[kind].join(' or ')} to ` +
              `enabled_${kind}_interfaces, or leave ${name} out of enabled_hardware_types.`,
          );
        }
        const isDefault = (each: string): number => Number(each === settings[`default_${kind}_interface`]);
        return fitting.sort((a, b) => isDefault(b) - isDefault(a));
      };
      const byKind = (choose: (kind: InterfaceKind) => readonly string[]): HardwareType['interfaces'] =>
        Object.fromEntries(interfaceKinds.map((kind) => [kind, choose(kind)])) as HardwareType['interfaces'];
      const tolerated = name === 'fake-hardware' ? byKind((kind) => enabledInterfaces(settings, kind)) : undefined;
      return { name, interfaces: byKind(usable), tolerated, properties, vendor: {} };
    });
}

/** Why a node of this type cannot have that interface; undefined when it can. */
export function interfaceMismatch(type: HardwareType, kind: InterfaceKind, name: string): string | undefined {
  if ((type.tolerated ?? type.interfaces)[kind].includes(name)) return undefined;
  return (
    `${kind} interface implementation '${name}' is not supported by hardware type ${type.name}, or is not enabled. ` +
    `Set ${kind}_interface to one of: ${type.interfaces[kind].join(', ')}.${conditionOf(name)}`
  );
}

export function unknownType(types: readonly HardwareType[], driver: string): string {
  const names = types.map((type) => type.name);
  return (
    classicRefusal(driver) ??
    `No conductor service registered which supports driver ${driver}. ` +
      `The enabled hardware types are: ${names.join(', ')}.${didYouMean(driver, names)}`
  );
}

export function interfaceResolver(types: readonly HardwareType[], settings: Settings): Drivers['resolveInterfaces'] {
  return (driver, chosen) => {
    const type = types.find((each) => each.name === driver);
    if (!type) throw invalid(unknownType(types, driver));
    const entries = interfaceKinds.map((kind) => {
      const name = chosen[`${kind}_interface`] ?? settings[`default_${kind}_interface`] ?? type.interfaces[kind][0];
      const problem = interfaceMismatch(type, kind, name ?? '');
      if (problem) throw invalid(problem);
      return [`${kind}_interface`, name];
    });
    return Object.fromEntries(entries) as InterfaceFields;
  };
}
