// The data migration from classic drivers to hardware types. It decides per driver, not per node.
import { enabledInterfaces, enabledTypeNames } from '../drivers/enabled.ts';
import { bmcAddress } from '../drivers/index.ts';
import { classicDriverNames, classicDrivers, currentInterface, mandatoryKinds } from '../model/classic-drivers.ts';
import { summarise } from '../model/event.ts';
import { type InterfaceKind, interfaceKinds, type Node } from '../model/node.ts';
import type { Settings } from '../model/settings/index.ts';
import { flag } from '../model/settings/kinds.ts';
import { commandFor, lacksCounterpart, vendorOf } from '../model/vendor-drivers.ts';
import type { Transaction } from '../store/store.ts';
import type { DataMigration } from './data-migrations.ts';
import { renameKeys } from './driver-info.ts';

const name = 'migrate_to_hardware_types';
const resetOption = 'reset_unsupported_interfaces';

/** Even with classic drivers, network and storage were chosen per node. */
const migratedKinds = interfaceKinds.filter((kind) => kind !== 'network' && kind !== 'storage');

/** The interfaces that stand for a classic driver, under today's names. */
export function interfacesOf(driver: string, inBandInspection: boolean): Map<InterfaceKind, string> {
  const classic = classicDrivers.get(driver);
  if (!classic) return new Map();
  const inspect = classic.inspectsIfEnabled && inBandInspection ? 'agent' : classic.interfaces.inspect;
  const given: Partial<Record<InterfaceKind, string>> = { ...classic.interfaces, inspect };
  const today = (kind: InterfaceKind, old = `no-${kind}`): string =>
    old === 'idrac' ? 'idrac-redfish' : currentInterface(classic.type, kind, old);
  return new Map(migratedKinds.map((kind) => [kind, today(kind, given[kind])]));
}

export type DriverDecision = { change: Partial<Node>; reset: string[] } | { obstacles: string[] };

export function decide(driver: string, settings: Settings, mayReset: boolean): DriverDecision {
  const type = classicDrivers.get(driver)?.type ?? driver;
  if (lacksCounterpart(driver)) {
    return { obstacles: [`No value of enabled_hardware_types has its vendor's protocol. Run: ${commandFor(driver)}`] };
  }
  if (!enabledTypeNames(settings).includes(type)) {
    return { obstacles: [`The hardware type ${type} is not enabled: add it to enabled_hardware_types.`] };
  }
  const change: Partial<Node> = { driver: type };
  const [obstacles, reset]: [string[], string[]] = [[], []];
  for (const [kind, wanted] of interfacesOf(driver, enabledInterfaces(settings, 'inspect').includes('agent'))) {
    const [enabled, setting, none] = [enabledInterfaces(settings, kind), `enabled_${kind}_interfaces`, `no-${kind}`];
    const optional = wanted !== none && !mandatoryKinds.some((each) => each === kind);
    const problem = `The ${kind} interface ${wanted} is not enabled: add it to ${setting}`;
    change[`${kind}_interface`] = enabled.includes(wanted) ? wanted : none;
    if (enabled.includes(wanted)) continue;
    if (!optional) obstacles.push(`${problem}.`);
    else if (!mayReset) obstacles.push(`${problem}, or give --option ${name}.${resetOption}=true to use ${none}.`);
    else if (enabled.includes(none)) reset.push(`${none} in place of ${wanted}, which is not in ${setting}`);
    else obstacles.push(`${problem}, or add ${none} there.`);
  }
  if (change.console_interface === 'no-console') change.console_enabled = false;
  return obstacles.length > 0 ? { obstacles } : { change, reset };
}

async function migrateSome(tx: Transaction, driver: string, change: Partial<Node>, limit: number): Promise<number> {
  await tx.exclusive(name);
  const chosen = await tx.nodes.list({ where: { driver }, limit, columns: ['id'] });
  const id = { in: chosen.map((node) => node.id) };
  const count = await tx.nodes.updateWhere({ driver, id }, change);
  const prefix = vendorOf(driver)?.prefix ?? null;
  for (const node of await tx.nodes.list({ where: { id, driver: change.driver } })) {
    const driver_info = renameKeys(node.driver_info, prefix, 'redfish');
    const bmc_address = bmcAddress({ ...node, driver_info });
    if (driver_info === node.driver_info && bmc_address === node.bmc_address)
      await tx.events.add('node', node, summarise(node));
    else await tx.nodes.update(node.uuid, { driver_info, bmc_address });
  }
  return count;
}

export const toHardwareTypes: DataMigration = {
  name,
  options: { [resetOption]: flag(false, 'Give an optional interface that is not enabled its no-* form.') },
  async begin(context) {
    const { store, settings, options } = context;
    const counts = await store.nodes.countBy('driver', { driver: { in: classicDriverNames } });
    const todo = new Map<string, Partial<Node>>();
    for (const [driver, count] of counts) {
      const decision = decide(driver, settings, options[resetOption] === true);
      const nodes = `${count === 1 ? 'the node' : `the ${count} nodes`} with driver ${driver}`;
      if ('obstacles' in decision) {
        context.warn(`Skipped ${nodes}. ${decision.obstacles.join(' ')}`);
        continue;
      }
      todo.set(driver, decision.change);
      for (const each of decision.reset) context.warn(`For ${nodes}: ${each}.`);
      if (vendorOf(driver)) {
        context.warn(
          `For ${nodes}: Redfish takes the place of WS-Man, and checks the BMC's certificate. ` +
            'Set redfish.verify_ca, or driver_info.redfish_verify_ca.',
        );
      }
    }
    return {
      total: [...counts.values()].reduce((sum, count) => sum + count, 0),
      async batch(limit) {
        for (const [driver, change] of todo) {
          const count = await store.transaction((tx) => migrateSome(tx, driver, change, limit));
          if (count > 0) return count;
          todo.delete(driver);
        }
        return 0;
      },
    };
  },
};
