// What a header means, however it is spelt.
//
// Guarantees:
// - An address that could be the host's is never taken for the BMC's.
// - No column that names a disk, or looks like a MAC or a secret, goes to `extra` without a message.
import { distance } from 'fastest-levenshtein';
import { isSecretKey } from '../base/redact.ts';
import { clip } from '../base/text.ts';
import { misspeltAs } from '../model/nearest.ts';
import { interfaceKinds } from '../model/node.ts';
import type { Look } from './looks.ts';

export const dictionaries = ['driver_info', 'properties', 'extra', 'instance_info', 'network_data'] as const;

/** The node's fields that a column can set as a whole. */
const plainFields: readonly string[] = [
  'uuid',
  'name',
  'driver',
  'resource_class',
  'description',
  'traits',
  'owner',
  'lessee',
  'conductor_group',
  'shard',
  'parent_node',
  'chassis_uuid',
  'instance_uuid',
  'instance_name',
  'automated_clean',
  'disable_power_off',
  'maintenance',
  'retired',
  'retired_reason',
  ...interfaceKinds.map((kind) => `${kind}_interface`),
];

/** Fields that appear in a list of nodes, but that only the service may set. */
const readOnly = new RegExp(
  '^((target_)?(provision_state|power_state|raid_config)|(created|updated|provision_updated|inspection_started|' +
    'inspection_finished)_at|driver_internal_info|last_error|reservation|(clean|deploy|service)_step|allocation_uuid|' +
    'maintenance_reason|console_enabled)$',
);

const bmcNames = 'bmc|ipmi|redfish|i?drac|ilo|xcc|imm|cimc|irmc|ilom|oobm?|outofband|pm';
/** A management address may be the host's own, on a management network. */
const management = '(mgmt|mgt|management)';
const controller = `(${bmcNames}|mgmt|management|(powerparameters)?power(?=address|user|pass))`;
const own = '(node|host|server|machine|device|system)';
const ip = 'ip(v?[46])?(addr(ess)?)?|addr(ess)?|url';
const place = `(${ip}|uri|host(name)?|fqdn|endpoint)`;
const rootDisk = '(root|boot|os|system|install(ation)?|target|destination|deploy)(disk|drive|device|dev)';

/** Whether a key names the BMC, as `ipmi` does in `ipmi: {address: ...}`. */
export const namesBmc = (key = ''): boolean => key.length < 20 && bmcOnly.test(squashed(key));
const bmcOnly = new RegExp(`^(${bmcNames})$`);

/** A column with this meaning holds the host's address or the BMC's. */
const eitherAddress = 'address';

interface Spelling {
  field: string;
  sure?: RegExp;
  /** Counts only if no column has a `sure` match. */
  vague?: RegExp;
  /** Counts only if the values look so. */
  look?: Look;
}

const hintSpellings = Object.entries({
  serial: 'serial(number|no)?|sn',
  wwn: 'wwn',
  model: 'model',
  vendor: 'vendor',
  hctl: 'hctl',
  by_path: 'bypath',
  rotational: 'rotational',
}).map(([hint, words]) => ({
  field: `properties.root_device.${hint}`,
  sure: new RegExp(`^${rootDisk}(hints?)?(${words})$`),
}));

/** Matched against the header's letters and digits only. */
const spellings: readonly Spelling[] = [
  { field: 'name', sure: /^(node)?name$/, vague: new RegExp(`^${own}(name)?$|^fqdn$`) },
  {
    field: 'bmc',
    sure: new RegExp(`^bmc$|^(${bmcNames})${management}?${place}$|^(powerparameters)?poweraddress$`),
    vague: bmcOnly,
  },
  { field: eitherAddress, vague: new RegExp(`^(${ip}|${management}${place}?)$`) },
  {
    field: 'username',
    sure: new RegExp(`^${controller}(user(name|id)?|login|account)$`),
    vague: /^(user(name|id)?|login|account)$/,
  },
  {
    field: 'password',
    sure: new RegExp(`^${controller}(pass(word|wd)?|pwd?)$`),
    vague: /^(pass(word|wd)?|pwd?)$/,
  },
  { field: 'driver_info.ipmi_port', sure: /^ipmiport$/ },
  { field: 'bmc_port', sure: /^(bmc|pm|redfish)port$/, look: 'number' },
  { field: 'driver_info.redfish_system_id', sure: /^(bmc|pm)systemid$/ },
  {
    field: 'mac',
    sure: new RegExp(
      `^(${own}|pxe|boot|prov|provision(ing)?|primary|admin|ctlplane)?((nic|eth|eno|lan|lom|port|ethernet)\\d{0,2})?` +
        '(macs?|mac(addr|address|addresses)|hwaddr|hardwareaddress)((nic|eth|eno)?\\d{0,2}|pxe|boot)$',
    ),
  },
  { field: 'root_device', sure: new RegExp(`^${rootDisk}(hints?|name|path)?$`) },
  { field: 'root_device', vague: /^(disk|drive)$/, look: 'device' },
  ...hintSpellings,
  { field: 'properties.cpu_arch', vague: /^(cpu)?arch(itecture)?$/ },
  { field: 'properties.capabilities', vague: /^capabilities$/ },
  { field: 'properties.cpus', vague: /^(cpus|cpucount)$/, look: 'number' },
  { field: 'properties.memory_mb', vague: /^(memory|mem|ram)mi?b$/, look: 'number' },
  { field: 'properties.local_gb', vague: /^localgb$/, look: 'number' },
  { field: 'driver', sure: /^(driver|hardwaretype|(bmc|pm|power)(type|driver|protocol))$/ },
  { field: 'resource_class', sure: /^(resource|res)class$/, vague: /^(class|flavou?r)$/ },
  { field: 'traits', sure: /^traits?$/ },
  { field: 'boot_mode', sure: /^bootmode$/ },
  { field: 'ports', sure: /^(ports|nics)$/, look: 'list' },
  { field: 'portgroups', sure: /^portgroups$/, look: 'list' },
  { field: 'driver_info.redfish_verify_ca', sure: /^(bmc)?verify(ca|tls|ssl|cert|certificate)$/ },
  { field: 'driver_info.redfish_fingerprint', sure: /^(bmc|tls|certificate)?fingerprint$/ },
];

const driverKey =
  /^(snmp_\w+|redfish_(system_id|verify_ca|fingerprint|auth_type)|ipmi_(port|priv_level|protocol_version|cipher_suite|terminal_port|force_boot_device|bridging|(target|transit|local)_(channel|address))|(deploy|rescue)_(kernel|ramdisk|iso))$/;

/** If one of these is misspelt, another BMC is asked, or a password is stored where every reader sees it. */
const accessKeys: readonly string[] = Object.entries({
  ipmi: 'address port username password priv_level cipher_suite hex_kg_key bridging target_address target_channel',
  redfish: 'address username password system_id verify_ca fingerprint auth_type',
  snmp: 'address port outlet community auth_key priv_key',
}).flatMap(([protocol, keys]) => keys.split(' ').map((key) => `${protocol}_${key}`));

/** What is wrong with a key of `driver_info`, if it is one of those misspelt. */
export function driverKeyMistake(key: string): string | undefined {
  const meant = misspeltAs(key, accessKeys);
  return meant && `No driver knows "${clip(key, 60)}". Did you mean "${meant}"?`;
}

/** Headers whose misspelling would otherwise go to `extra` unnoticed. */
const weightyHeaders = [
  ...accessKeys,
  ...'pm_addr pm_port pm_system_id bmc_port bmc_system_id'.split(' '),
  ...'boot_mode capabilities cpu_arch conductor_group automated_clean'.split(' '),
];

/** A header as a key: lower case, with `_` between its words. */
export function keyOf(header: string): string {
  return header
    .normalize('NFKC')
    .toLowerCase()
    .replace(/[^\p{L}\p{N}\p{M}-]+/gu, '_')
    .replace(/^_+|_+$/g, '');
}

const squashed = (header: string): string => keyOf(header).replace(/[_-]/g, '');
function namedLike(header: string, names: readonly string[]): string | undefined {
  const word = squashed(header);
  return names.find((name) => name.replaceAll('_', '') === word);
}

interface Meaning {
  field: string;
  vague: boolean;
  look?: Look;
}

/** Undefined for a header that goes to `extra`. */
export function meaningOf(header: string): Meaning | undefined {
  if (header.length > 200) return undefined;
  const [first = '', ...path] = header.normalize('NFKC').split(/[./]/);
  const dictionary = namedLike(first, dictionaries);
  if (dictionary) return { field: [dictionary, ...path.map(keyOf).filter(Boolean)].join('.'), vague: false };
  const plain = namedLike(header, plainFields);
  if (plain) return { field: plain, vague: false };
  const word = squashed(header.replace(/\((required|optional)\)/i, ''));
  const known = spellings.find(({ sure, vague }) => sure?.test(word) || vague?.test(word));
  if (known) return { field: known.field, vague: !known.sure?.test(word), look: known.look };
  return driverKey.test(keyOf(header)) ? { field: `driver_info.${keyOf(header)}`, vague: false } : undefined;
}

export interface SheetColumn {
  header: string;
  /** Such as `bmc` or `extra.rack`; null for a column that is left out. */
  field: string | null;
  /** Its values are the machine's serial number, to be compared with the BMC's. */
  isSerial?: boolean;
  /** It holds the host's address or the BMC's, and no other column has the BMC's. */
  isUnclearAddress?: boolean;
  mistake?: string;
  warning?: string;
}

export interface ColumnFacts {
  header: string;
  /** The header that another tool's key has in our own sheets. */
  alias?: string;
  /** What its values look like; empty if it has none. */
  looks: ReadonlySet<Look>;
}

const serialHeader = new RegExp(`^(${own}|product|chassis)?(serial(number|num|no|nr)?|sn)$|^(dell)?(service|svc)tag$`);
const macHeader = /(^|[_-])(macs?|hwaddr)\d*([_-]|$)|mac_?addr/;
const nicHeader = /(^|[_-])(nic|eth|ethernet|en[ops]|lan|lom|pxe)(\d|[_-]|$)/;
const diskHeader = new RegExp(
  `^${rootDisk}(?!size|capacity|type|count|gb)|^(disk|drive)(serial|sn$|wwn|bypath|hctl)|^(wwn|install(to|on))$`,
);
const bmcPrefix = new RegExp(`^(${bmcNames})`);

/** Words for a secret that `isSecretKey` leaves alone, and "password" in other languages. */
const secretHeader =
  /(^|_)(creds?|pin|k_?g|(ssh|bmc|ipmi|luks|license|licence)_?key|kennwort|mot_de_passe|mdp|contraseña|senha|wachtwoord|hasło|lösenord|пароль)(_|$)|密码|密碼|パスワード|비밀번호/;

const holdsOnly = (looks: ReadonlySet<Look>, look: Look): boolean => looks.size === 1 && looks.has(look);

export const unclearAddressAdvice = (header: string): string =>
  `"${header}" could be the host's address or the BMC's. If it is the BMC's, rename it to "bmc".`;

/** A column that names no field goes to `extra`, unless it looks like something that would be missed there. */
function otherColumn(
  { header, alias = header, looks }: ColumnFacts,
  taken: ReadonlySet<string | undefined>,
): SheetColumn {
  if (alias.length > 200) return { header: header.slice(0, 40), field: null, mistake: 'Shorten this header.' };
  const [key, whole] = [keyOf(alias), squashed(alias)];
  const field = `extra.${key || 'no'}`;
  const orNote = `or to "${field}" to keep it as a note.`;
  if (readOnly.test(key)) return { header, field: null, warning: 'Only the service sets this, so it is left out.' };
  const word = whole.replace(new RegExp(`^${controller}`), '');
  const slip = misspeltAs(alias, weightyHeaders);
  const near =
    ['password', 'username', 'resource_class', 'driver', 'root_device'].find(
      (each) => !taken.has(each) && distance(word, each.replace('_', '')) <= (each.length > 6 ? 2 : 1),
    ) ??
    (slip && !taken.has(meaningOf(slip)?.field) && slip);
  if (near) return { header, field: null, mistake: `Did you mean "${near}"? Rename it to that, ${orNote}` };
  if (isSecretKey(alias) || secretHeader.test(key) || looks.has('secret') || holdsOnly(looks, 'password')) {
    const advice = taken.has('password') ? '' : ` If it is the BMC's password, name it "password".`;
    return { header, field: null, warning: `It looks secret, and anyone may read extra, so it is left out.${advice}` };
  }
  if (serialHeader.test(whole)) return { header, field, isSerial: true };
  if (looks.size === 0) return { header, field };

  // Without such a column the node would lack its port or its root disk, so the file is refused. Notes may hold anything.
  const ask = (wanted: string, question: string): SheetColumn =>
    /^(notes?|comments?|remarks?)$/.test(key) ||
    [...taken].some((each) => each === wanted || each?.startsWith(`properties.${wanted}`))
      ? { header, field, warning: `It is only kept in extra. ${question}` }
      : { header, field: null, mistake: `${question} Otherwise rename it to "${field}", to keep it as a note.` };
  const holdsMac = looks.has('mac') || looks.has('macs') || (looks.has('hex') && nicHeader.test(key));
  if (macHeader.test(key) || holdsMac) {
    if (bmcPrefix.test(whole) || key.split('_').some(namesBmc))
      return { header, field, warning: "It is the BMC's own MAC, so it is only kept in extra." };
    return ask('mac', `If it holds MACs of the machine's own NICs, rename it to "mac" or "mac 2" to make ports.`);
  }
  if (diskHeader.test(whole) || looks.has('device')) {
    const names = '"root_device" for a path, or "root_device.serial" or "root_device.wwn"';
    return ask('root_device', `If it names the disk that takes the image, rename it to ${names}.`);
  }
  return { header, field };
}

function fits({ look }: Meaning, looks: ReadonlySet<Look>): boolean {
  if (look === 'list') return looks.has('list') || looks.has('macs') || looks.has('secret');
  return look === undefined || looks.has(look);
}

export function columnsOf(facts: readonly ColumnFacts[]): SheetColumn[] {
  const meanings = facts.map(({ header, alias = header, looks }) => {
    const meaning = meaningOf(alias);
    // A URL is no host's address.
    if (meaning?.field === eitherAddress && holdsOnly(looks, 'url')) return { field: 'bmc', vague: true };
    return meaning && fits(meaning, looks) ? meaning : undefined;
  });
  const sure = new Set(meanings.filter((each) => !each?.vague).map((each) => each?.field));
  const fields = meanings.map((each) => (each?.vague && sure.has(each.field) ? undefined : each?.field));
  const taken = new Set(fields.map((field) => (field === 'ports' ? 'mac' : field)));
  const hasBmc = fields.some((field) => /^(bmc|driver_info(\.(redfish|ipmi|snmp)_address)?)$/.test(field ?? ''));
  const columns = facts.map((column, index): SheetColumn => {
    const [{ header, looks }, field] = [column, fields[index]];
    if (header === '') return { header, field: null };
    const mistake = field?.startsWith('driver_info.') && driverKeyMistake(field.slice('driver_info.'.length));
    if (mistake) return { header, field: null, mistake };
    if (field !== undefined && field !== eitherAddress) return { header, field };
    const other = otherColumn(column, taken);
    if (field === undefined || hasBmc || looks.size === 0) return other;
    const warning = `It is only kept in extra. ${unclearAddressAdvice(header)}`;
    return { warning, ...other, isUnclearAddress: true };
  });
  return columns.map((column) => {
    const first = columns.find(({ field }) => field === column.field);
    if (!first || first === column || column.field === null || column.field === 'mac') return column;
    const mistake = `Both this and "${first.header}" would be ${column.field}. Rename or remove one of them.`;
    return { header: column.header, field: null, mistake };
  });
}
