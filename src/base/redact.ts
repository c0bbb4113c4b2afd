// The one redactor, for answers, errors, history and logs. Every scan takes time linear in its input.
import { isObject, type JsonObject } from './json.ts';

export const mask = '******';

const secretPart =
  /passw|passphrase|passcode|secret|token|credential|configdrive|userdata|authorization|cookie|(api|auth|priv|private|access|account|kg|session|ssl|tls|encryption)key|keycontents|snmpcommunity/;
const secretWords = new Set(['pass', 'pwd', 'pw', 'pswd', 'psk', 'sig', 'signature', 'community']);

// A list of nodes asks about the same few keys thousands of times.
const verdicts = new Map<string, boolean>();

/** Whether values under this key are secret, however it is spelt: `redfish_passwd`, `adminPass`, `X-Auth-Token`. */
export function isSecretKey(key: string): boolean {
  const known = verdicts.get(key);
  if (known !== undefined) return known;
  const words = key
    .replace(/([a-z])([A-Z])/g, '$1 $2')
    .toLowerCase()
    .split(/[^a-z]+/);
  const verdict = secretPart.test(words.join('')) || words.some((word) => secretWords.has(word));
  if (verdicts.size >= 5000) verdicts.clear();
  if (key.length <= 100) verdicts.set(key, verdict);
  return verdict;
}

/** Like `isSecretKey`, and it also knows the `value` of a pair such as `{name: 'AdminPassword', value: ...}`. */
export function isSecretEntry(object: JsonObject, key: string): boolean {
  if (key !== 'value') return isSecretKey(key);
  // Only names that end so: PasswordStatus is a setting like any other.
  const named = /(pass(word|wd|phrase)|pwd|secret)\d{0,3}$/i;
  return [object.name, object.path].some((name) => typeof name === 'string' && named.test(name));
}

/**
 * Whether this is the `value` of a BIOS setting, as in `settings: [{name: 'SetupKey', value: ...}]`. Only a BMC's
 * registry knows which are passwords, so without it each may be one.
 */
export const isSettingValue = (under: string, object: JsonObject, key: string): boolean =>
  key === 'value' && under === 'settings' && typeof object.name === 'string';

/** Whether the text is a URL with credentials, or with a query, which may be a signature. */
export function urlHoldsSecret(text: string): boolean {
  return /^\s*[a-z][a-z0-9+.-]*:\/\//i.test(text) && (/\?[^#]/.test(text) || maskUserInfo(text) !== text);
}

/** A deep copy with the values of secret keys masked. Null and booleans reveal nothing, and are kept. */
export function maskSecrets<T>(json: T): T {
  if (Array.isArray(json)) return json.map(maskSecrets) as T;
  if (!isObject(json)) return json;
  const copy: JsonObject = { ...json };
  for (const key of Object.keys(copy)) {
    const value = copy[key];
    if (value === null || value === undefined || typeof value === 'boolean') continue;
    if (isSecretEntry(json, key)) copy[key] = mask;
    else if (typeof value === 'object') copy[key] = maskSecrets(value);
  }
  return copy as T;
}

/** Masks the credentials and the query of each URL in a text. */
export function maskUrls(text: string): string {
  if (!text.includes('://') || !/[@?]/.test(text)) return text;
  // If the whole text is one URL, its password and query may hold quotes and spaces, which in prose would end it.
  const url = text.length <= 16_384 && /^[a-z][a-z\d+.-]{0,30}:\/\//i.test(text) ? URL.parse(text) : null;
  const rest = url?.password ? text.replace(/:\/\/[^/?#]*@/, `://${mask}@`) : text;
  return maskQueries(maskUserInfo(rest), url && !/\s/.test(rest) ? /:\/\/.+/g : undefined);
}

/** The literal secrets in a document, for `redactText`: values of secret keys, and the secret parts of URLs. */
export function secretsIn(json: unknown): string[] {
  const found = new Set<string>();
  const visit = (value: unknown, secret: boolean): void => {
    if (Array.isArray(value)) for (const item of value) visit(item, secret);
    else if (isObject(value)) for (const [key, item] of Object.entries(value)) visit(item, isSecretEntry(value, key));
    else if (secret && (typeof value === 'string' || typeof value === 'number')) found.add(String(value));
    else if (typeof value === 'string') for (const part of secretsInUrl(value)) found.add(part);
  };
  visit(json, false);
  return [...found].filter((secret) => secret !== '' && secret !== mask);
}

function secretsInUrl(text: string): string[] {
  if (!urlHoldsSecret(text) || !URL.canParse(text)) return [];
  const { username, password, searchParams } = new URL(text);
  const signatures = [...searchParams].filter(([key, value]) => isSecretKey(key) || value.length >= 16);
  return [percentDecoded(password || username), ...signatures.map(([, value]) => value)];
}

function percentDecoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** Masks whatever looks like a secret in free text, and the given values wherever they stand. */
export function redactText(text: string, knownSecrets: readonly string[] = []): string {
  const withoutKnown = [...knownSecrets].sort((a, b) => b.length - a.length).reduce(maskLiteral, text);
  return maskAssignments(maskQueries(maskUserInfo(withoutKnown)))
    .replace(/(\/boot\/[0-9a-f-]{36}\/)[^\s/"'\\]+/gi, `$1${mask}`)
    .replace(/\b(Bearer|Basic) (?![a-z]+\b)[\w.~+/=-]{12,}/g, `$1 ${mask}`)
    .replace(/\bwrought_[\w-]{43}/g, mask);
}

function maskLiteral(text: string, secret: string): string {
  // Masking every "a" or "1" would garble the message, and so give the secret away.
  if (secret.length < 3 || secret.length > text.length) return text;
  // For the same reason a plain word such as "admin" is masked only where it stands alone.
  if (/^(\w{1,7}|[a-z]{8,12})$/.test(secret)) return text.replace(new RegExp(`\\b${secret}\\b`, 'g'), mask);
  const wellFormed = Buffer.from(secret).toString();
  const forms = new Set([secret, JSON.stringify(secret).slice(1, -1), encodeURIComponent(wellFormed)]);
  return [...forms].reduce((result, form) => result.replaceAll(form, mask), text);
}

function maskUserInfo(text: string): string {
  if (!text.includes('@')) return text;
  return (
    text
      .replace(/:\/\/[^\s/?#"]*@/g, `://${mask}@`)
      // A password with a bare "/", "?" or "#" in it. Digits there are a port, and "[" opens an IPv6 address.
      .replace(/:\/\/[^\s/:@["]{1,128}:(?!\d+[/?#])[^\s@"]{1,128}@/g, `://${mask}@`)
  );
}

function maskQueries(text: string, urls = /:\/\/[^\s"<>\\]+/g): string {
  return text.replace(urls, (url) => {
    const start = url.indexOf('?') + 1;
    let end = url.length;
    while (end > start && ".,;:)]'".includes(url.charAt(end - 1))) end--;
    if (start === 0 || end === start) return url;
    const pairs = url.slice(start, end).split('&');
    const masked = pairs.map((pair) => (/^[\w.$-]{1,40}=(?!=|$)/.exec(pair)?.[0] ?? '') + mask);
    return url.slice(0, start) + masked.join('&') + url.slice(end);
  });
}

/** `key=value`, `"key": "value"` (also inside a JSON string), headers and YAML lines. */
function maskAssignments(text: string): string {
  const assignment = /(?<![\w.-])([\w.-]{1,80})(\\?["'])?[ \t]{0,4}([=:])[ \t]{0,4}/g;
  let result = '';
  let copied = 0;
  for (let match = assignment.exec(text); match; match = assignment.exec(text)) {
    const [, key = '', keyQuote, sign] = match;
    const start = assignment.lastIndex;
    if (!isSecretKey(key) || key.endsWith('_file')) continue;
    const quote = /^\\?["']/.exec(text.slice(start, start + 2))?.[0];
    let end: number;
    if (quote) end = endOfQuoted(text, start + quote.length, quote);
    else if (keyQuote && /[[{]/.test(text.charAt(start))) end = endOfBrackets(text, start);
    else end = start + (bareValue(key, sign === '=' || keyQuote !== undefined, text, start)?.length ?? 0);
    if (end === start) continue;
    const wrap = quote ?? keyQuote ?? '';
    result += text.slice(copied, start) + wrap + mask + wrap;
    copied = assignment.lastIndex = end;
  }
  return result + text.slice(copied);
}

function bareValue(key: string, certain: boolean, text: string, start: number): string | undefined {
  let pattern = /(?!(?:true|false|null|True|False|None)\b|\*{6}[.:)]*(?:\s|$))[^\s"'\\&,;}]+/y;
  if (/^(proxy-)?authorization$|^(set-)?cookie$/i.test(key)) pattern = /[^\r\n"\\]+/y;
  else if (/^x-/i.test(key)) pattern = /[^\s"'\\]+/y;
  // After a colon, several words are a sentence: "Wrong password: ask the BMC's owner".
  else if (!certain) pattern = /[^\s"'\\,}]{1,256}(?=$|[\r\n"\\,}])|[^\s"'\\,}]{32,}/y;
  pattern.lastIndex = start;
  return pattern.exec(text)?.[0];
}

/** The position after the closing quote, or the text's end if it was cut short. */
function endOfQuoted(text: string, from: number, quote: string): number {
  for (let at = from; at < text.length; at++) {
    if (text.startsWith(quote, at)) return at + quote.length;
    // Inside a JSON string every escape is escaped once more.
    if (quote.length === 2 && text.startsWith('\\\\\\', at)) at += 3;
    else if (text[at] === '\\') at++;
  }
  return text.length;
}

function endOfBrackets(text: string, from: number): number {
  let depth = 0;
  for (let at = from; at < text.length; at++) {
    const character = text.charAt(at);
    const quote = /^\\?["']/.exec(text.slice(at, at + 2))?.[0];
    if (quote) at = endOfQuoted(text, at + quote.length, quote) - 1;
    else if ('[{'.includes(character)) depth++;
    else if (']}'.includes(character) && --depth === 0) return at + 1;
  }
  return text.length;
}
