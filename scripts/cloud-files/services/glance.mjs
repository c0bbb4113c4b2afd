// Glance, with one public image.
import { createHash } from 'node:crypto';
import { apiAt, authtoken, authUrl, configure, keepRunning, password, prepare } from '../kit.mjs';

export const packages = ['python3-glance', 'glance-common'];
export const catalog = { type: 'image', url: 'http://127.0.0.1:9292' };
export const seat = {};

/** A disk with one bootable partition, which holds noise and no system. */
function noiseDisk() {
  const [sector, first, count] = [512, 2048, 6144];
  const disk = Buffer.alloc((first + count) * sector);
  disk.writeUInt8(0x80, 446);
  disk.writeUInt8(0x83, 450);
  disk.writeUInt32LE(first, 454);
  disk.writeUInt32LE(count, 458);
  disk.writeUInt16LE(0xaa55, 510);
  createHash('shake256', { outputLength: count * sector })
    .digest()
    .copy(disk, first * sector);
  return disk;
}

export async function start({ identity, ready, services }) {
  const folder = (name) => ({ filesystem_store_datadir: `/mnt/data/glance/${name}` });
  const store = services.swift ? 'swift' : 'file';
  const settings = configure('glance', {
    DEFAULT: { bind_host: '127.0.0.1', workers: 0, enabled_backends: `${store}:${store}` },
    database: { connection: 'sqlite:////mnt/data/glance.db', sqlite_synchronous: false },
    keystone_authtoken: authtoken('glance'),
    paste_deploy: { flavor: 'keystone', config_file: '/usr/share/glance-common/glance-api-paste.ini' },
    glance_store: { default_backend: store },
    swift: {
      swift_store_auth_address: authUrl,
      swift_store_auth_version: 3,
      swift_store_user: 'service:glance',
      swift_store_key: password,
      swift_store_create_container_on_put: true,
    },
    file: folder('images'),
    os_glance_staging_store: folder('staging'),
    os_glance_tasks_store: folder('tasks'),
  });
  await prepare('glance', ['glance-manage', settings, 'db', 'sync']);
  keepRunning('glance', ['python3', '-c', 'from glance.cmd import api; api.main()', settings]);

  await identity();
  if (services.swift) await ready('swift');
  const api = await apiAt(`${catalog.url}/v2`);
  const wanted = { name: 'noise', visibility: 'public', disk_format: 'raw', container_format: 'bare' };
  const image = (await api('GET', '/images?name=noise')).images[0] ?? (await api('POST', '/images', wanted));
  if (image.status === 'queued') await api('PUT', `/images/${image.id}/file`, noiseDisk());
  return { image: image.id };
}
