// An inventory is whatever a machine sent, so no value in it is trusted to have its usual type.
import { Cpu } from 'lucide-react';
import type { ReactNode } from 'react';
import { type Json, type JsonObject, objectIn, objectsIn } from '../../base/json.ts';
import { formatBytes } from '../../base/text.ts';
import type { Port } from '../../model/resources.ts';
import { ActionButton } from '../actions/buttons.tsx';
import { capitalised, textOf } from '../kit/format.ts';
import { Card, EmptyCard, Facts, Loaded, Table } from '../kit/layout.tsx';
import { Ago, Badge } from '../kit/status.tsx';
import { Disks } from './disks.tsx';
import { type InventoryHeading, type NodeProps, useInventories, useRoute } from './queries.ts';

type Findings = { inventory: JsonObject; plugin_data: JsonObject };

const joined = (...values: (Json | undefined)[]): string => values.map(textOf).filter(Boolean).join(' ');
const code = (value: Json | undefined): ReactNode => <code className="nowrap">{textOf(value)}</code>;
const bytes = (value: Json | undefined, unit = 1): ReactNode =>
  Number(value) > 0 && <span className="nowrap">{formatBytes(Number(value) * unit)}</span>;

function Network({ node, findings }: NodeProps & { findings?: Findings }): ReactNode {
  const ports = useRoute<{ ports: Port[] }>(node, '/v1', '/ports/detail').data?.ports ?? [];
  const seen = objectsIn(findings?.inventory.interfaces);
  const macOf = (nic: JsonObject): string => textOf(nic.mac_address).toLowerCase();
  const unseen = ports.filter(({ address }) => !seen.some((nic) => macOf(nic) === address));
  const nics: JsonObject[] = [...seen, ...unseen.map(({ address }) => ({ mac_address: address }))];
  function switchOf(nic: JsonObject): [name: Json | undefined, port: Json | undefined] {
    const link = ports.find(({ address }) => address === macOf(nic))?.local_link_connection ?? {};
    const heard = objectIn(objectIn(findings?.plugin_data.parsed_lldp)[textOf(nic.name)]);
    const name = heard.switch_system_name ?? link.switch_info ?? heard.switch_chassis_id ?? link.switch_id;
    return [name, heard.switch_port_id ?? link.port_id];
  }
  if (nics.length === 0) return null;
  return (
    <Card title="Network" flush>
      <Table
        label="Network interfaces"
        rows={nics}
        columns={{
          Interface: (nic) => code(nic.name),
          MAC: (nic) => code(nic.mac_address),
          Link: ({ has_carrier: up, speed_mbps: speed }) =>
            up != null && (
              <Badge tone={up ? 'good' : 'idle'}>
                {up ? joined('Up', Number(speed) > 0 ? `${Number(speed) / 1000} Gb/s` : '') : 'Down'}
              </Badge>
            ),
          Address: (nic) => code(nic.ipv4_address ?? nic.ipv6_address),
          Switch: (nic) => textOf(switchOf(nic)[0]) || <span className="soft">Unknown</span>,
          'Switch port': (nic) => code(switchOf(nic)[1]),
        }}
      />
    </Card>
  );
}

function Changes({ inventories }: { inventories: InventoryHeading[] }): ReactNode {
  const listed = inventories.filter(({ changes }, index) => index === 0 || changes.length > 0);
  const unchanged =
    inventories.length > 1 ? 'Nothing has changed since the inspection before.' : 'This is the first inspection.';
  return (
    <Card title="What changed" flush>
      <ul className="lines">
        {listed.map(({ uuid, created_at, source, changes }) => (
          <li key={uuid}>
            <p className="soft small">
              <Ago time={created_at} />, as the {source === 'bmc' ? 'BMC' : 'agent'} saw it
            </p>
            {(changes.length > 0 ? changes : [unchanged]).map((change, index) => (
              <p key={index}>{capitalised(change)}</p>
            ))}
          </li>
        ))}
      </ul>
    </Card>
  );
}

function Inventory({
  node,
  findings,
  inventories,
}: NodeProps & { findings: Findings; inventories: InventoryHeading[] }): ReactNode {
  const { inventory } = findings;
  const [system, cpu, memory] = [
    objectIn(inventory.system_vendor),
    objectIn(inventory.cpu),
    objectIn(inventory.memory),
  ];
  const modules = objectsIn(memory.modules);
  return (
    <>
      <div className="columns">
        <Card title="System">
          <Facts
            of={[
              ['Model', joined(system.manufacturer, system.product_name)],
              ['Serial number', textOf(system.serial_number)],
              ['Firmware', joined(objectIn(system.firmware).vendor, objectIn(system.firmware).version)],
              ['Processor', joined(cpu.model_name)],
              ['Threads', joined(cpu.count)],
              ['Memory', bytes(memory.physical_mb, 2 ** 20) || bytes(memory.total)],
              ['BMC', textOf(inventory.bmc_address)],
            ]}
          />
        </Card>
        <Changes inventories={inventories} />
      </div>
      <Disks node={node} noneFound={Array.isArray(inventory.disks) && inventory.disks.length === 0} />
      <Network node={node} findings={findings} />
      {modules.length > 0 && (
        <Card title="Memory" flush>
          <Table
            label="Memory modules"
            rows={modules}
            columns={{
              Slot: ({ slot }) => textOf(slot),
              Size: ({ size_mb }) => bytes(size_mb, 2 ** 20),
              Part: ({ manufacturer, part_number }) => joined(manufacturer, part_number),
              Serial: ({ serial }) => code(serial),
            }}
          />
        </Card>
      )}
    </>
  );
}

export function HardwareTab({ node }: NodeProps): ReactNode {
  const headings = useInventories(node);
  const newest = headings.data?.inventories[0]?.uuid;
  const findings = useRoute<Findings>(node, '/wrought/v1', `/inventories/${newest}`, newest !== undefined);
  return (
    <Loaded query={headings}>
      {({ inventories }) =>
        newest ? (
          <Loaded query={findings}>
            {(data) => <Inventory node={node} findings={data} inventories={inventories} />}
          </Loaded>
        ) : (
          <>
            <EmptyCard icon={Cpu} title="Not inspected yet" button={<ActionButton verb="inspect" nodes={[node]} />}>
              An inspection finds the processors, memory, disks and network cards, and the switch ports that they are
              cabled to.
            </EmptyCard>
            <Disks node={node} noneFound={false} />
            <Network node={node} />
          </>
        )
      }
    </Loaded>
  );
}
