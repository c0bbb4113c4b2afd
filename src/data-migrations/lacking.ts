// Finds the drivers and interfaces that an imported node needs, and that this service lacks or has not enabled.
import { conditionOf, interfaceMismatch } from '../drivers/enabled.ts';
import { hardwareTypes, implementations } from '../drivers/table.ts';
import type { HardwareType } from '../interfaces/drivers.ts';
import { classicDrivers } from '../model/classic-drivers.ts';
import { type InterfaceFields, type InterfaceKind, interfaceKinds, type Node } from '../model/node.ts';
import { commandFor, lacksCounterpart, vendorOf } from '../model/vendor-drivers.ts';

export type Equipment = Pick<Node, 'driver'> & InterfaceFields;

export const isBuilt = (kind: InterfaceKind, name: string): boolean => Object.hasOwn(implementations[kind], name);

function aboutDriver(driver: string, isEnabled: boolean): string[] {
  if (isEnabled || (classicDrivers.has(driver) && !lacksCounterpart(driver))) return [];
  if (Object.hasOwn(hardwareTypes, driver)) return [`The hardware type ${driver} is not in enabled_hardware_types.`];
  const advice = vendorOf(driver) ? `Run: ${commandFor(driver)}.` : 'Give the node a hardware type that it has.';
  return [`Wrought has no driver ${driver}. ${advice}`];
}

/** A sentence or two for each thing; none for a classic driver that only waits for its migration. */
export function missingSupport(node: Equipment, types: readonly HardwareType[]): string[] {
  const type = types.find((each) => each.name === node.driver);
  const reasons = aboutDriver(node.driver, type !== undefined);
  const absent: string[] = [];
  for (const kind of type ? interfaceKinds : (['network', 'storage'] as const)) {
    const name = node[`${kind}_interface`];
    const isOffered = types.some((each) => each.interfaces[kind].includes(name));
    if (!isBuilt(kind, name)) absent.push(`${kind}_interface ${name}`);
    else if (type && interfaceMismatch(type, kind, name))
      reasons.push(
        `${kind}_interface ${name} is not in enabled_${kind}_interfaces, or does not fit ${type.name}.${conditionOf(name)}`,
      );
    else if (!type && !isOffered && conditionOf(name))
      reasons.push(`${kind}_interface ${name} is not enabled.${conditionOf(name)}`);
  }
  if (absent.length === 0) return reasons;
  const advice = absent.some((each) => each.includes(' idrac')) ? `Run: ${commandFor('idrac')}.` : 'Choose another.';
  return [...reasons, `Wrought has no ${absent.join(', ')}. ${advice}`];
}
