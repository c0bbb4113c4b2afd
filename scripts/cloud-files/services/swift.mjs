// Swift, with one disk and a key for temporary URLs. Glance then keeps its images here.
import { mkdirSync } from 'node:fs';
import { apiAt, authtoken, configure, keepRunning, password, prepare, until } from '../kit.mjs';

export const packages = ['python3-swift', 'python3-swiftclient', 'python3-keystonemiddleware'];
export const catalog = { type: 'object-store', url: 'http://127.0.0.1:8080/v1/AUTH_$(project_id)s' };
export const seat = {};

const ports = { object: 6200, container: 6201, account: 6202 };

/** Swift reads /etc/swift/swift.conf unless it is told otherwise, and the root is shared between clouds. */
const command = (module, ...words) => [
  'python3',
  '-c',
  `import sys; sys.argv[0] = 'swift'; from swift.common import utils; utils.set_swift_dir('/mnt/etc'); import ${module} as it; it.main()`,
  ...words,
];

function startServer(kind, port, pipeline, sections) {
  const DEFAULT = {
    bind_ip: '127.0.0.1',
    bind_port: port,
    workers: 0,
    user: 'root',
    swift_dir: '/mnt/etc',
    devices: '/mnt/data/swift',
    mount_check: false,
    disable_fallocate: true,
    // There is no syslog.
    log_udp_host: '127.0.0.1',
  };
  configure(`swift-${kind}`, { DEFAULT, 'pipeline:main': { pipeline }, ...sections });
  const module = `swift.${kind === 'object' ? 'obj' : kind}.server`;
  keepRunning(`swift-${kind}`, command(module, `/mnt/etc/swift-${kind}.conf`, '--verbose'));
}

export async function start({ facts, identity }) {
  mkdirSync('data/swift/disk', { recursive: true });
  configure('swift', { 'swift-hash': { swift_hash_path_suffix: 'wrought' } });
  const rings = Object.entries(ports).flatMap(([kind, port]) =>
    [['create', '2', '1', '0'], ['add', `r1z1-127.0.0.1:${port}/disk`, '1'], ['rebalance']].map((words) =>
      command('swift.cli.ringbuilder', `/mnt/etc/${kind}.builder`, ...words),
    ),
  );
  await prepare('swift', ...rings);
  for (const [kind, port] of Object.entries(ports))
    startServer(kind, port, `${kind}-server`, { [`app:${kind}-server`]: { use: `egg:swift#${kind}` } });
  startServer('proxy', 8080, 'tempurl authtoken keystoneauth proxy-server', {
    'app:proxy-server': { use: 'egg:swift#proxy', account_autocreate: true, conn_timeout: 30, node_timeout: 120 },
    'filter:tempurl': { use: 'egg:swift#tempurl' },
    'filter:authtoken': {
      'paste.filter_factory': 'keystonemiddleware.auth_token:filter_factory',
      ...authtoken('swift'),
      // A temporary URL comes without a token.
      delay_auth_decision: true,
    },
    'filter:keystoneauth': { use: 'egg:swift#keystoneauth', operator_roles: 'admin,member' },
  });

  await identity();
  const api = await apiAt(catalog.url.replace('$(project_id)s', facts.service.project_id), {
    username: 'ironic',
    project: 'service',
    headers: { 'x-account-meta-temp-url-key': password },
  });
  await until("Swift's account", () => api('POST', '').then(() => true));
  return { swift_temp_url_key: password };
}
