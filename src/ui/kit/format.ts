import type { Json } from '../../base/json.ts';

export const number = (value: number): string => value.toLocaleString('en');

export const count = (amount: number, noun: string): string => `${number(amount)} ${noun}${amount === 1 ? '' : 's'}`;

export const capitalised = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

/** `deploy.write_image` is "Write image". */
export const wordsOf = (id: string): string =>
  capitalised(
    id
      .slice(id.indexOf('.') + 1)
      .replaceAll('_', ' ')
      .replace(/\b(bios|raid|bmc|uefi|nvram|cpu|tls|ca|id|ipmi|snmp)\b/g, (word) => word.toUpperCase()),
  );

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 59_950) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1000);
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  return `${Math.floor(seconds / 3600)} h ${Math.floor((seconds % 3600) / 60)} min`;
}

export function age(ms: number): string {
  const minutes = Math.floor(ms / 60_000);
  if (minutes < 1) return 'just now';
  if (minutes < 60) return `${minutes} min ago`;
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)} h ago` : `${Math.floor(minutes / 1440)} days ago`;
}

/** Free-form fields can hold anything, and React throws on an object. */
export const textOf = (value: Json | undefined): string =>
  value == null ? '' : typeof value === 'object' ? JSON.stringify(value) : String(value);

/** web-2 comes before web-10. */
export const naturally = new Intl.Collator('en', { numeric: true }).compare;

export const wordsIn = (text: string): string[] => text.split(/[\s,]+/).filter(Boolean);
