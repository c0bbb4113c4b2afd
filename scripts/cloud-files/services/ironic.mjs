// Ironic, to switch a cloud over from. It takes the seat only while ironic.off is removed.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { authtoken, configure, keepRunning, prepare, program, signInOptions } from '../kit.mjs';
import { createDatabase, databaseOptions } from './mariadb.mjs';

export const packages = ['python3-ironic', 'python3-sushy', 'python3-pymysql'];
export const needs = ['mariadb'];

/** Debian's build sets parent_node at every PATCH, which makes a node its own parent. Ironic itself does not. */
function mendPatch() {
  const file = `${readFileSync('root', 'utf8')}/usr/lib/python3/dist-packages/ironic/api/controllers/v1/node.py`;
  const onlyIfNamed = "if parent_node := '/parent_node' in [each['path'] for each in patch] and api_utils";
  writeFileSync(file, readFileSync(file, 'utf8').replace('if parent_node := api_utils', onlyIfNamed));
}

export async function start({ services }) {
  mendPatch();
  const folder = (name) => {
    mkdirSync(`data/ironic/${name}`, { recursive: true });
    return `/mnt/data/ironic/${name}`;
  };
  const linked = Object.entries(services).filter(([, { seat }]) => seat);
  const settings = configure('ironic', {
    DEFAULT: {
      host: 'cloud',
      my_ip: '127.0.0.1',
      auth_strategy: 'keystone',
      rbac_service_role_elevated_access: true,
      rpc_transport: 'none',
      enabled_hardware_types: 'redfish',
      enabled_boot_interfaces: 'ipxe',
      enabled_management_interfaces: 'redfish',
      enabled_power_interfaces: 'redfish',
      enabled_vendor_interfaces: 'no-vendor',
      enabled_network_interfaces: 'neutron,flat,noop',
      enabled_storage_interfaces: 'noop,cinder',
    },
    api: { host_ip: '127.0.0.1', api_workers: 1 },
    conductor: { automated_clean: false },
    database: databaseOptions('ironic'),
    deploy: { http_root: folder('http'), http_url: 'http://127.0.0.1:8089' },
    pxe: { tftp_root: folder('tftp'), images_path: folder('images') },
    keystone_authtoken: authtoken('ironic'),
    service_catalog: signInOptions('ironic'),
    ...Object.fromEntries(linked.map(([name, { seat }]) => [name, { ...signInOptions('ironic'), ...seat }])),
  });
  await prepare('ironic', createDatabase('ironic'), program('ironic.cmd.dbsync', settings, 'create_schema'));
  writeFileSync('ironic.off', '');
  keepRunning('ironic', program('ironic.cmd.singleprocess', settings));
  return { has_ironic: true };
}
