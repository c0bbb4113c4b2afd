// Placement, where Nova keeps what each node offers.
import { apiAt, authtoken, configure, keepRunning, prepare, program, wsgi } from '../kit.mjs';
import { createDatabase, databaseOptions } from './mariadb.mjs';

export const packages = ['python3-placement', 'python3-pymysql'];
export const needs = ['mariadb'];
export const catalog = { type: 'placement', url: 'http://127.0.0.1:8778' };

export async function start({ identity }) {
  const settings = configure('placement', {
    placement_database: databaseOptions('placement'),
    keystone_authtoken: authtoken('placement'),
  });
  await prepare('placement', createDatabase('placement'), program('placement.cmd.manage', settings, 'db', 'sync'));
  keepRunning('placement', ['OS_PLACEMENT_CONFIG_DIR=/mnt/etc', ...wsgi('placement.wsgi.api', 8778)]);
  await identity();
  await apiAt(catalog.url);
}
