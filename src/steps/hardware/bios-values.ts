// Checks the settings that a user asks for against what the BMC says of them. No message quotes a secret.
import { isObject, type Json, type JsonObject } from '../../base/json.ts';
import { isSecretEntry } from '../../base/redact.ts';
import { clip } from '../../base/text.ts';
import type { BiosAttribute } from '../../interfaces/firmware.ts';
import { invalid } from '../../model/errors.ts';
import { didYouMean } from '../../model/nearest.ts';

type Plain = string | number | boolean;
const isPlain = (value: Json | undefined): value is Plain => value !== undefined && typeof value !== 'object';

export function askedSettings({ settings }: JsonObject): Map<string, Plain> {
  const asked = new Map<string, Plain>();
  for (const entry of Array.isArray(settings) && settings.length > 0 ? settings : [null]) {
    if (!isObject(entry) || typeof entry.name !== 'string' || !isPlain(entry.value)) {
      throw invalid(
        'The argument "settings" must be a list of objects, each with a "name" and a "value" (text, a number or a boolean).',
      );
    }
    if (asked.has(entry.name)) throw invalid(`The BIOS setting ${clip(entry.name, 100)} is named twice.`);
    asked.set(entry.name, entry.value);
  }
  return asked;
}

/** Such a setting cannot be read back. Without a registry, a password shows only by having no value. */
export const isWriteOnly = ({ value, registry }: BiosAttribute): boolean =>
  registry.attribute_type === 'Password' ||
  registry.write_only === true ||
  (!registry.attribute_type && value === null);

export const isSecretSetting = (attribute: BiosAttribute): boolean =>
  isWriteOnly(attribute) || isSecretEntry({ name: attribute.name }, 'value');

const typesOfValues: Partial<Record<string, string>> = { number: 'Integer', boolean: 'Boolean' };

function violatedBounds(amount: number, least: Json | undefined, most: Json | undefined): string | undefined {
  const [from, to] = [typeof least === 'number' ? least : -Infinity, typeof most === 'number' ? most : Infinity];
  if (amount >= from && amount <= to) return undefined;
  return [from > -Infinity && `at least ${from}`, to < Infinity && `at most ${to}`].filter(Boolean).join(' and ');
}

/** Validates a value and converts it to the attribute's type, since clients send numbers and booleans as text. */
function typedValue(attribute: BiosAttribute, asked: Plain): Plain {
  const { name, value: current, registry } = attribute;
  const text = String(asked);
  const refuse = (must: string): never => {
    const value = isSecretSetting(attribute) ? 'that value' : `"${clip(text, 100)}"`;
    throw new Error(`The BIOS setting ${name} cannot take ${value}. It must be ${must}.`);
  };
  const choices = Array.isArray(registry.allowable_values) ? registry.allowable_values.filter(isPlain) : [];
  const type = registry.attribute_type ?? typesOfValues[typeof current];
  if (choices.length > 0 && !choices.includes(text)) refuse(`one of: ${clip(choices.join(', '), 1500)}`);
  if (type === 'Boolean') return /^(true|false)$/i.test(text) ? /^t/i.test(text) : refuse('true or false');
  if (type === 'Integer') {
    if (!/^-?\d{1,15}$/.test(text)) refuse('a whole number');
    const bounds = violatedBounds(Number(text), registry.lower_bound, registry.upper_bound);
    return bounds ? refuse(bounds) : Number(text);
  }
  const length = choices.length === 0 && violatedBounds(text.length, registry.min_length, registry.max_length);
  return length ? refuse(`${length} characters long`) : text;
}

export const sameValue = (a: Json | undefined, b: Json | undefined): boolean =>
  isPlain(a) && isPlain(b) && String(a).trim() === String(b).trim();

/** Throws unless the BIOS accepts every setting. A setting's current value is always accepted. */
export function checkedSettings(asked: Map<string, Plain>, attributes: BiosAttribute[]): JsonObject {
  const names = attributes.map(({ name }) => name);
  const entries = [...asked].map(([name, value]): [string, Json] => {
    const attribute = attributes.find((each) => each.name === name);
    if (!attribute) {
      const hint = didYouMean(name, names);
      throw new Error(`The BIOS has no setting ${clip(name, 100)}.${hint} The node's /bios lists its settings.`);
    }
    if (sameValue(attribute.value, value)) return [name, attribute.value];
    const { read_only, immutable } = attribute.registry;
    // A setting can be read-only because of another, so if several are changed, let the BMC decide.
    if (immutable || (read_only && asked.size === 1)) throw new Error(`The BIOS setting ${name} is read-only.`);
    return [name, typedValue(attribute, value)];
  });
  return Object.fromEntries(entries);
}
