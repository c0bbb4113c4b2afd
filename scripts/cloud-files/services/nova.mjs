// Nova, with its Ironic driver and its proxy for serial consoles.
// nova-compute also reads nova-compute.conf, so a test can change that and restart it.
import { mkdirSync, writeFileSync } from 'node:fs';
import { apiAt, configure, keepRunning, keepRunningWithSeat, prepare, program, signInOptions, until } from '../kit.mjs';
import { createDatabase, databaseOptions } from './mariadb.mjs';
import { sharedSections } from './rabbitmq.mjs';

export const packages = ['python3-nova', 'nova-common', 'python3-pymysql', 'genisoimage'];
export const needs = ['mariadb', 'rabbitmq', 'glance', 'placement', 'neutron'];
export const catalog = { type: 'compute', url: 'http://127.0.0.1:8774/v2.1' };
export const seat = {};

export async function start() {
  const own = signInOptions('nova');
  mkdirSync('data/nova/instances', { recursive: true });
  const settings = configure('nova', {
    ...sharedSections('nova', {
      osapi_compute_listen: '127.0.0.1',
      osapi_compute_workers: 1,
      compute_driver: 'ironic.IronicDriver',
      force_config_drive: true,
      flat_injected: true,
      reserved_host_memory_mb: 0,
      default_ephemeral_format: 'ext4',
      // So that a new node is soon offered.
      update_resources_interval: 5,
    }),
    api_database: databaseOptions('nova_api'),
    wsgi: { api_paste_config: '/usr/share/nova-common/api-paste.ini' },
    conductor: { workers: 1 },
    scheduler: { workers: 1, discover_hosts_in_cells_interval: 3 },
    filter_scheduler: { track_instance_changes: false },
    compute: { consecutive_build_service_disable_threshold: 0 },
    quota: { driver: 'nova.quota.NoopQuotaDriver' },
    vnc: { enabled: false },
    serial_console: { enabled: true, serialproxy_host: '127.0.0.1' },
    ironic: own,
    neutron: own,
    placement: own,
    cinder: { ...own, catalog_info: 'block-storage::publicURL' },
    service_user: { ...own, send_service_user_token: true },
  });
  const manage = (words) => program('nova.cmd.manage', settings, ...words.split(' '));
  await prepare(
    'nova',
    ...['nova', 'nova_api', 'nova_cell0'].map(createDatabase),
    ...['api_db sync', 'cell_v2 map_cell0', 'cell_v2 create_cell', 'db sync'].map(manage),
  );
  keepRunning('nova-api', program('nova.cmd.api_os_compute', settings));
  for (const part of ['conductor', 'scheduler']) keepRunning(`nova-${part}`, program(`nova.cmd.${part}`, settings));
  keepRunning('nova-serialproxy', program('nova.cmd.serialproxy', settings, '--web=/mnt/data/nova/instances'));
  writeFileSync('nova-compute.conf', '');
  keepRunningWithSeat('nova-compute', program('nova.cmd.compute', settings, '--config-file=/mnt/nova-compute.conf'));
  const api = await apiAt(catalog.url);
  await until("Nova's scheduler", async () => (await api('GET', '/os-services?binary=nova-scheduler')).services[0]);
}
