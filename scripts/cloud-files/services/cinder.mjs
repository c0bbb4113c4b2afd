// Cinder, with the back end in plugins/iscsi_files.py.
import { mkdirSync } from 'node:fs';
import { apiAt, configure, keepRunning, prepare, program, signInOptions, until, withPlugins } from '../kit.mjs';
import { createDatabase } from './mariadb.mjs';
import { sharedSections } from './rabbitmq.mjs';

export const packages = ['python3-cinder', 'cinder-common', 'python3-pymysql', 'tgt', 'libiscsi-bin', 'qemu-utils'];
export const needs = ['mariadb', 'rabbitmq', 'glance'];
export const catalog = { type: 'block-storage', url: 'http://127.0.0.1:8776/v3' };
export const seat = {};

// Clouds share the root, and tgtd's socket is in it.
const tgtSocket = 'TGT_IPC_SOCKET=/mnt/data/cinder/tgtd';

export async function start({ identity }) {
  mkdirSync('data/cinder', { recursive: true });
  const settings = configure('cinder', {
    ...sharedSections('cinder', {
      osapi_volume_listen: '127.0.0.1',
      osapi_volume_workers: 1,
      api_paste_config: '/usr/share/cinder-common/api-paste.ini',
      enabled_backends: 'files',
      scheduler_driver_init_wait_time: 1,
      backend_stats_polling_interval: 10,
      periodic_interval: 10,
    }),
    files: { volume_driver: 'iscsi_files.Driver', target_ip_address: '127.0.0.1' },
    cinder_sys_admin: { helper_command: 'privsep-helper --config-file /mnt/etc/cinder.conf' },
    nova: signInOptions('cinder'),
    service_user: { ...signInOptions('cinder'), send_service_user_token: true },
  });
  await prepare('cinder', createDatabase('cinder'), program('cinder.cmd.manage', settings, 'db', 'sync'));
  await identity();
  keepRunning('tgtd', [tgtSocket, 'tgtd', '--foreground']);
  for (const part of ['api', 'scheduler', 'volume'])
    keepRunning(`cinder-${part}`, withPlugins([tgtSocket, ...program(`cinder.cmd.${part}`, settings)]));
  const api = await apiAt(catalog.url);
  // The tests leave their volumes behind.
  await api('PUT', '/os-quota-class-sets/default', { quota_class_set: { volumes: -1 } });
  await until("Cinder's back end", async () => (await api('GET', '/scheduler-stats/get_pools')).pools[0]);
}
