// Parses the text that people type into cells. No error quotes a cell that could be a misplaced password.
import { isObject, type Json, type JsonObject, parseJson } from '../base/json.ts';
import { isSecretKey } from '../base/redact.ts';
import { invalid } from '../model/errors.ts';
import { countFields, type ThousandsMark, wholeNumber } from './numbers.ts';

/** A fast path: most cells are ASCII, and a sheet may have a million. */
const isAscii = (text: string): boolean => /^[ -~]*$/.test(text);

/** Normalising a long run of accents takes quadratic time. No real text has one, so it is left as it is. */
const normalized = (text: string, form: 'NFC' | 'NFKC'): string =>
  /[\p{M}\uff9e\uff9f]{32}/u.test(text) ? text : text.normalize(form);

/** Removes the invisible characters that a web page or a word processor leaves in copied text. */
export function tidy(text: string): string {
  if (isAscii(text)) return text.trim();
  return normalized(text, 'NFC')
    .replace(/[\u200b\ufeff\u00ad\u200e\u200f]/g, '')
    .replace(/[\u00a0\u202f]/g, ' ')
    .trim();
}

/** For names, addresses and keywords, which are ASCII. */
export const plain = (text: string): string =>
  isAscii(text) ? text.trim() : tidy(normalized(text, 'NFKC')).replace(/[\u2010-\u2015\u2212]/g, '-');

/** What people write in a cell that they mean to be empty. */
export const isPlaceholder = (text: string): boolean => /^(-+|n\/a|\?+)$/i.test(plain(text));

export const isSpreadsheetError = (text: string): boolean =>
  /^#(N\/A|NAME\?|(REF|VALUE|DIV\/0|NUM|NULL|SPILL|CALC)!)$/.test(text.trim());

export function cellText(value: Json): string {
  if (typeof value === 'object') throw invalid('It must be one value, not a list or an object.');
  return String(value);
}

const notations = [
  /^[\da-f]{12}$/,
  /^[\da-f]{1,2}([:. -][\da-f]{1,2}){5}$/,
  /^[\da-f]{4}([.-][\da-f]{4}){2}$/,
  /^[\da-f]{6}-[\da-f]{6}$/,
];

function macOf(word: string): string | undefined {
  if (!notations.some((notation) => notation.test(word))) return undefined;
  const parts = word.split(/[:. -]/);
  return (parts.length === 6 ? parts.map((part) => part.padStart(2, '0')) : parts).join('').replace(/..(?!$)/g, '$&:');
}

function badMac(word: string): never {
  if (/^\d{5,11}$|^\d[.,]?\d*e\+\d+$/.test(word))
    throw invalid('A spreadsheet has made a number of this MAC. Format the column as text, and type it again.');
  const shown = /^(\w{0,3}[:-]){3,8}\w{0,3}$/.test(word) ? `"${word}"` : 'This';
  throw invalid(`${shown} is not a MAC address. Write six pairs of hex digits, such as 52:54:00:12:34:56.`);
}

/** One MAC or several, in any common notation. */
export function macsInCell(value: Json): string[] {
  if (Array.isArray(value)) return value.flatMap((each) => (each === null ? [] : macsInCell(each)));
  const pieces = plain(cellText(value))
    .toLowerCase()
    .split(/[,;|/\n[\]"']/)
    .map((piece) => piece.trim());
  const words = pieces.flatMap((piece) => (macOf(piece) ? [piece] : piece.split(/\s+/).filter(Boolean)));
  return words.map((word) => {
    const mac = macOf(word) ?? badMac(word);
    if (/^(00:){5}00$|^(ff:){5}ff$/.test(mac)) throw invalid(`No NIC has the MAC ${mac}. Give the real one, or none.`);
    return mac;
  });
}

export function traitsOf(value: Json): string[] {
  const words = [value].flat().flatMap((each) => plain(cellText(each)).split(/[\s,;|[\]"']+/));
  return [...new Set(words.filter(Boolean).map((word) => word.toUpperCase()))].sort();
}

/** Undefined unless the text is a JSON object or list. */
export function structureOf(text: string): JsonObject | Json[] | undefined {
  return /^\s*[[{]/.test(text) ? (parseJson(text) as JsonObject | Json[] | undefined) : undefined;
}

export function objectOf(value: Json): JsonObject {
  const found = typeof value === 'string' ? structureOf(value) : value;
  if (isObject(found)) return found;
  throw invalid('It must be a JSON object. For one key, name the column like "properties.cpus".');
}

/** Root device hints, from the hints themselves or from the disk's path. */
export function rootDeviceOf(value: Json): JsonObject {
  const hints = typeof value === 'string' ? structureOf(value) : value;
  if (isObject(hints)) return hints;
  const text = plain(cellText(value));
  const wwn = /^\/dev\/disk\/by-id\/wwn-(0x[\da-f]{16}|0x[\da-f]{32})$/i.exec(text)?.[1];
  if (wwn) return { [wwn.length > 18 ? 'wwn_with_extension' : 'wwn']: wwn };
  if (/^\/dev\/disk\/by-path\/\S+$/.test(text)) return { by_path: text };
  const name = /^(?:\/dev\/)?((?:sd|vd|xvd|hd)[a-z]{1,2}|nvme\d+n\d+|(?:mmcblk|md|pmem)\d+)$/.exec(text)?.[1];
  if (name) return { name: `/dev/${name}` };
  throw invalid(
    'It must be a whole disk, such as /dev/sda, /dev/disk/by-path/... or /dev/disk/by-id/wwn-..., or hints as JSON. ' +
      'For a serial number, name the column "root_device.serial". To keep it as a note, put "extra." before its name.',
  );
}

const architectures = new Map(Object.entries({ amd64: 'x86_64', 'x86-64': 'x86_64', x64: 'x86_64', arm64: 'aarch64' }));

const flags = /^driver_info\.\w+_verify_ca$|\.root_device\.rotational$/;

/** The value of a dotted column. It stays text unless the field has a known type: a serial may look like a number. */
export function typed(field: string, cell: string, thousands?: ThousandsMark): Json {
  if (isSecretKey(field.slice(field.lastIndexOf('.') + 1))) return cell;
  const [text, word] = [tidy(cell), plain(cell)];
  if (countFields.test(field) || field.endsWith('.root_device.size')) {
    const number = wholeNumber(field, word, thousands);
    if (number !== undefined) return number;
    if (countFields.test(field)) throw invalid('It must be a whole number, with no unit.');
  }
  if (field === 'properties.cpu_arch') return architectures.get(word.toLowerCase()) ?? text;
  if (flags.test(field) && /^(true|yes|on|y|1)$/i.test(word)) return true;
  if (flags.test(field) && /^(false|no|off|n|0)$/i.test(word)) return false;
  return (!field.startsWith('extra.') && structureOf(text)) || text;
}
