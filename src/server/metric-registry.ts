import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from 'prom-client';
import { provisionStates } from '../model/states.ts';
import type { Store } from '../store/store.ts';

export interface Metrics {
  render(store: Store, workers?: { running: number; queued: number }): Promise<{ type: string; text: string }>;
  observeStep: (step: string, seconds: number, ok: boolean) => void;
  observeBmc: (protocol: string, seconds: number, ok: boolean) => void;
  observeAnswer: (status: number, seconds: number) => void;
}

export function createRegistry(): Metrics {
  const registry = new Registry();
  const about = (name: string, help: string, ...labelNames: string[]) => ({
    name: `wrought_${name}`,
    help,
    labelNames,
    registers: [registry],
  });
  const nodes = new Gauge(about('nodes', 'Nodes in the fleet, by provision state.', 'state'));
  const maintenance = new Gauge(about('nodes_in_maintenance', 'Nodes in maintenance, by fault.', 'fault'));
  const conductors = new Gauge(about('conductors_alive', 'Live conductors in the cluster.'));
  const operations = new Gauge(about('operations_running', 'Unfinished operations in the fleet.'));
  const busy = new Gauge(about('workers_busy', 'Nodes that this conductor is running a step for.'));
  const queue = new Gauge(
    about(
      'queue_depth',
      "Nodes waiting for one of this conductor's workers, or for the fleet's limit on deploys or cleans.",
      'queue',
    ),
  );
  const databaseUp = new Gauge(about('database_up', 'Whether the database answered this scrape.'));
  const errors = new Counter(
    about('errors_total', 'Failed calls of steps, failed BMC requests, and 5xx answers of the API.', 'source'),
  );
  const steps = new Histogram({
    ...about('step_duration_seconds', 'Finished steps, with their waits.', 'step'),
    buckets: [0.01, 0.1, 1, 5, 15, 60, 300, 900, 3600, 14_400],
  });
  const bmc = new Histogram({
    ...about('bmc_call_duration_seconds', 'Requests to BMCs.', 'protocol'),
    buckets: [0.01, 0.05, 0.2, 0.5, 1, 2, 5, 15, 60],
  });
  const answers = new Histogram({
    ...about('http_request_duration_seconds', 'Requests to the API.', 'status'),
    buckets: [0.001, 0.005, 0.02, 0.1, 0.5, 2, 10],
  });
  for (const source of ['step', 'bmc', 'api']) errors.inc({ source }, 0);
  collectDefaultMetrics({ register: registry });

  async function readFleet(store: Store): Promise<void> {
    const byState = await store.nodes.countBy('provision_state');
    for (const state of provisionStates) nodes.set({ state }, byState.get(state) ?? 0);
    const byFault = await store.nodes.countBy('fault', { maintenance: true });
    maintenance.reset();
    for (const [fault, count] of byFault) maintenance.set({ fault: fault ?? 'none' }, count);
    conductors.set(await store.conductors.count({ alive: true }));
    operations.set(await store.operations.count({ finished_at: null, status: 'running' }));
    for (const phase of ['deploy', 'clean'] as const)
      queue.set({ queue: phase }, await store.operations.count({ slot: `queued ${phase}` }));
  }

  return {
    async render(store, workers = { running: 0, queued: 0 }) {
      busy.set(workers.running);
      queue.set({ queue: 'workers' }, workers.queued);
      databaseUp.set(
        await readFleet(store).then(
          () => 1,
          () => 0,
        ),
      );
      return { type: registry.contentType, text: await registry.metrics() };
    },
    observeStep(step, seconds, ok) {
      if (ok) steps.observe({ step }, seconds);
      else errors.inc({ source: 'step' });
    },
    observeBmc(protocol, seconds, ok) {
      bmc.observe({ protocol }, seconds);
      if (!ok) errors.inc({ source: 'bmc' });
    },
    observeAnswer(status, seconds) {
      answers.observe({ status }, seconds);
      if (status >= 500) errors.inc({ source: 'api' });
    },
  };
}
