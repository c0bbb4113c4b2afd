// Removes private data from a recording, so that it can be shared.
//
// Guarantees:
// - Secrets, serial numbers, UUIDs, MACs, host names and addresses are replaced wherever they stand: in values, keys,
//   paths and messages.
// - One value always gets the same stand-in, of the same kind, so the recording still makes sense to a client.
// - A stand-in is only a count, and tells nothing about its value.
import { isIP, isIPv6 } from 'node:net';
import { breathe } from './background.ts';
import { isObject, type Json, type JsonObject } from './json.ts';
import { type Recording, recordedOrigin } from './recording.ts';
import { isSecretKey } from './redact.ts';

type Kind = 'secret' | 'serial' | 'host' | 'name';

/** By the key's letters, in lower case. */
const keyKinds: readonly [Kind, RegExp][] = [
  [
    'secret',
    /licensekey|licenselist|entitlementid|activationkey|confirmationnumber|keystring|certificatestring|fingerprint|publickey|sshkey|engineid|architectureid|specificmethod/,
  ],
  [
    'serial',
    /serial(number|num|no|$)|^(sku|sn|eui|nguid|ppid|naa|wwid|nodeid|duid)$|(service|asset)tag|servicecode|uuid|guid|durablename|ww[np]?n$|wwpn|wwnn|sasaddress|iqn|nqn$|initiator(name|id)|uniqueid|clientid/,
  ],
  [
    'host',
    /hostname|fqdn|domain(name)?$|dnsname|racname|servername|systemname|commonname|^(ntp|name|dns|static)?servers$|^(redfish|ipmi|service|street)?address(es)?$|^image$|ntpserver/,
  ],
  ['name', /user(name)?$|contact|email|phone|adminname|organi[sz]ation|^(city|street|building|room|issuer|subject)$/],
];

/** Placeholder values are kept: they identify no machine, and a client may test for them. */
const filler =
  /^(|n\/?a|none|null|unknown|undefined|localhost|true|false|(en|dis)abled|not .*|to be filled.*|default string|0?1234567890?|[0\s:.-]*|[f:-]*|\*+)$/i;

/** A key such as `PasswordFormat` describes a private value, but does not hold one. */
const describes = /(format|type|status|enabled?|algorithms|passthrough)$/;

/** Keys whose values are kept, because a version such as 1.2.3.4 looks like an address. */
const keeps = /version|revision|firmware|^@odata\.(type|context)$|^MessageId$/i;

const hex = (number: number, length: number): string => number.toString(16).padStart(length, '0');
const escaped = (text: string): string => text.replace(/[.*+?^${}()|[\]\\]/g, '\\$&');
const inCaseOf = (found: string, text: string): string => (/[a-z]/.test(found) ? text : text.toUpperCase());

const patterns = {
  pem: /-----BEGIN [A-Z ]+-----[^]*?(?:-----END [A-Z ]+-----|$)/g,
  url: /\b([a-z][a-z\d+]{1,15}):\/\/([^\s"'<>/?#]*)((?:[^\s"'<>]*[^\s"'<>.,;:)])?)/gi,
  email: /(?<![\w.+-])[\w.+-]{1,64}@(?!odata|Redfish|Message)[a-z\d-]+(?:\.[a-z\d-]+)+/gi,
  session: /(?<=\/Sessions\/)[^/\s"'?#]*[^/\s"'?#.,]/gi,
  uuid: /[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}/gi,
  /** Also the longer names of Fibre Channel and InfiniBand. */
  mac: /(?<![\da-f])[\da-f]{2}([:-])(?:[\da-f]{2}\1){4,}[\da-f]{2}(?![\da-f])/gi,
  /** As in a UEFI device path. */
  bareMac: /(?<=MAC[(:= ]{1,2})[\da-f]{12}(?![\da-f])/gi,
  ipv6: /(?<![\w:])(?:[\da-f]{0,4}:){2,7}[\da-f]{0,4}(?![\w:])/gi,
  ipv4: /(?<![\w.])(?:\d{1,3}\.){3}\d{1,3}(?!\.?\d)/g,
};

/** A BMC repeats the same few keys and values thousands of times. */
function remembering<T>(work: (text: string) => T): (text: string) => T {
  const results = new Map<string, T>();
  return (text) => (results.has(text) ? results : results.set(text, work(text))).get(text) as T;
}

function walk(json: Json | undefined, visit: (value: string, key: string, owner: JsonObject) => void): void {
  const inside = (value: Json | undefined, key: string, owner: JsonObject): void => {
    if (typeof value === 'string') visit(value, key, owner);
    else if (Array.isArray(value)) for (const each of value) inside(each, key, owner);
    else if (isObject(value)) for (const [name, each] of Object.entries(value)) inside(each, name, value);
  };
  inside(json, '', {});
}

/** From the recording: which BIOS attributes are passwords or choices, and the names of makers and models. */
function vocabularyOf({ exchanges }: Recording): Record<'passwords' | 'choices' | 'makers', Set<string>> {
  const found = { passwords: new Set<string>(), choices: new Set<string>(), makers: new Set<string>() };
  walk(exchanges, (value, key, { Type, WriteOnly }) => {
    if (/^(Manufacturer|Vendor|Model|Product)$/.test(key)) found.makers.add(value.toLowerCase());
    if (key !== 'AttributeName') return;
    if (Type === 'Enumeration') found.choices.add(value);
    else if (Type === 'Password' || WriteOnly === true) found.passwords.add(value);
  });
  return found;
}

/** `own` has what the service knows and the BMC may quote, such as the node's driver_info. */
export async function anonymize(recording: Recording, own: JsonObject): Promise<Recording> {
  const { passwords, choices, makers } = vocabularyOf(recording);
  const numbers = new Map<string, number>();
  const standIns = new Set<string>();
  /** What is replaced wherever it stands, in lower case. */
  const literals = new Map<string, string>();
  const ownHosts = new Set<string>();

  function numberOf(value: string): number {
    const key = value.toLowerCase();
    if (!numbers.has(key)) numbers.set(key, numbers.size + 1);
    return numbers.get(key) ?? 0;
  }

  const kindOf = remembering((key): Kind | undefined => {
    if (passwords.has(key)) return 'secret';
    const letters = key.toLowerCase().replace(/[^a-z]/g, '');
    if (key.includes('@') || choices.has(key) || describes.test(letters)) return undefined;
    return isSecretKey(key) ? 'secret' : keyKinds.find(([, pattern]) => pattern.test(letters))?.[0];
  });

  /** Keeps the separators, so that the spellings of one MAC or UUID stay one value. */
  function hexStandIn(found: string): string {
    const digits = found.replace(/[:-]/g, '');
    if (filler.test(digits)) return found;
    const fresh = `02${hex(numberOf(digits), digits.length - 2)}`;
    if (digits.length >= 12) literals.set(digits.toLowerCase(), fresh);
    let at = 0;
    return inCaseOf(
      found,
      found.replace(/[\da-f]/gi, () => fresh.charAt(at++)),
    );
  }

  function addressStandIn(found: string): string {
    if (!isIP(found) || /^(0\.0\.0\.0|255\..*|[0:]*)$/.test(found)) return found;
    const number = numberOf(isIPv6(found) ? (URL.parse(`http://[${found}]`)?.host ?? found) : found);
    return isIPv6(found) ? `2001:db8::${number.toString(16)}` : `198.18.${(number >> 8) & 255}.${number & 255}`;
  }

  /** Undefined for a value that may stay, or that a pattern finds. */
  function standInFor(kind: Kind, text: string): string | undefined {
    const value = text.trim();
    if (kind !== 'secret' && (filler.test(value) || value.includes('://'))) return undefined;
    if (value === '') return undefined;
    if (kind !== 'secret' && isIP(value)) return addressStandIn(value);
    if (kind === 'serial' && /^[\da-f]{2}(?:[:-]?[\da-f]){10,}$/i.test(value)) return hexStandIn(value);
    return `${kind}-${numberOf(value)}`;
  }

  function learn(kind: Kind, text: string, isCertain = false): void {
    const [value, standIn] = [text.trim(), standInFor(kind, text)];
    // A plain word, such as "admin" or "bmc", has other meanings elsewhere. It is replaced only under its key.
    const isWord = /^[a-z]{1,11}$/i.test(value) && !(kind === 'serial' && /^[A-Z]{6,}$/.test(value));
    // A client tells BMCs apart by their maker and model.
    const isDistinct = isCertain || (value.length >= 5 && !isWord && !makers.has(value.toLowerCase()));
    if (standIn && isDistinct && value.length >= 4 && !literals.has(value.toLowerCase()))
      literals.set(value.toLowerCase(), standIn.toLowerCase());
  }

  function urlStandIn(found: string, scheme: string, host: string, rest: string): string {
    if (/(^|\.)(dmtf\.org|oasis-open\.org|snia\.org)$/i.test(host)) return found;
    if (ownHosts.has(host.toLowerCase()) && /\/redfish\b/i.test(rest)) return recordedOrigin + inText(rest);
    const extension = /\.[a-z]{2,5}(?=$|[?#])/i.exec(rest.replace(/[?#].*/, ''))?.[0] ?? '';
    const standIn = `${scheme}://host-${numberOf(host)}.example${rest && `/file-${numberOf(found)}${extension}`}`;
    standIns.add(standIn);
    return standIn;
  }

  let known: RegExp | undefined;
  /** One pass, so that no stand-in is replaced again. */
  function replaced(text: string, isVersion: boolean): string {
    const found: { at: number; length: number; standIn: () => string }[] = [];
    const find = (pattern: RegExp, standIn: (...parts: string[]) => string): void => {
      for (const match of text.matchAll(pattern))
        found.push({ at: match.index, length: match[0].length, standIn: () => standIn(...match) });
    };
    find(patterns.pem, (pem = '') => `secret-${numberOf(pem)}`);
    find(patterns.url, (url = '', scheme = '', host = '', rest = '') => urlStandIn(url, scheme, host, rest));
    find(patterns.session, (id = '') => `secret-${numberOf(id)}`);
    find(patterns.email, (email = '') => `name-${numberOf(email)}@mail.example`);
    for (const pattern of [patterns.uuid, patterns.mac, patterns.bareMac]) find(pattern, hexStandIn);
    if (known) find(known, (value = '') => literals.get(value.toLowerCase()) ?? '');
    if (!isVersion) for (const pattern of [patterns.ipv6, patterns.ipv4]) find(pattern, addressStandIn);
    let [result, done] = ['', 0];
    for (const { at, length, standIn } of found.sort((a, b) => a.at - b.at || b.length - a.length)) {
      const replacement = at < done ? undefined : standIn();
      if (replacement === undefined || replacement === text.slice(at, at + length)) continue;
      result += text.slice(done, at) + replacement;
      done = at + length;
    }
    return result + text.slice(done);
  }

  const inText = remembering((text) => replaced(text, false));
  const inVersion = remembering((text) => replaced(text, true));

  function copy(value: Json | undefined, key: string, owner: JsonObject): Json | undefined {
    if (Array.isArray(value)) return value.map((each) => copy(each, key, owner) ?? null);
    if (isObject(value))
      return Object.fromEntries(Object.entries(value).map(([name, each]) => [inText(name), copy(each, name, value)]));
    if (typeof value === 'number' && value > 9999 && kindOf(key) === 'serial') return numberOf(String(value));
    if (typeof value !== 'string') return value;
    const kind = key === 'Id' && /\/Sessions\/./i.test(`${owner['@odata.id'] as string}`) ? 'secret' : kindOf(key);
    const standIn = kind && standInFor(kind, value);
    if (standIn) standIns.add(standIn);
    return standIn ?? (keeps.test(key) ? inVersion : inText)(value);
  }

  function collect(value: string, key: string, isOwn: boolean): void {
    const kind = kindOf(key);
    if (kind) learn(kind, value, kind === 'secret' && (isOwn || /^(x-auth-token|Password)$/.test(key)));
    learnFromText(value);
  }

  const learnFromText = remembering((value) => {
    for (const pattern of [patterns.uuid, patterns.mac, patterns.bareMac]) value.replace(pattern, hexStandIn);
    for (const [id] of value.matchAll(patterns.session)) if (id.length >= 8) learn('secret', id);
    for (const [url] of value.matchAll(patterns.url)) {
      const { hostname = '', password = '', searchParams = [] } = URL.parse(url) ?? {};
      if (!hostname.endsWith('dmtf.org')) learn('host', hostname.replace(/[[\]]/g, ''));
      for (const part of [password, ...[...searchParams].map(([, each]) => each)]) learn('secret', part);
    }
  });

  walk(own, (value, key) => {
    collect(value, key, true);
    if (!key.endsWith('_address')) return;
    const { host = '', hostname = '' } = URL.parse(`http://${value.replace(/^.*:\/\//, '')}`) ?? {};
    for (const each of [host, `${host}:443`]) ownHosts.add(each);
    learn('host', hostname.replace(/[[\]]/g, ''), true);
  });
  for (const exchange of recording.exchanges) {
    walk(exchange, (value, key) => collect(value, key, false));
    await breathe();
  }
  // A short value counts only where it stands alone.
  const forms = [...literals.keys()]
    .sort((a, b) => b.length - a.length)
    .map((each) => (each.length < 7 || isIP(each) ? `(?<![a-z\\d])${escaped(each)}(?![a-z\\d])` : escaped(each)));
  if (forms.length > 0) known = new RegExp(forms.join('|'), 'gi');

  const exchanges: unknown[] = [];
  for (const exchange of recording.exchanges) {
    exchanges.push(copy(exchange, '', {}));
    await breathe();
  }
  const [node, checks] = [copy(recording.node, '', {}), copy(recording.checks, '', {})];
  return { ...recording, node, checks, stand_ins: [...standIns], exchanges } as Recording;
}
