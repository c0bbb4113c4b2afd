import { flag, integer, list, seconds, text } from './kinds.ts';

export const clusterSettings = {
  'database.connection': text(
    null,
    'postgres://... or sqlite:PATH; the same as --database. By default SQLite in the data folder.',
  ),
  'database.query_timeout': seconds(30, 'How long the service waits for an answer from PostgreSQL; 0 is for ever.'),
  'database.max_pool_size': integer(
    10,
    'Connections to PostgreSQL for requests and steps. Five more serve wake-ups and the heartbeat.',
    2,
  ),
  'secrets.key_file': text(
    null,
    'The key that encrypts secrets; a cluster shares it. By default secret.key in the data folder.',
  ),
  'conductor.conductor_group': text('', 'This conductor drives the nodes of this group only.'),
  'conductor.shards': list(null, 'This conductor drives the nodes of these shards only. By default, all.'),
  'conductor.heartbeat_interval': seconds(2, 'How often a conductor tells its peers that it is alive.'),
  'conductor.heartbeat_timeout': seconds(
    10,
    'After this much silence a conductor counts as dead, and its nodes go on elsewhere.',
  ),
  'conductor.workers_pool_size': integer(
    300,
    'How many nodes one conductor works on at once. A waiting node takes no place.',
    1,
  ),
  'conductor.max_concurrent_deploy': integer(
    250,
    'How many deploys run at once in the fleet; more wait their turn.',
    1,
  ),
  'conductor.max_concurrent_clean': integer(
    50,
    'How many cleanings run at once in the fleet; more wait their turn.',
    1,
  ),
  'conductor.sync_power_state_interval': seconds(60, "How often each node's power state is read; 0 is never."),
  'conductor.sync_power_state_workers': integer(64, 'How many BMCs one conductor reads at once for that.', 1),
  'conductor.power_state_sync_max_retries': integer(
    3,
    'After this many more failed readings in a row, a node gets the fault "power failure".',
  ),
  'conductor.power_failure_recovery_interval': seconds(
    300,
    'How often a node with that fault is tried again; 0 is never.',
  ),
  'conductor.force_power_state_during_sync': flag(
    false,
    'Switch a machine back to its recorded power state, instead of recording what is found.',
  ),
  'conductor.node_history_max_entries': integer(300, 'How many history events are kept per node; 0 keeps all.'),
  'conductor.node_history_cleanup_interval': seconds(
    3600,
    'How often old history and operations are deleted; 0 is never.',
  ),
  'conductor.operation_retention_days': integer(30, 'For how many days a finished operation is kept; 0 keeps all.'),
};
