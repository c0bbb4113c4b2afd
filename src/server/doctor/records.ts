// The checks of the database, and of what it says about the fleet.

import type { Drivers } from '../../interfaces/drivers.ts';
import { tokenState } from '../../model/credential.ts';
import { hasFailed } from '../../model/fleet.ts';
import { interfaceKinds, type Node, nodeLabel } from '../../model/node.ts';
import { drives } from '../../model/placement.ts';
import { isRestored } from '../../model/restore.ts';
import { type Condition, type Examination, examine } from '../../store/care/examine.ts';
import type { Readers } from '../../store/store.ts';
import type { Installation } from '../open.ts';
import { type CheckResult, failed, passed, type RunCheck, some, warned } from './findings.ts';
import { othersMayRead } from './host.ts';

async function conductorsVerdict(
  store: Readers,
  running: readonly string[],
  nodes: readonly Node[],
): Promise<CheckResult> {
  if (running.length === 0) return warned('No service is running on this database. Start it with: wrought serve');
  const live = await store.conductors.list({ where: { hostname: { in: running } } });
  const orphans = nodes.filter((node) => !live.some((conductor) => drives(conductor, node)));
  if (orphans.length === 0) return passed(`Running: ${some(running)}.`);
  return failed(`No running conductor has the driver, group and shard of ${some(orphans.map(nodeLabel))}. Start one.`);
}

function nodesVerdict(drivers: Drivers | undefined, nodes: readonly Node[]): CheckResult {
  const isInvalid = (node: Node): boolean =>
    interfaceKinds.some(
      (kind) => ['power', 'management'].includes(kind) && drivers?.validate(node, kind).result === false,
    );
  const groups: [string, Node[]][] = [
    ['have wrong driver_info (see: wrought probe NODE)', nodes.filter(isInvalid)],
    ['are held after a restore (run: wrought reconcile)', nodes.filter(isRestored)],
    [
      'have failed (see: wrought explain NODE)',
      nodes.filter((node) => !isRestored(node) && (hasFailed(node) || node.fault !== null)),
    ],
  ];
  const troubles = groups
    .filter(([, found]) => found.length > 0)
    .map(([what, found]) => `These ${what}: ${some(found.map(nodeLabel))}.`);
  return troubles.length > 0 ? warned(troubles.join(' ')) : passed(`${nodes.length} enrolled, and none has failed.`);
}

function databaseVerdict(found: Condition): CheckResult {
  if (found.kind === 'outdated')
    return warned(`${found.label} has an older format. Back it up; the next start upgrades it.`);
  if (found.kind !== 'current')
    return warned(`There is none at ${found.label} yet. The first start makes it; or check --data-dir.`);
  const { label, damage, unwritable, isOld } = found;
  if (damage) return failed(`${label} is damaged (${damage}). Restore a backup.`);
  if (unwritable) return failed(`${label} takes no writes: ${unwritable}.`);
  if (isOld) return warned(`${label} is a backup or an old copy. The next start holds every node, as after a restore.`);
  return passed(`${label}.`);
}

async function checkCurrent(
  check: RunCheck,
  installation: Installation,
  found: Examination,
  drivers?: Drivers,
): Promise<Node[]> {
  const { settings, storeOptions } = installation;
  const { skewMs, running } = found;
  await check('clock', () =>
    Math.abs(skewMs) > 5000
      ? warned(`It is ${Math.round(Math.abs(skewMs) / 1000)} s off the database's. Run NTP on both hosts.`)
      : undefined,
  );
  const opened: Readers[] = [];
  await check('key', async () => {
    const { keyFile } = storeOptions;
    opened.push(await found.open());
    return othersMayRead(keyFile)
      ? warned(`Every user may read ${keyFile}. Run: chmod 600 ${keyFile}`)
      : passed(`${keyFile} fits the database.`);
  });
  const [store] = opened;
  if (!store) return [];
  const nodes = await store.nodes.list();
  await check('service', () => conductorsVerdict(store, running, nodes));
  await check('nodes', () => nodesVerdict(drivers, nodes));
  await check('tokens', async () => {
    if (settings.auth_strategy.join() !== 'token') return undefined;
    const active = (await store.tokens.list()).filter((token) => tokenState(token) === 'active').length;
    return active > 0
      ? passed(`${active} active.`)
      : warned('None is active, so nobody can sign in. Run: wrought token create');
  });
  await check('webhooks', async () => {
    const hooks = await store.webhooks.list({ where: { enabled: true } });
    const failing = hooks.filter(({ failures }) => failures > 0).map(({ name }) => name);
    if (failing.length > 0) return warned(`Deliveries fail for ${some(failing)}. See: wrought webhook list`);
    return hooks.length > 0 ? passed(`${hooks.length} enabled, and none is failing.`) : undefined;
  });
  return nodes;
}

/** Returns the nodes, as far as they can be read. */
export async function checkRecords(check: RunCheck, installation: Installation, drivers?: Drivers): Promise<Node[]> {
  let nodes: Node[] = [];
  const silentMs = installation.settings['conductor.heartbeat_timeout'] * 1000;
  await check('database', () =>
    examine(installation.storeOptions, silentMs, async (found) => {
      await check('database', () => databaseVerdict(found));
      if (found.kind === 'current') nodes = await checkCurrent(check, installation, found, drivers);
    }),
  );
  return nodes;
}
