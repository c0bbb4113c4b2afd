// Neutron, with its DHCP agent and the switch in plugins/bridge_switch.py. It has two networks:
//   provisioning   flat, 192.0.2.0/24. This host is 192.0.2.1 there
//   tenant         a shared VLAN, 198.51.100.0/24
import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import {
  apiAt,
  configure,
  findOrCreate,
  keepRunning,
  keepRunningWithSeat,
  prepare,
  program,
  signInOptions,
  until,
  withPlugins,
} from '../kit.mjs';
import { createDatabase, databaseOptions } from './mariadb.mjs';
import { sharedSections } from './rabbitmq.mjs';

export const packages = [
  'python3-neutron',
  'neutron-common',
  'python3-ironic-neutron-agent',
  'python3-pymysql',
  'dnsmasq-base',
  'dnsmasq-utils',
  'iproute2',
  'mount',
  'procps',
];
export const needs = ['mariadb', 'rabbitmq'];
export const catalog = { type: 'network', url: 'http://127.0.0.1:9696' };
export const seat = Object.fromEntries(
  ['provisioning', 'cleaning', 'rescuing'].map((purpose) => [`${purpose}_network`, 'provisioning']),
);

const physical_network = 'physnet1';

// Neutron's migrations take minutes to reach the tables that its models describe.
const createTables = `
from neutron.db.migration.models.head import get_metadata
from sqlalchemy import create_engine
get_metadata().create_all(create_engine('${databaseOptions('neutron').connection}'))`;

function writeSettings(hasNova) {
  // Neutron finds a mechanism driver only through a package's entry point.
  const info = 'etc/plugins/bridge_switch-1.dist-info';
  mkdirSync(info, { recursive: true });
  writeFileSync(`${info}/METADATA`, 'Name: bridge_switch\nVersion: 1\n');
  writeFileSync(`${info}/entry_points.txt`, '[neutron.ml2.mechanism_drivers]\nswitch = bridge_switch:Switch\n');
  // The root has no other user.
  writeFileSync('etc/dnsmasq.conf', 'user=root\ngroup=root\n');
  return configure('neutron', {
    ...sharedSections('neutron', {
      bind_host: '127.0.0.1',
      api_paste_config: '/usr/share/neutron-common/api-paste.ini',
      core_plugin: 'ml2',
      api_workers: 1,
      rpc_workers: 1,
      rpc_state_report_workers: 0,
      agent_down_time: 600,
      interface_driver: 'bridge_switch.DhcpInterfaces',
      dhcp_driver: 'bridge_switch.DhcpServer',
      dnsmasq_config_file: '/mnt/etc/dnsmasq.conf',
      notify_nova_on_port_status_changes: hasNova,
      notify_nova_on_port_data_changes: hasNova,
    }),
    agent: { root_helper: 'env', report_interval: 10 },
    ml2: {
      type_drivers: 'flat,vlan',
      tenant_network_types: 'vlan',
      mechanism_drivers: 'switch,baremetal',
      extension_drivers: 'port_security',
    },
    ml2_type_vlan: { network_vlan_ranges: `${physical_network}:100:199` },
    nova: signInOptions('neutron'),
    ironic: signInOptions('neutron'),
  });
}

async function createNetwork(api, cidr, fields) {
  const { id, name, project_id } = await findOrCreate(api, 'network', {
    'provider:physical_network': physical_network,
    ...fields,
  });
  await findOrCreate(api, 'subnet', { name, network_id: id, project_id, ip_version: 4, cidr });
  const bridge = `net-${id.slice(0, 8)}`;
  await until(`DHCP on the network ${name}`, async () =>
    execFileSync('ip', ['link', 'show', 'master', bridge], { stdio: 'pipe' }).includes('dh-'),
  );
  return { id, bridge };
}

export async function start({ services, facts, identity }) {
  const settings = writeSettings('nova' in services);
  await prepare('neutron', createDatabase('neutron'), ['python3', '-c', createTables]);
  await identity();
  keepRunning('neutron', withPlugins(program('neutron.cmd.eventlet.server', settings)));
  const api = await apiAt(`${catalog.url}/v2.0`);
  // The names of its network namespaces must not outlive it, or reach another cloud.
  const withOwnRun = ['sh', '-c', 'mount -t tmpfs tmpfs /run && ln -sfT /run /var/run && exec env "$@"', '-'];
  const dhcpAgent = program('neutron.cmd.eventlet.agents.dhcp', settings);
  keepRunning('neutron-dhcp-agent', withPlugins([...withOwnRun, ...dhcpAgent]));
  // After one refused connection it stops reporting, and keeps running.
  const nodeAgent = program('networking_baremetal.agent.ironic_neutron_agent', settings);
  keepRunningWithSeat('ironic-neutron-agent', nodeAgent, { endsWithSeat: true });
  await until('the DHCP agent', async () => (await api('GET', '/agents?binary=neutron-dhcp-agent')).agents[0]);

  const provisioning = await createNetwork(api, '192.0.2.0/24', {
    name: 'provisioning',
    project_id: facts.service.project_id,
    'provider:network_type': 'flat',
  });
  const tenant = await createNetwork(api, '198.51.100.0/24', {
    name: 'tenant',
    shared: true,
    'provider:network_type': 'vlan',
    'provider:segmentation_id': 100,
  });
  execFileSync('ip', ['address', 'add', '192.0.2.1/24', 'dev', provisioning.bridge]);
  return {
    physical_network,
    networks: { provisioning: provisioning.id, tenant: tenant.id },
    bridges: { provisioning: provisioning.bridge, tenant: tenant.bridge },
  };
}
