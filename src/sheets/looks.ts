// What a value looks like, for columns whose header alone doesn't say what they hold.
import { type Json, parseJson } from '../base/json.ts';
import { maskSecrets, redactText } from '../base/redact.ts';

/**
 * `macs` is a list that holds a MAC, and `hex` may be a MAC without separators. A `secret` is surely one, and a
 * `password` only has the shape of one.
 */
export type Look = 'list' | 'macs' | 'mac' | 'hex' | 'device' | 'url' | 'number' | 'secret' | 'password' | 'text';

const mac = /(?<![\w:.-])([\da-f]{2}([:-])([\da-f]{2}\2){4}[\da-f]{2}|([\da-f]{4}\.){2}[\da-f]{4})(?![\w:.-])/i;
const device = /^(\/dev\/(?!tty|null)|((sd|vd|xvd)[a-z]|nvme\d+n\d+)$)/;

/** Private keys, password hashes, Ansible's vault, signed tokens, and the keys of well-known services. */
const secret =
  /PRIVATE KEY-----|^\$(\d[aby]?|y|apr1|argon2\w*)\$\S{12}|^\$ANSIBLE_VAULT|\beyJ[\w-]{8,200}\.eyJ|\b(AKIA[A-Z\d]{16}|(gh[pousr]_|glpat-|xox[bp]-|hvs\.)[\w-]{20})/;

/** One word with small and capital letters, a digit, and a sign that names, addresses and paths don't have. */
const isPasswordLike = (text: string): boolean =>
  /^\S{8,64}$/.test(text) &&
  [/[a-z]/, /[A-Z]/, /\d/, /[!#$%^&*?@]/].every((part) => part.test(text)) &&
  !/@[\w-]+\.\w/.test(text);

/** Undefined for an empty cell. */
export function lookOf(value: Json | undefined): Look | undefined {
  if (value === undefined || value === null) return undefined;
  if (typeof value === 'number') return 'number';
  const text = typeof value === 'string' ? value.trim() : JSON.stringify(value);
  // A sheet may have a million cells, and most are one plain word.
  if (/^[a-z]{5,}$/i.test(text)) return 'text';
  if (/^([-–—?]*|n\/a)$/i.test(text)) return undefined;
  // JSON in a cell is searched as text, since it may be nested too deeply to walk.
  const holdsSecret =
    typeof value === 'string'
      ? /[:=]/.test(text) && redactText(text) !== text
      : JSON.stringify(maskSecrets(value)) !== text;
  if (holdsSecret || secret.test(text)) return 'secret';
  if (text.startsWith('[') && Array.isArray(parseJson(text))) return mac.test(text) ? 'macs' : 'list';
  if (device.test(text)) return 'device';
  if (/^[a-z][\w+-]{0,40}:\/\//i.test(text)) return 'url';
  if (mac.test(text)) return 'mac';
  if (/^\d{1,15}([,.'’\s]\d{3}){0,4}([,.]\d+)?(e\+?\d\d?)?$/i.test(text)) return 'number';
  if (/^[\da-f]{12}$/i.test(text)) return 'hex';
  return isPasswordLike(text) ? 'password' : 'text';
}
