// A disk image stored in an OCI registry as an artifact: oci://HOST/REPOSITORY, with :TAG or @sha256:DIGEST.
import { createHash } from 'node:crypto';
import { showUrl } from '../../base/download.ts';
import { isObject, type Json, type JsonObject, objectsIn } from '../../base/json.ts';
import type { Checksum } from '../../model/checksum.ts';
import type { Access } from './access.ts';
import { openRegistry, parseDocument, type Registry, readDocument } from './oci-registry.ts';
import type { FileSource } from './source.ts';

const reference =
  /^oci:\/\/([\w.-]+(?::\d+)?|\[[\da-f:]+\](?::\d+)?)\/([a-z\d][\w.-]*(?:\/[a-z\d][\w.-]*)*)(?::(\w[\w.-]{0,127}))?(?:@(sha\d+:[\da-f]+))?$/i;

const manifestTypes = [
  'application/vnd.oci.image.manifest.v1+json',
  'application/vnd.oci.image.index.v1+json',
  'application/vnd.docker.distribution.manifest.v2+json',
  'application/vnd.docker.distribution.manifest.list.v2+json',
].join(', ');

const architectures: Readonly<Record<string, string>> = { amd64: 'x86_64', arm64: 'aarch64' };
/** The values of the annotation `disktype` that mean qcow2 or raw, the smaller download first. */
const diskTypes = ['qcow2', 'qemu', 'raw', 'applehv'];

function textIn(descriptor: JsonObject, group: string, key: string): string {
  const values = descriptor[group];
  return isObject(values) && typeof values[key] === 'string' ? values[key] : '';
}

const titleOf = (layer: JsonObject): string => textIn(layer, 'annotations', 'org.opencontainers.image.title');

function parseDigest(digest: Json | undefined, name: string): Checksum {
  if (typeof digest !== 'string' || !/^(sha256:[\da-f]{64}|sha512:[\da-f]{128})$/.test(digest))
    throw new Error(`${name} has a digest that is neither SHA-256 nor SHA-512.`);
  return { algorithm: digest.startsWith('sha256') ? 'sha256' : 'sha512', value: digest.slice(7) };
}

async function fetchManifest(
  registry: Registry,
  version: string | Checksum,
  name: string,
  signal: AbortSignal,
): Promise<JsonObject> {
  const tag = typeof version === 'string' ? version : `${version.algorithm}:${version.value}`;
  const bytes = await readDocument(await registry.get(`manifests/${tag}`, signal, manifestTypes), name);
  if (typeof version !== 'string' && createHash(version.algorithm).update(bytes).digest('hex') !== version.value)
    throw new Error(`The manifest of ${name} does not have the digest that it was asked for by.`);
  return parseDocument(bytes, `The manifest of ${name}`);
}

function chooseManifest(index: JsonObject, cpu: string, name: string): JsonObject {
  const fitting = objectsIn(index.manifests).filter((entry) => {
    const architecture = textIn(entry, 'platform', 'architecture');
    return ['', cpu].includes(architecture) || architectures[architecture] === cpu;
  });
  const typeOf = (entry: JsonObject): string => textIn(entry, 'annotations', 'disktype');
  const [typed] = diskTypes.flatMap((type) => fitting.filter((entry) => typeOf(entry) === type));
  const chosen = typed ?? (fitting.length === 1 ? fitting[0] : undefined);
  if (chosen) return chosen;
  throw new Error(
    `${name} is an index with no single raw or qcow2 disk image for ${cpu}. Check properties.cpu_arch, or name one manifest by its digest.`,
  );
}

function chooseLayer(manifest: JsonObject, name: string): JsonObject {
  const layers = objectsIn(manifest.layers);
  const disks =
    layers.length > 1
      ? layers.filter((layer) => /\.(raw|img|qcow2|iso)(\.(gz|xz|bz2|zstd?))?$/.test(titleOf(layer)))
      : layers;
  if (disks[0] && disks.length === 1) return disks[0];
  throw new Error(
    `${name} has ${layers.length} layers, and not exactly one is a disk image. Push the image as an artifact of one file.`,
  );
}

export async function ociSource(address: string, access: Access, signal: AbortSignal): Promise<FileSource> {
  const name = showUrl(address);
  const [, host, repository, tag = 'latest', pinned] = reference.exec(address) ?? [];
  if (!host || !repository)
    throw new Error(
      `${name} must have the form oci://HOST/REPOSITORY:TAG or @sha256:DIGEST, with any password in image_pull_secret.`,
    );
  const registry = await openRegistry(host, repository, name, access);
  let manifest = await fetchManifest(registry, pinned ? parseDigest(pinned, name) : tag, name, signal);
  if (manifest.manifests !== undefined) {
    const { cpu_arch } = access.node.properties;
    const cpu = typeof cpu_arch === 'string' ? (architectures[cpu_arch] ?? cpu_arch) : 'x86_64';
    manifest = await fetchManifest(
      registry,
      parseDigest(chooseManifest(manifest, cpu, name).digest, name),
      name,
      signal,
    );
  }
  const layer = chooseLayer(manifest, name);
  const digest = parseDigest(layer.digest, name);
  return {
    name,
    path: /^[\w.+-]{1,200}$/.test(titleOf(layer)) ? titleOf(layer) : repository,
    identity: [host, repository, registry.credentials],
    digest,
    version: async () => digest.value,
    open: (own) => registry.get(`blobs/${digest.algorithm}:${digest.value}`, own),
  };
}
