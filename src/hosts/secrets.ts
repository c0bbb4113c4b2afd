// Reads what a host needs from its Secrets. No error quotes their content.
import { isUtf8 } from 'node:buffer';
import { isObject, type Json, type JsonObject, objectIn } from '../base/json.ts';
import { messageOf } from '../base/text.ts';
import { invalid, Refusal } from '../model/errors.ts';
import { readNetworkData } from '../wire/network-data.ts';
import { jsonOf, readYamlDocuments, YamlFault } from './manifest/yaml.ts';
import { isLive } from './node-fields.ts';
import { type SecretField, type Situation, secretOf } from './situation.ts';

type Source = Pick<Situation, 'host' | 'secrets'>;

/** The parts of the config drive. */
export const dataFields = ['userData', 'networkData', 'metaData'] as const;

export const secretPaths: Readonly<Record<SecretField, string>> = {
  bmc: 'spec.bmc.credentialsName',
  userData: 'spec.userData',
  networkData: 'spec.networkData',
  metaData: 'spec.metaData',
  image: 'spec.image.ociAuthSecretName',
  agentNetwork: 'spec.preprovisioningNetworkDataName',
};

function fault({ host }: Source, field: SecretField, what: string): Error {
  const { namespace, name } = secretOf(host, field) ?? {};
  return invalid(`${secretPaths[field]} names the Secret ${namespace}/${name}, which ${what}`);
}

type Reader<T> = (source: Source, field: SecretField, ...keys: string[]) => T;

/** A thousand hosts may name one large Secret. It is read once, and they share the result or the fault. */
function shared<T>(read: Reader<T>): Reader<T> {
  const outcomes = new WeakMap<object, Map<string, { value: T } | { error: unknown }>>();
  return (source, field, ...keys) => {
    const content = source.secrets[field] ?? {};
    const known = outcomes.get(content) ?? new Map<string, { value: T } | { error: unknown }>();
    let outcome = known.get(keys.join());
    try {
      outcome ??= { value: read(source, field, ...keys) };
    } catch (error) {
      outcome = { error };
    }
    outcomes.set(content, known.set(keys.join(), outcome));
    if ('error' in outcome) throw outcome.error;
    return outcome.value;
  };
}

/** The bytes under the first of these keys that the Secret has. */
const bytesOf = shared((source, field, ...keys): Buffer => {
  const data = Object.entries(source.secrets[field] ?? {});
  if (!source.secrets[field]) throw fault(source, field, 'has not been applied. The host waits for it.');
  const [, value] = keys.flatMap((each) => data.filter(([name]) => name.toLowerCase() === each.toLowerCase()))[0] ?? [];
  if (value) return Buffer.from(value, 'base64');
  const isNmState = keys[0] === 'networkData' && data.some(([name]) => name === 'nmstate');
  const fix = isNmState
    ? "NMState is not read: give it as OpenStack's network_data.json"
    : 'Add it to its data or stringData';
  throw fault(source, field, `has no ${keys[0]}. ${fix}.`);
});

const textOf = shared((source, field, ...keys): string => {
  const bytes = bytesOf(source, field, ...keys);
  if (isUtf8(bytes)) return new TextDecoder().decode(bytes);
  throw fault(source, field, `has a ${keys[0]} that is not UTF-8 text. Plain text belongs in stringData, not in data.`);
});

/** As a part of the config drive. What is packed, or otherwise no text, reaches the drive byte for byte. */
const userDataOf = shared((source, field, ...keys): JsonObject => {
  const bytes = bytesOf(source, field, ...keys);
  const isText = isUtf8(bytes) && !bytes.includes(0);
  return isText ? { user_data: textOf(source, field, ...keys) } : { user_data_base64: bytes.toString('base64') };
});

const objectOf = shared((source, field, ...keys): JsonObject => {
  const text = textOf(source, field, ...keys);
  let value: Json | undefined;
  try {
    [value] = [...readYamlDocuments(text)].map(jsonOf);
  } catch (error) {
    if (error instanceof Refusal)
      throw fault(source, field, `has a ${keys[0]} whose aliases stand for too much. Remove some.`);
    if (!(error instanceof YamlFault)) throw error;
    throw fault(source, field, `has a fault in line ${error.line} of its ${keys[0]}. ${error.message}`);
  }
  if (isObject(value)) return value;
  throw fault(source, field, `must hold a YAML or JSON object as its ${keys[0]}.`);
});

/** Trimmed, since `echo | base64` leaves a line end behind. */
export const credentialsOf = (source: Source): { username: string; password: string } => ({
  username: textOf(source, 'bmc', 'username').trim(),
  password: textOf(source, 'bmc', 'password').trim(),
});

export function pullSecretOf(source: Source): string {
  const { auths } = objectOf(source, 'image', '.dockerconfigjson');
  const registry = URL.parse(source.host.spec.image?.url ?? '')?.host;
  const entries = Object.entries(objectIn(auths));
  const [, entry] = entries.find(([key]) => key.replace(/^https?:\/\//, '').split('/')[0] === registry) ?? [];
  const { auth, username, password } = objectIn(entry);
  if (typeof username === 'string' && typeof password === 'string') return `${username}:${password}`;
  if (typeof auth === 'string') return auth;
  throw fault(source, 'image', "has no credentials for the image's registry.");
}

/** The node's `network_data`, from which the ramdisk takes its addresses. */
export function agentNetworkOf(source: Source): JsonObject {
  const data = objectOf(source, 'agentNetwork', 'networkData', 'value');
  try {
    if (readNetworkData(data)) return data;
  } catch (error) {
    throw fault(source, 'agentNetwork', `has a fault: ${messageOf(error)}`);
  }
  throw fault(source, 'agentNetwork', `describes no network. Give "links" and "networks", as in network_data.json.`);
}

export const secretReaders: Readonly<Record<SecretField, (source: Source) => Json>> = {
  bmc: credentialsOf,
  userData: (source) => userDataOf(source, 'userData', 'userData', 'value'),
  networkData: (source) => objectOf(source, 'networkData', 'networkData', 'value'),
  metaData: (source) => objectOf(source, 'metaData', 'metaData', 'value'),
  image: pullSecretOf,
  agentNetwork: agentNetworkOf,
};

/** Undefined for a host that names no data, since a config drive needs an image with a partition table. */
export function configDriveOfHost(source: Source): JsonObject | undefined {
  const { spec, uuid, name, namespace } = source.host;
  const sharesNetwork = spec.preprovisioningNetworkDataName && !spec.networkData && !isLive(spec);
  if (!sharesNetwork && !dataFields.some((field) => spec[field])) return undefined;
  const names = {
    name,
    local_hostname: name,
    'local-hostname': name,
    'metal3-name': name,
    'metal3-namespace': namespace,
  };
  return {
    meta_data: { uuid, ...names, ...(spec.metaData && (secretReaders.metaData(source) as JsonObject)) },
    ...(spec.userData && (secretReaders.userData(source) as JsonObject)),
    ...(sharesNetwork && { network_data: agentNetworkOf(source) }),
    ...(spec.networkData && { network_data: secretReaders.networkData(source) }),
  };
}
