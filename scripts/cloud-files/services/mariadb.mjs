// MariaDB, for the services that have several processes. Its root needs no password.
import { awaitPort, keepRunning, prepare } from '../kit.mjs';

export const packages = ['mariadb-server-core', 'mariadb-client-core', 'grep', 'sed', 'hostname'];

const options = [
  '--no-defaults',
  '--user=root',
  '--datadir=/mnt/data/mariadb',
  '--innodb-log-file-size=16M',
  '--innodb-use-native-aio=0',
  // Nothing here has to survive a power cut.
  '--innodb-flush-log-at-trx-commit=0',
  '--innodb-file-per-table=0',
  '--debug-no-sync',
];

export const databaseOptions = (name) => ({ connection: `mysql+pymysql://root@127.0.0.1/${name}` });

/** A command for prepare(). */
export const createDatabase = (name) => [
  'mariadb',
  '--no-defaults',
  '--socket=/mnt/data/mariadb.socket',
  `--execute=create or replace database ${name} character set utf8`,
];

export async function start() {
  await prepare('mariadb', ['mariadb-install-db', ...options, '--skip-test-db', '--force']);
  const listening = ['--bind-address=127.0.0.1', '--socket=/mnt/data/mariadb.socket', '--skip-grant-tables'];
  // With snapshot isolation, Neutron's concurrent updates of a port fail instead of waiting.
  keepRunning('mariadb', ['mariadbd', ...options, ...listening, '--innodb-snapshot-isolation=0']);
  await awaitPort(3306);
}
