import type { Json, JsonObject } from '../../../base/json.ts';
import { clip } from '../../../base/text.ts';
import { at, type Resource, textAt } from '../../../protocols/redfish/resource.ts';
import type { Survey } from '../../../protocols/redfish/survey.ts';

/** An empty socket, slot or bay is listed too. A working part may have any other state, or none. */
export const isFitted = ({ body }: Resource): boolean => textAt(body, 'Status', 'State') !== 'Absent';

/** A positive whole number. Zero and null are how BMCs say nothing; any other value gets a warning. */
export function amountOf(survey: Survey, { path, body }: Resource, ...keys: string[]): number | undefined {
  const value = at(body, ...keys) ?? 0;
  const amount = typeof value === 'string' && /^\d+$/.test(value) ? Number(value) : value;
  if (typeof amount === 'number' && Number.isSafeInteger(amount) && amount >= 0) return amount || undefined;
  const shown = typeof value === 'object' ? 'a list or an object' : `"${clip(textAt(String(value)) ?? '', 60)}"`;
  survey.warn(
    `${keys.join('.')} of ${path} is ${shown}, where a whole number belongs. It is left out of the inventory.`,
  );
  return undefined;
}

/** Text that is no stand-in for "unknown". */
export function factOf({ body }: Resource, key: string): string | undefined {
  const text = textAt(body, key);
  return text && !/^(n\/?a|none|null|unknown|not (available|specified)|to be filled.*|\.+)$/i.test(text)
    ? text
    : undefined;
}

export function total(amounts: readonly (number | undefined)[]): number | undefined {
  return amounts.reduce<number>((sum, each) => sum + (each ?? 0), 0) || undefined;
}

/** Drops what the BMC did not tell, so that a merge keeps what the agent saw there. */
export function told(facts: Record<string, Json | undefined>): JsonObject {
  const isSaid = (value: Json | undefined): boolean =>
    value !== undefined && value !== null && (typeof value !== 'object' || Object.keys(value).length > 0);
  return Object.fromEntries(Object.entries(facts).filter(([, value]) => isSaid(value)));
}

/** Numbers the later ones of parts that have one name. */
export function namedApart<T extends { name: string }>(parts: readonly T[]): T[] {
  const counts = new Map<string, number>();
  return parts.map((part) => {
    const count = (counts.get(part.name) ?? 0) + 1;
    counts.set(part.name, count);
    return count === 1 ? part : { ...part, name: `${part.name} (${count})` };
  });
}
