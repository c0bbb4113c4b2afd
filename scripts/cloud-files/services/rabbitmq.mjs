// RabbitMQ, which carries the calls between the processes of one service.
import { rmSync, writeFileSync } from 'node:fs';
import { authtoken, awaitPort, keepRunning } from '../kit.mjs';
import { databaseOptions } from './mariadb.mjs';

export const packages = ['rabbitmq-server', 'grep', 'sed', 'procps'];

/** The sections that all processes of such a service have. `defaults` joins [DEFAULT]. */
export const sharedSections = (name, defaults) => ({
  DEFAULT: {
    host: 'cloud',
    my_ip: '127.0.0.1',
    state_path: `/mnt/data/${name}`,
    transport_url: 'rabbit://guest:guest@127.0.0.1/',
    // These two are for a host that is short of processor time.
    rpc_response_timeout: 300,
    service_down_time: 600,
    periodic_fuzzy_delay: 0,
    ...defaults,
  },
  database: databaseOptions(name),
  keystone_authtoken: authtoken(name),
  oslo_concurrency: { lock_path: `/mnt/data/${name}/locks` },
  oslo_messaging_rabbit: { heartbeat_timeout_threshold: 0 },
});

export async function start() {
  const home = '/mnt/data/rabbitmq';
  rmSync('data/rabbitmq', { recursive: true, force: true });
  writeFileSync('etc/rabbitmq.conf', 'disk_free_limit.absolute = 1MB\nhandshake_timeout = 120000\n');
  keepRunning('rabbitmq', [
    'HOME=/mnt/data',
    'RABBITMQ_NODENAME=cloud@localhost',
    'RABBITMQ_CONFIG_FILE=/mnt/etc/rabbitmq.conf',
    'RABBITMQ_LOGS=-',
    `RABBITMQ_LOG_BASE=${home}`,
    `RABBITMQ_MNESIA_BASE=${home}`,
    // One scheduler, which sleeps when it has nothing to do.
    'RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=+S 1 +sbwt none +sbwtdcpu none +sbwtdio none',
    '/usr/lib/rabbitmq/bin/rabbitmq-server',
  ]);
  await awaitPort(5672);
}
