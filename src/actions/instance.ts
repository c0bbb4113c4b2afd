// Applies a deploy's options to a node's instance_info and config drive.
import { gunzipSync } from 'node:zlib';
import { isObject, type Json, type JsonObject, objectIn, omit } from '../base/json.ts';
import type { ActionOptions } from '../model/action.ts';
import { invalid } from '../model/errors.ts';
import { chooseConfigDrive } from '../model/instance/instance.ts';
import { type Node, nodeLabel } from '../model/node.ts';
import { leavesRegistry } from '../model/pull-secret.ts';

/** Undefined if the options don't change it. */
export function instanceInfoFor({ instance_info }: Node, options: ActionOptions): JsonObject | undefined {
  const { image, checksum, instance_info: more } = options;
  if (!image && !checksum && !more) return undefined;
  const newImage = image !== undefined && image !== instance_info.image_source;
  // The last image's checksum and format must not be applied to a new one.
  const outdated = [
    ...(newImage || checksum ? ['image_checksum', 'image_os_hash_algo', 'image_os_hash_value'] : []),
    ...(newImage ? ['image_disk_format'] : []),
  ];
  const named = { ...(image && { image_source: image }), ...(checksum && { image_checksum: checksum }) };
  const moves = leavesRegistry(instance_info, { ...instance_info, ...more, ...named });
  return { ...omit(instance_info, [...outdated, ...(moves ? ['image_pull_secret'] : [])]), ...more, ...named };
}

const userDataParts = ['user_data', 'user_data_base64'];

/** The parts of the present drive that a rebuild keeps. */
function keptParts(node: Node, stored: Json | undefined, named: JsonObject, hasKeys: boolean): JsonObject {
  const present = chooseConfigDrive(node, stored) ?? {};
  const hasUserData = userDataParts.some((part) => part in named);
  if (isObject(present)) return hasUserData ? omit(present, userDataParts) : present;
  if (hasUserData && (hasKeys || 'meta_data' in named)) return {};
  throw invalid(
    `Node ${nodeLabel(node)} has a config drive that was built elsewhere, so one part of it cannot be replaced. ` +
      'Give a whole drive, or give both the SSH keys and the user data.',
  );
}

/** The drive to send; undefined leaves the stored one. In a rebuild, the parts that are not named stay. */
export function configDriveFor(
  node: Node,
  { config_drive: drive, ssh_keys: keys = [] }: ActionOptions,
  rebuild?: { stored: Json | undefined },
): Json | undefined {
  if (typeof drive === 'string' || (drive == null && keys.length === 0)) return drive ?? undefined;
  const named = objectIn(drive);
  const parts = { ...(rebuild && keptParts(node, rebuild.stored, named, keys.length > 0)), ...named };
  if (keys.length === 0) return parts;
  const meta = objectIn(parts.meta_data);
  // New keys replace the earlier ones, which Nova also lists under "keys".
  const others = 'meta_data' in named ? meta : omit(meta, ['public_keys', 'keys']);
  const public_keys = {
    ...(isObject(others.public_keys) && others.public_keys),
    ...Object.fromEntries(keys.map((key, index) => [`wrought-${index}`, key])),
  };
  return { ...parts, meta_data: { ...(node.name && { hostname: node.name }), ...others, public_keys } };
}

const publicKey = /\b(?:ssh|ecdsa|sk)-[\w@.-]{1,60} AAAA[\w+/=]{1,4096}(?: [\w@.+-]{1,100})?/g;

/** cloud-init and Ignition unpack gzip, so the keys in it count. Undefined if it cannot be read. */
function unpacked(base64: string): string | undefined {
  try {
    return gunzipSync(Buffer.from(base64, 'base64'), { maxOutputLength: 2 ** 20 }).toString();
  } catch {
    return undefined;
  }
}

/** The keys in the meta data, and any in a cloud-config or Ignition file. Null if the drive cannot be read. */
export function sshKeysIn(drive: Json | undefined): string[] | null {
  if (typeof drive === 'string') return null;
  const { meta_data: meta, user_data: text = '', user_data_base64: packed } = objectIn(drive);
  const data = typeof packed === 'string' ? unpacked(packed) : text;
  if (data === undefined) return null;
  const keys = isObject(meta) ? meta.public_keys : undefined;
  const named = (isObject(keys) ? Object.values(keys) : [keys]).flat().filter((key) => typeof key === 'string');
  return [...new Set([...named, ...((typeof data === 'string' ? data : JSON.stringify(data)).match(publicKey) ?? [])])];
}
