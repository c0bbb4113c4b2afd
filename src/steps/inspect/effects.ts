// Turns what hooks and rules decided into the effects that store it.

import { isDeepStrictEqual } from 'node:util';
import { hardwareDifferences } from '../../inspection/differences.ts';
import type { Findings } from '../../inspection/kit/draft.ts';
import { editedFields, type PathEdit } from '../../inspection/kit/values.ts';
import type { Changes } from '../../inspection/process.ts';
import { ruleLabel } from '../../inspection/rules/apply.ts';
import type { Effect, StepContext } from '../../interfaces/step.ts';
import { afterEdit } from '../../model/disks/record.ts';
import { type InterfaceFields, interfaceKinds, type Node } from '../../model/node.ts';
import type { HistoryEvent, InventoryRecord } from '../../model/resources.ts';

export function event(severity: HistoryEvent['severity'], text: string, event_type = 'inspection'): Effect {
  return { kind: 'history', severity, event: text, event_type };
}

/** With a new driver, an interface that no rule chose stays if it fits, and else becomes that driver's default. */
function interfacesFor(node: Node, change: Partial<Node>, drivers: StepContext['drivers']): InterfaceFields {
  const driver = change.driver ?? node.driver;
  const fits = (field: keyof InterfaceFields): boolean => {
    try {
      return Boolean(drivers.resolveInterfaces(driver, { [field]: node[field] }));
    } catch {
      return false;
    }
  };
  const chosen = interfaceKinds.map((kind) => {
    const field = `${kind}_interface` as const;
    if (field in change) return [field, change[field]];
    // A discovered node starts with a placeholder driver. Nobody chose its `fake` and `no-` interfaces.
    const kept = driver === node.driver || (fits(field) && !/^(fake|no-)/.test(node[field]));
    return [field, kept ? node[field] : null];
  });
  return drivers.resolveInterfaces(driver, Object.fromEntries(chosen) as Partial<InterfaceFields>);
}

/** The edits as a change to that node, with the fields that follow from them. Refuses a driver that isn't enabled. */
export function changeFromEdits(
  node: Node,
  edits: readonly PathEdit[],
  drivers: StepContext['drivers'],
): Partial<Node> {
  const change = editedFields(node, edits);
  const fields = Object.keys(change);
  if (fields.some((field) => field === 'driver' || field.endsWith('_interface'))) {
    Object.assign(change, interfacesFor(node, change, drivers));
  }
  if (fields.includes('driver') || fields.includes('driver_info')) {
    change.bmc_address = drivers.bmcAddress({ ...node, ...change });
  }
  return change;
}

export function changeEffects(changes: Changes, drivers: StepContext['drivers']): Effect[] {
  const effects: Effect[] = [
    ...changes.removedPorts.map(({ uuid }): Effect => ({ kind: 'delete-port', uuid })),
    ...changes.changedPorts.map((port): Effect => ({ kind: 'update-port', ...port })),
    ...changes.addedPorts.map((port): Effect => ({ kind: 'add-port', port })),
  ];
  if (changes.node.length > 0)
    effects.push({
      kind: 'node',
      change: (node) => {
        const change = changeFromEdits(node, changes.node, drivers);
        return { ...change, ...afterEdit(node, { ...node, ...change }) };
      },
    });
  if (changes.warnings.length > 0) effects.push(event('WARNING', changes.warnings.join('\n')));
  if (changes.rules.length > 0) {
    const matched = changes.rules.filter((rule) => rule.matched).map(ruleLabel);
    const count = `${matched.length} of ${changes.rules.length} inspection rules matched`;
    effects.push(event('INFO', matched.length > 0 ? `${count}: ${matched.join(', ')}.` : `${count}.`));
  }
  return effects;
}

type Fresh = Findings & Pick<InventoryRecord, 'source' | 'incomplete' | 'instance_uuid'>;

/** An unchanged inventory is not stored again. */
export function inventoryEffects(previous: InventoryRecord | undefined, fresh: Fresh): Effect[] {
  if (!previous) return [{ kind: 'inventory', record: fresh }];
  const differences = hardwareDifferences(previous, fresh).map((each) => each.summary);
  const same = (['source', 'incomplete', 'instance_uuid', 'inventory'] as const).every((key) =>
    isDeepStrictEqual(previous[key], fresh[key]),
  );
  if (differences.length === 0) {
    return [same ? { kind: 'amend-inventory', plugin_data: fresh.plugin_data } : { kind: 'inventory', record: fresh }];
  }
  // An agent and a BMC can disagree with nothing changed: one sees a RAID volume, the other its drives.
  const names = { agent: 'the agent', bmc: 'the BMC' };
  const [severity, opening] =
    previous.source === fresh.source
      ? (['WARNING', 'The hardware has changed'] as const)
      : (['INFO', `What ${names[fresh.source]} reports differs from what ${names[previous.source]} last did`] as const);
  const doubt = fresh.incomplete ? ' This inspection had warnings, so a part may be there and only unreadable.' : '';
  return [
    { kind: 'inventory', record: fresh },
    event(severity, `${opening}: ${differences.join('; ')}.${doubt}`, 'inventory'),
  ];
}
