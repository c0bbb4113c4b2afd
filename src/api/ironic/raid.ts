import type { JsonObject } from '../../base/json.ts';
import { invalid } from '../../model/errors.ts';
import { type Kind, object } from '../kit/kinds.ts';
import { shaped } from '../kit/shaped.ts';

const diskProperties = {
  raid_level: {
    enum: ['JBOD', '0', '1', '2', '5', '6', '1+0', '5+0', '6+0'],
    description: 'JBOD, 0, 1, 2, 5, 6, 1+0, 5+0 or 6+0, as a string. Required.',
  },
  size_gb: {
    anyOf: [{ type: 'integer', minimum: 0 }, { const: 'MAX' }],
    description: 'The size in GiB, or MAX for all the room that is left. Required.',
  },
  volume_name: { type: 'string', description: 'Its name; by default one is made up. Optional.' },
  is_root_volume: { type: 'boolean', description: 'Whether the image goes on it. Optional.' },
  share_physical_disks: { type: 'boolean', description: 'Whether its disks may hold other volumes. Optional.' },
  disk_type: { enum: ['hdd', 'ssd'], description: 'Use only disks of this type: hdd or ssd. Optional.' },
  interface_type: {
    enum: ['sata', 'scsi', 'sas'],
    description: 'Use only disks with this interface: sata, scsi or sas. Optional.',
  },
  number_of_physical_disks: {
    type: 'integer',
    minimum: 1,
    description: 'How many disks to use; by default the fewest for the level. Optional.',
  },
  controller: { type: 'string', description: 'The controller that is to hold it, or "software". Optional.' },
  physical_disks: {
    anyOf: [
      { type: 'array', items: { type: 'string' } },
      { type: 'array', items: { type: 'object' }, minItems: 2 },
    ],
    description: "The disks to use, by the controller's names or as device hints. Needs controller. Optional.",
  },
};

export const logicalDiskProperties = Object.fromEntries(
  Object.entries(diskProperties).map(([name, { description }]) => [name, description]),
);

const layout = shaped<{ logical_disks: JsonObject[] }>({
  type: 'object',
  required: ['logical_disks'],
  additionalProperties: false,
  properties: {
    logical_disks: {
      type: 'array',
      minItems: 1,
      items: {
        type: 'object',
        properties: diskProperties,
        required: ['raid_level', 'size_gb'],
        additionalProperties: false,
        dependencies: { physical_disks: ['controller'] },
      },
    },
  },
});

/** An empty object clears the target. */
export const raidConfig: Kind<JsonObject> = {
  schema: { anyOf: [layout.schema, { type: 'object', maxProperties: 0 }] },
  read(value) {
    const name = 'target_raid_config';
    if (Object.keys(object.read(value, name)).length === 0) return {};
    const config = layout.read(value, name);
    if (config.logical_disks.filter((disk) => disk.is_root_volume).length > 1) {
      throw invalid(`Only one of ${name}/logical_disks may have is_root_volume.`);
    }
    return config;
  },
};
