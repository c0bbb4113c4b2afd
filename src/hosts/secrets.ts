// Reads what a host needs from its Secrets. No error quotes their content.
import { isObject, type Json, type JsonObject, objectIn } from '../base/json.ts';
import { invalid, Refusal } from '../model/errors.ts';
import { jsonOf, readYamlDocuments, YamlFault } from './manifest/yaml.ts';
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

/** The text under the first of these keys that the Secret has. */
const textOf = shared((source, field, ...keys): string => {
  const data = Object.entries(source.secrets[field] ?? {});
  if (!source.secrets[field]) throw fault(source, field, 'has not been applied. The host waits for it.');
  const [key, value] =
    keys.flatMap((each) => data.filter(([name]) => name.toLowerCase() === each.toLowerCase()))[0] ?? [];
  if (!value) throw fault(source, field, `has no ${keys[0]}. Add it to its data or stringData.`);
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(Buffer.from(value, 'base64'));
  } catch {
    throw fault(source, field, `has a ${key} that is not UTF-8 text. Plain text belongs in stringData, not in data.`);
  }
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

export const secretReaders: Readonly<Record<SecretField, (source: Source) => Json>> = {
  bmc: credentialsOf,
  userData: (source) => textOf(source, 'userData', 'userData', 'value'),
  networkData: (source) => objectOf(source, 'networkData', 'networkData', 'value'),
  metaData: (source) => objectOf(source, 'metaData', 'metaData', 'value'),
  image: pullSecretOf,
};

/** Undefined for a host that names no data, since a config drive needs an image with a partition table. */
export function configDriveOfHost(source: Source): JsonObject | undefined {
  const { spec, uuid, name, namespace } = source.host;
  if (!dataFields.some((field) => spec[field])) return undefined;
  const names = {
    name,
    local_hostname: name,
    'local-hostname': name,
    'metal3-name': name,
    'metal3-namespace': namespace,
  };
  return {
    meta_data: { uuid, ...names, ...(spec.metaData && (secretReaders.metaData(source) as JsonObject)) },
    ...(spec.userData && { user_data: secretReaders.userData(source) }),
    ...(spec.networkData && { network_data: secretReaders.networkData(source) }),
  };
}
