/**
 * An image in Glance, by its UUID, its name or glance://UUID.
 *
 * Guarantees:
 * - Glance is asked for every deploy, so a cached copy is not used once the image is deactivated, deleted or unshared.
 * - An image that the node may not use gets the same answer as one that does not exist.
 */
import * as v from 'valibot';
import { createReader } from '../../../base/schema.ts';
import { clip } from '../../../base/text.ts';
import type { CallContext, OpenStackService } from '../../../interfaces/openstack.ts';
import { algorithmNamed, type Checksum, parseChecksum } from '../../../model/checksum.ts';
import { allowedChecksum } from '../../../model/instance/instance.ts';
import { isGlanceImage } from '../../../model/instance/references.ts';
import type { Node } from '../../../model/node.ts';
import { isUuid } from '../../../model/openstack-ids.ts';
import type { ImageFormat } from '../../../wire/image-format.ts';
import type { Source } from '../access.ts';
import { type Rights, rightsTo } from './glance-access.ts';
import { openIn } from './stream.ts';
import { inSwift } from './temp-url.ts';

const maybe = v.nullish(v.string('text'));
const imageRecord = v.object({
  id: v.pipe(v.string('text'), v.check(isUuid, 'a UUID')),
  status: v.string('text'),
  visibility: v.string('text'),
  name: maybe,
  owner: maybe,
  updated_at: maybe,
  disk_format: maybe,
  checksum: maybe,
  os_hash_algo: maybe,
  os_hash_value: maybe,
  img_type: maybe,
  kernel_id: maybe,
  ramdisk_id: maybe,
});
type Image = v.InferOutput<typeof imageRecord>;
const read = createReader(
  ({ name, expected }) => new Error(`Glance's record of an image has a ${name} that is not ${expected}.`),
);

/** Null where only the content can tell. */
const formats = new Map<unknown, ImageFormat | null>([
  ['raw', 'raw'],
  ['gpt', 'raw'],
  ['iso', 'raw'],
  ['qcow2', 'qcow2'],
  ['ami', null],
  ['aki', null],
  ['ari', null],
]);

/** Images that are older than Glance's os_hash have only an MD5. One that was added by its location may have neither. */
function digestOf({ os_hash_algo, os_hash_value, checksum }: Image): Checksum | undefined {
  const algorithm = algorithmNamed(os_hash_algo ?? '');
  if (algorithm && os_hash_value) return parseChecksum(os_hash_value, "Glance's os_hash_value", algorithm);
  return checksum ? parseChecksum(checksum, "Glance's checksum", 'md5') : undefined;
}

function createFinder(glance: OpenStackService, context: CallContext) {
  /** With `accepted`, an image that was merely offered to a project doesn't count. */
  async function belongsTo(projects: string[], image: Image, accepted = false): Promise<boolean> {
    if (image.visibility === 'public' || (image.owner && projects.includes(image.owner))) return true;
    if (image.visibility !== 'shared' || projects.length === 0) return false;
    const members = await glance.list<{ member_id: string; status: string }>(
      `/images/${image.id}/members`,
      'members',
      context,
    );
    return members.some(
      ({ member_id, status }) => projects.includes(member_id) && (!accepted || status === 'accepted'),
    );
  }

  async function byId(id: string, { projects, anyImage }: Rights): Promise<Image[]> {
    const { status, body } = await glance.call('GET', `/images/${id.toLowerCase()}`, context, { accept: [404] });
    if (status === 404) return [];
    const image = read(imageRecord, body);
    return anyImage || image.visibility === 'community' || (await belongsTo(projects, image)) ? [image] : [];
  }

  /** Anybody can give an image any name, so those that the node's project lists come first. */
  async function byName(name: string, { projects, anyImage }: Rights): Promise<Image[]> {
    // Without `eq:`, Glance takes a colon in the name for an operator.
    const listed = await glance.list('/images', 'images', context, { query: { name: `eq:${name}` } });
    const named = listed.map((each) => read(imageRecord, each)).filter((image) => image.name === name);
    const own: Image[] = [];
    for (const image of named) if (await belongsTo(projects, image, true)) own.push(image);
    return own.length === 0 && anyImage ? named : own;
  }

  return async (reference: string, rights: Rights): Promise<Image> => {
    // Old references have a host: glance://HOST/UUID.
    const wanted = reference.replace(/^glance:\/\/([^/]+\/(?=[\da-f-]{36}$))?/i, '');
    const [image, ...others] = await (isUuid(wanted) ? byId : byName)(wanted, rights);
    const [shown, request] = [`"${clip(wanted, 100)}"`, `(request ${context.requestId})`];
    if (!image) {
      const forWhom = rights.anyImage ? '' : " that this node's project may use";
      throw new Error(`Glance has no image ${shown}${forWhom} ${request}. See: openstack image list`);
    }
    if (others.length > 0) {
      const ids = [image, ...others].map(({ id }) => id).join(', ');
      throw new Error(
        `Glance has ${others.length + 1} images named ${shown} ${request}. Give one UUID: ${clip(ids, 400)}`,
      );
    }
    if (image.status !== 'active')
      throw new Error(`Glance's image ${shown} is ${image.status}, and only an active one can be used ${request}.`);
    return image;
  };
}

export function glanceSource(
  glance: OpenStackService,
  swift: OpenStackService | undefined,
  requestIdOf: (node: Node) => Promise<string>,
): Source {
  return async (address, access, signal) => {
    const [, part, reference = address] = /^glance\+(kernel|ramdisk):\/\/(.+)$/.exec(address) ?? [];
    if (!isGlanceImage(reference)) return undefined;
    const { node, settings } = access;
    const requestId = await requestIdOf(node);
    const find = createFinder(glance, { signal, requestId });
    const rights = rightsTo(reference, node, settings, (await glance.access({ signal, requestId })).projectId);
    let image = await find(reference, rights);
    if (part) {
      const id = part === 'kernel' ? image.kernel_id : image.ramdisk_id;
      if (!id || !isUuid(id))
        throw new Error(`Glance's image ${image.id} has no ${part}_id. Set that property, or instance_info.${part}.`);
      // The image's owner wrote that property, so the operator's right to any image doesn't carry over.
      image = await find(id, { projects: image.owner ? [image.owner] : [], anyImage: false });
    }

    const { id, disk_format, img_type, kernel_id, ramdisk_id } = image;
    const name = `Glance's image ${id}`;
    const format = formats.get(disk_format);
    if (format === undefined)
      throw new Error(`${name} has the disk_format ${disk_format}. Convert it to raw or qcow2, and upload it again.`);
    const digest = digestOf(image);
    const isPartition = img_type ? img_type === 'partition' : Boolean(kernel_id || ramdisk_id);
    return {
      name,
      path: id,
      identity: ['glance', id],
      digest: digest && allowedChecksum(digest, settings),
      format,
      imageType: isPartition ? 'partition' : 'whole-disk',
      origin: inSwift(id, swift, access, requestId),
      version: async () => digest?.value ?? image.updated_at ?? undefined,
      open: (own) => openIn(glance, `/images/${id}/file`, name, { signal: own, requestId }),
    };
  };
}
