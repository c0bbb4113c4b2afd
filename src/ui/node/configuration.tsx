import { Search } from 'lucide-react';
import { type ReactNode, useState } from 'react';
import { type JsonObject, objectsIn } from '../../base/json.ts';
import type { BiosSetting, FirmwareComponent } from '../../model/resources.ts';
import { SearchBox } from '../kit/controls.tsx';
import { textOf } from '../kit/format.ts';
import { Card, Loaded, Table } from '../kit/layout.tsx';
import { Ago } from '../kit/status.tsx';
import { type NodeProps, useDetail, useRoute } from './queries.ts';

const volumesOf = (config: JsonObject, kind: string): JsonObject[] =>
  objectsIn(config.logical_disks).map((disk) => ({ ...disk, kind }));

function Raid({ node }: NodeProps): ReactNode {
  return (
    <Loaded query={useDetail(node)}>
      {({ raid_config, target_raid_config }) => (
        <Table
          label="RAID volumes"
          rows={[...volumesOf(raid_config, 'Built'), ...volumesOf(target_raid_config, 'Wanted')]}
          none="No volumes are built or wanted."
          columns={{
            Volume: ({ volume_name, is_root_volume }) => textOf(volume_name) || (is_root_volume ? 'root' : 'unnamed'),
            State: ({ kind }) => textOf(kind),
            Level: ({ raid_level }) => `RAID ${textOf(raid_level)}`,
            Size: ({ size_gb }) => (size_gb === 'MAX' ? 'All that is left' : `${textOf(size_gb)} GiB`),
            Controller: ({ controller }) => textOf(controller),
            Disks: ({ physical_disks: disks }) =>
              Array.isArray(disks) && <span className="prose mono">{disks.map(textOf).join(', ')}</span>,
          }}
        />
      )}
    </Loaded>
  );
}

function Firmware({ node }: NodeProps): ReactNode {
  return (
    <Loaded query={useRoute<{ firmware: FirmwareComponent[] }>(node, '/v1', '/firmware')}>
      {({ firmware }) => (
        <Table
          none="No versions have been read from the BMC."
          label="Firmware"
          rows={firmware}
          columns={{
            Component: ({ component, vendor, model }) => (
              <>
                {component} <span className="soft">{[vendor, model].filter(Boolean).join(' ')}</span>
              </>
            ),
            Version: ({ current_version }) => <code>{current_version}</code>,
            'First seen with': ({ initial_version }) => <code>{initial_version}</code>,
            'Last flashed': ({ last_version_flashed: version }) =>
              version ? <code>{version}</code> : <span className="soft">Never</span>,
            Recorded: ({ updated_at, created_at }) => <Ago time={updated_at ?? created_at} />,
          }}
        />
      )}
    </Loaded>
  );
}

function Bios({ node }: NodeProps): ReactNode {
  const [search, setSearch] = useState('');
  const query = useRoute<{ bios: (Pick<BiosSetting, 'name' | 'value'> & JsonObject)[] }>(
    node,
    '/v1',
    '/bios?detail=true',
  );
  const finder = Boolean(query.data?.bios.length) && (
    <SearchBox icon={Search} label="Find a setting" value={search} onChange={setSearch} />
  );
  return (
    <Card title="BIOS settings" aside={finder} flush>
      <Loaded query={query}>
        {({ bios }) => (
          <Table
            none={bios.length === 0 ? 'No settings have been read from the BMC.' : undefined}
            label="BIOS settings"
            rows={bios.filter(({ name }) => name.toLowerCase().includes(search.trim().toLowerCase()))}
            columns={{
              Setting: ({ name }) => name,
              Value: ({ value }) => <code>{textOf(value)}</code>,
              'May be': ({ read_only, allowable_values: values, lower_bound: least, upper_bound: most }) => (
                <span className="prose soft">
                  {read_only
                    ? 'Read only'
                    : Array.isArray(values)
                      ? values.map(textOf).join(', ')
                      : most != null && `${textOf(least)} to ${textOf(most)}`}
                </span>
              ),
            }}
          />
        )}
      </Loaded>
    </Card>
  );
}

export function Configuration({ node }: NodeProps): ReactNode {
  return (
    <>
      <Card title="RAID" flush>
        <Raid node={node} />
      </Card>
      <Card title="Firmware" flush>
        <Firmware node={node} />
      </Card>
      <Bios node={node} />
    </>
  );
}
