import * as v from 'valibot';
import type { JsonObject } from '../../base/json.ts';
import { shape, wholeNumber } from '../../base/schema.ts';
import { emptyOr, type Kind, listOf, object, oneOf } from '../kit/kinds.ts';

const about = <T>(kind: Kind<T>, description: string): Kind<T> => v.pipe(kind, v.description(description));
const optional = <T>(kind: Kind<T>, description: string) =>
  v.pipe(v.optional(kind), v.description(`${description} Optional.`));
const name = v.string('a string');
const boolean = v.boolean('true or false');

const diskProperties = {
  raid_level: about(
    oneOf(['JBOD', '0', '1', '2', '5', '6', '1+0', '5+0', '6+0']),
    'JBOD, 0, 1, 2, 5, 6, 1+0, 5+0 or 6+0, as a string. Required.',
  ),
  size_gb: about(
    v.union([wholeNumber(0, 2 ** 31 - 1), v.literal('MAX')], 'a whole number or "MAX"'),
    'The size in GiB, or MAX for all the room that is left. Required.',
  ),
  volume_name: optional(name, 'Its name; by default one is made up.'),
  is_root_volume: optional(boolean, 'Whether the image goes on it.'),
  share_physical_disks: optional(boolean, 'Whether its disks may hold other volumes.'),
  disk_type: optional(oneOf(['hdd', 'ssd']), 'Use only disks of this type: hdd or ssd.'),
  interface_type: optional(oneOf(['sata', 'scsi', 'sas']), 'Use only disks with this interface: sata, scsi or sas.'),
  number_of_physical_disks: optional(
    wholeNumber(1, 2 ** 31 - 1),
    'How many disks to use; by default the fewest for the level.',
  ),
  controller: optional(name, 'The controller that is to hold it, or "software".'),
  physical_disks: optional(
    v.union([listOf(name), listOf(object, 2)], 'a list of names, or of two or more device hints'),
    "The disks to use, by the controller's names or as device hints. Needs controller.",
  ),
};

export const logicalDiskProperties = Object.fromEntries(
  Object.entries(diskProperties).map(([key, kind]) => [key, v.getDescription(kind)]),
);

const logicalDisk = v.pipe(
  shape(diskProperties, 'refuse'),
  v.check((disk) => !disk.physical_disks || disk.controller !== undefined, 'a controller beside physical_disks'),
);
const logicalDisks = v.pipe(
  listOf(logicalDisk, 1),
  v.check((disks) => disks.filter((disk) => disk.is_root_volume).length < 2, 'only one disk with is_root_volume'),
);

export const raidConfig: Kind<JsonObject> = emptyOr(shape({ logical_disks: logicalDisks }, 'refuse'));
