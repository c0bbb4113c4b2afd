import { isDeepStrictEqual } from 'node:util';
import type { Json, JsonObject } from '../../base/json.ts';
import type { Reading } from '../../base/reading.ts';
import type { Bios, BiosAttribute } from '../../interfaces/firmware.ts';
import { biosOf, pendingOf, registryOf, stageChange, stageDefaults } from '../../protocols/redfish/bios.ts';
import { errorMessages } from '../../protocols/redfish/errors.ts';
import { listAt, objectAt, type Resource, textAt } from '../../protocols/redfish/resource.ts';
import { readFromMachine } from '../../protocols/redfish/self-test.ts';
import type { Machine } from '../../protocols/redfish/system.ts';
import type { Binding } from '../kit/implementation.ts';
import { followingJobs, redfishAccess } from './access.ts';

const mostSettings = 10_000;

/** Only what can be stored: short names, and plain values. */
function valuesOf({ body }: Resource): Map<string, Json> {
  const entries = Object.entries(objectAt(body, 'Attributes')).filter(([name]) => /^[ -~]{1,255}$/.test(name));
  const plain = (value: Json | undefined): Json =>
    typeof value === 'string' ? (textAt(value) ?? '') : typeof value === 'object' ? null : (value ?? null);
  return new Map(entries.slice(0, mostSettings).map(([name, value]) => [name, plain(value)]));
}

const choicesOf = (entry: JsonObject | undefined, key: string): string[] =>
  listAt(entry, 'Value').flatMap((each) => textAt(each, key) ?? textAt(each, 'ValueDisplayName') ?? []);

/** Supermicro uses its registry's display names as values. The current values show which kind this BMC uses. */
function choiceKey(values: Map<string, Json>, registry: Map<string, JsonObject>): string {
  const fitting = (key: string): number =>
    [...values].filter(([name, value]) => choicesOf(registry.get(name), key).some((each) => each === value)).length;
  return fitting('ValueDisplayName') > fitting('ValueName') ? 'ValueDisplayName' : 'ValueName';
}

/** Describes a registry entry with the field names of Ironic's API. */
function describe(entry: JsonObject, choices: string): JsonObject {
  const only = (type: 'number' | 'boolean', key: string): Json | undefined =>
    typeof entry[key] === type ? entry[key] : undefined;
  return {
    attribute_type: textAt(entry, 'Type'),
    allowable_values: choicesOf(entry, choices),
    lower_bound: only('number', 'LowerBound'),
    upper_bound: only('number', 'UpperBound'),
    min_length: only('number', 'MinLength'),
    max_length: only('number', 'MaxLength'),
    read_only: only('boolean', 'ReadOnly'),
    immutable: only('boolean', 'Immutable'),
    write_only: only('boolean', 'WriteOnly'),
    reset_required: only('boolean', 'ResetRequired'),
    unique: only('boolean', 'IsSystemUniqueProperty'),
  };
}

async function attributesOf(machine: Machine): Promise<BiosAttribute[]> {
  const bios = await biosOf(machine);
  const registry = await registryOf(machine, bios);
  const values = valuesOf(bios);
  const choices = choiceKey(values, registry);
  return [...values].map(([name, value]) => ({ name, value, registry: describe(registry.get(name) ?? {}, choices) }));
}

/** Some BMCs learn the settings from the BIOS, as the machine starts. */
const readSettings = (machine: Machine): Promise<Reading<BiosAttribute[]>> =>
  readFromMachine(
    machine,
    'BIOS settings',
    () => attributesOf(machine),
    ({ length }) => length === 0,
  );

async function stage(machine: Machine, Attributes: JsonObject, secrets: readonly string[]): Promise<string | null> {
  const readable = Object.entries(Attributes).filter(([name]) => !secrets.includes(name));
  const isIn = (resource: Resource): boolean => {
    const shown = valuesOf(resource);
    return readable.every(([name, value]) => isDeepStrictEqual(shown.get(name), value));
  };
  const staged = {
    what: 'take the BIOS settings',
    change: { Attributes },
    isIn: readable.length > 0 ? isIn : undefined,
  };
  return stageChange(machine, await biosOf(machine), staged);
}

export function redfishBios(binding: Binding): Bios {
  const access = redfishAccess(binding);
  return {
    ...followingJobs(access),
    read: (signal) => access(signal, readSettings),
    readValues: (signal) => access(signal, async (machine) => valuesOf(await biosOf(machine))),
    readRemarks: (signal) =>
      access(signal, async (machine) => {
        const messages = listAt((await biosOf(machine)).body, '@Redfish.Settings', 'Messages');
        return errorMessages({ '@Message.ExtendedInfo': messages }, []);
      }),
    readPending: (signal) =>
      access(signal, async (machine) => valuesOf(await pendingOf(machine, await biosOf(machine)))),
    stage: (values, secrets, signal) => access(signal, (machine) => stage(machine, values, secrets)),
    stageDefaults: (signal) => access(signal, stageDefaults),
  };
}
