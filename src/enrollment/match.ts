// Finds the stored node for each row, and every conflict between rows or with other nodes. It writes nothing.
import { mapInTurns } from '../base/background.ts';
import { groupBy } from '../base/group-by.ts';
import { isObject, type JsonObject } from '../base/json.ts';
import { classicDrivers } from '../model/classic-drivers.ts';
import { enrollmentLimits } from '../model/enrollment.ts';
import { type Node, nodeLabel } from '../model/node.ts';
import { allowed } from '../model/policy.ts';
import type { Port } from '../model/resources.ts';
import { holdsTenant, isSameMachine } from '../model/tenancy.ts';
import { holdingBudget } from '../services/holding.ts';
import type { Work } from '../services/records.ts';
import type { Reader } from '../store/repository.ts';
import { type CellPosition, noting, type RowDraft, type SheetRemarks } from './draft.ts';
import { changeOf, wantedFields } from './wanted.ts';

export interface RowMatch {
  draft: RowDraft;
  stored: Node | undefined;
  wanted: JsonObject;
  /** The stored node's ports. */
  ports: Port[];
}

type Machine = Pick<Node, 'driver_info' | 'bmc_address'>;

export async function having<T>(
  reader: Reader<T>,
  column: keyof T & string,
  values: readonly unknown[],
  budget = holdingBudget(),
): Promise<T[]> {
  const wanted = [...new Set(values.filter((value) => typeof value === 'string'))];
  const found: T[] = [];
  for (let at = 0; at < wanted.length; at += 500) {
    for await (const batch of reader.scan({ where: { [column]: { in: wanted.slice(at, at + 500) } } as object }))
      for (const record of batch) found.push(budget.hold(record as T));
  }
  return found;
}

export function placeOf({ places, row }: RowDraft, ...fields: string[]): CellPosition {
  return fields.map((field) => places.get(field)).find(Boolean) ?? { row, column: null };
}

export const addressFields = ['bmc', 'driver_info.redfish_address', 'driver_info.ipmi_address', 'driver_info'];

export async function matchDrafts(
  { app, caller, tx }: Work,
  drafts: readonly RowDraft[],
  unit: string,
  remarks: SheetRemarks,
): Promise<RowMatch[]> {
  const wrong = (place: CellPosition, message: string): void => void remarks.mistakes.push({ ...place, message });
  const sees = (node: Node): boolean => allowed(caller, 'baremetal:node:get', node);
  const named = (node: Node | undefined): string => (node && sees(node) ? `node ${nodeLabel(node)}` : 'another node');
  function machineOf(fields: JsonObject | Partial<Node> | undefined): Machine {
    const driver_info = isObject(fields?.driver_info) ? fields.driver_info : {};
    const given = typeof fields?.driver === 'string' ? fields.driver : '';
    const driver = classicDrivers.get(given)?.type ?? given;
    return { driver_info, bmc_address: app.drivers.bmcAddress({ driver, driver_info }) };
  }

  const ignored: SheetRemarks = { mistakes: [], warnings: [] };
  const guesses = await mapInTurns(drafts, (draft) =>
    machineOf(noting(ignored, placeOf(draft), () => wantedFields(draft))),
  );
  // Limited, since each node is compared with all others of its BMC.
  const { nodesPerBmc } = enrollmentLimits;
  for (const group of groupBy(drafts.entries(), ([index]) => guesses[index]?.bmc_address).values()) {
    const [, excess] = group[nodesPerBmc] ?? [];
    if (!excess) continue;
    wrong(
      placeOf(excess, ...addressFields),
      `A file may list ${nodesPerBmc} nodes of one BMC. Correct the addresses, or split it.`,
    );
    return [];
  }
  const macs = drafts.flatMap(({ ports }) => ports.map((port) => port.address));
  const taken = await having(tx.ports, 'address', macs);
  const nodesBy = <T>(column: keyof Node, items: readonly T[], valueOf: (item: T) => unknown): Promise<Node[]> =>
    having(tx.nodes, column, items.map(valueOf));
  const loaded = [
    ...(await nodesBy('name', drafts, ({ fields }) => fields.name)),
    ...(await nodesBy('uuid', drafts, ({ fields }) => fields.uuid)),
  ];
  const byUuid = new Map<unknown, Node>(loaded.map((node) => [node.uuid, node]));
  const others = [
    ...(await nodesBy('uuid', taken, ({ node_uuid }) => !byUuid.has(node_uuid) && node_uuid)),
    ...(await nodesBy('bmc_address', guesses, (guess) => guess.bmc_address)),
  ];
  for (const node of others) byUuid.set(node.uuid, node);
  const byName = groupBy(byUuid.values(), (node) => node.name);
  const byBmc = groupBy(byUuid.values(), (node) => node.bmc_address);
  const ownerOfMac = new Map(taken.map((port) => [port.address, byUuid.get(port.node_uuid)]));
  const portsOf = groupBy(await having(tx.ports, 'node_uuid', [...byUuid.keys()]), (port) => port.node_uuid);
  const nodesOfMachine = (machine: Machine): Node[] =>
    (byBmc.get(machine.bmc_address) ?? []).filter((node) => isSameMachine(node, machine));

  /** Match by name or UUID. Without either, or for a stored node that has no name yet, match by the machine. */
  function storedOf({ fields, ports }: RowDraft, guess: Machine): Node | undefined {
    const direct = fields.uuid ? byUuid.get(fields.uuid) : byName.get(fields.name)?.[0];
    if (direct || fields.uuid) return direct && sees(direct) ? direct : undefined;
    const sameMachine = nodesOfMachine(guess);
    const likely =
      sameMachine.length === 1 ? sameMachine[0] : ports.map(({ address }) => ownerOfMac.get(address)).find(Boolean);
    return likely && sees(likely) && (!fields.name || likely.name === null) ? likely : undefined;
  }

  const claims = new Map<string, RowDraft>();
  function claim(draft: RowDraft, what: string, place: CellPosition, fix: string): boolean {
    const first = claims.get(what) ?? draft;
    claims.set(what, first);
    if (first !== draft) wrong(place, `${what} is in ${unit} ${first.row} too. ${fix}`);
    return first === draft;
  }

  function checkIdentity(draft: RowDraft, stored: Node | undefined): void {
    const { name, uuid } = draft.fields as { name?: string; uuid?: string };
    const [atName, atUuid] = [placeOf(draft, 'name'), placeOf(draft, 'uuid')];
    const unique =
      (!name || claim(draft, `The name ${name}`, atName, 'Each node needs its own.')) &&
      (!uuid || claim(draft, `The UUID ${uuid}`, atUuid, 'Leave it empty for a new node.')) &&
      (!stored || claim(draft, `Node ${nodeLabel(stored)}`, placeOf(draft), 'Remove one of them.'));
    const namesake = byName.get(name)?.[0];
    if (unique && namesake && namesake !== stored) wrong(atName, 'Another node has this name. Choose a new one.');
    if (unique && !stored && byUuid.has(uuid)) wrong(atUuid, 'Another node has this UUID. Leave it empty.');
    for (const { address, place } of draft.ports) {
      const owner = ownerOfMac.get(address);
      if (claim(draft, `The MAC ${address}`, place, 'Correct one of them.') && owner && owner !== stored)
        wrong(place, `The MAC ${address} belongs to ${named(owner)}. Correct it, or delete that port first.`);
    }
  }

  const listed = new Map<string, { row: number; machine: Machine; moves: boolean }[]>();
  function checkMachine(draft: RowDraft, stored: Node | undefined, machine: Machine): void {
    const place = placeOf(draft, ...addressFields);
    const moves = !stored || stored.bmc_address !== machine.bmc_address || !isSameMachine(stored, machine);
    if (stored && moves && holdsTenant(stored) && !stored.maintenance) {
      const fix = 'Check the row. If its BMC really has moved, put the node in maintenance first.';
      return wrong(place, `Node ${nodeLabel(stored)} has a tenant, and this would point it at another BMC. ${fix}`);
    }
    if (machine.bmc_address === null) return;
    const neighbours = listed.get(machine.bmc_address) ?? [];
    const first = neighbours.find((each) => (moves || each.moves) && isSameMachine(each.machine, machine));
    listed.set(machine.bmc_address, neighbours);
    neighbours.push({ row: draft.row, machine, moves });
    const duplicate = moves ? nodesOfMachine(machine).find((node) => node !== stored && !inFile.has(node)) : undefined;
    const fix = 'Correct the address, or, if that BMC has several systems, add the path of each to it.';
    if (first) wrong(place, `This BMC is in ${unit} ${first.row} too. ${fix}`);
    else if (duplicate)
      wrong(place, `This is the BMC of ${named(duplicate)}. To rename that node, give its uuid. Otherwise: ${fix}`);
  }

  const found = await mapInTurns(drafts, (draft, index) => storedOf(draft, guesses[index] ?? machineOf({})));
  const inFile = new Set(found);
  const matches = await mapInTurns(drafts, (draft, index): RowMatch[] => {
    const stored = found[index];
    checkIdentity(draft, stored);
    const wanted = noting(remarks, placeOf(draft, 'bmc'), () => wantedFields(draft, stored));
    if (!wanted) return [];
    checkMachine(draft, stored, machineOf(stored ? { ...stored, ...changeOf(stored, wanted).change } : wanted));
    return [{ draft, stored, wanted, ports: portsOf.get(stored?.uuid) ?? [] }];
  });
  return matches.flat();
}
