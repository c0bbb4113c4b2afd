// Previews a host's work: its steps, the disks that they erase and write, and what needs confirming. It only reads.

import { sshKeysIn } from '../actions/instance.ts';
import { imageOf, shownStep, withAgentSteps } from '../actions/plan-node.ts';
import type { HostCheck, HostWork } from '../model/host.ts';
import type { Node } from '../model/node.ts';
import { proofNote } from '../model/proof-notes.ts';
import type { InventoryRecord } from '../model/resources.ts';
import type { App } from '../services/app.ts';
import { diskEffects } from '../services/plan-disks.ts';
import { readSnapshot } from '../services/snapshot.ts';
import type { Readers } from '../store/store.ts';
import { type Stake, stakeOf } from './confirmation.ts';
import { changesDisks, type ForecastRequest, forecastOf } from './forecast.ts';
import type { Situation } from './situation.ts';

export interface Prospect {
  requests: ForecastRequest[];
  work: HostWork;
  stake: Stake | undefined;
  /** What is known to fail, with no BMC or server asked. */
  problems: HostCheck[];
  /** Whether a tenant is stopped or a disk erased before the deploy checks its image, so checks must run earlier. */
  checksFirst: boolean;
  /** Whether the BMC's Secret is there. */
  signsIn: boolean;
  /** All that the checks depend on. Their outcome holds as long as this stays the same. */
  basis: unknown[];
}

const mostKeysShown = 50;

function keysOf(deploy: ForecastRequest | undefined): string[] {
  const keys = sshKeysIn(deploy?.configDrive?.()) ?? [];
  const more = keys.length - mostKeysShown;
  return more > 0 ? [...keys.slice(0, mostKeysShown), `and ${more} more`] : keys;
}

/** The deploy finds the disks that are known now, unless they are inspected or rearranged before it. */
function effectsOfDeploy(
  { settings }: App,
  { disk_record: now }: Node,
  deploy: ForecastRequest,
  before: readonly ForecastRequest[],
  inventory: InventoryRecord | undefined,
): ReturnType<typeof diskEffects> {
  if (before.some(({ steps }) => steps.some(changesDisks)))
    return diskEffects(settings, { ...deploy.node, disk_record: null }, deploy.steps, undefined);
  const disk_record = deploy.node.disk_record?.disks ? deploy.node.disk_record : now && { ...now, root: null };
  return diskEffects(settings, { ...deploy.node, disk_record }, deploy.steps, inventory);
}

/** Undefined for a host that has no node. */
export async function prospectOf(app: App, source: Readers, situation: Situation): Promise<Prospect | undefined> {
  const { host, node, secrets, bios } = situation;
  if (!node) return undefined;
  const snapshot = await readSnapshot(app, source, node, false);
  const forecast = forecastOf(app, { ...situation, node }, snapshot);
  const requests = forecast.requests.map((planned) => ({
    ...planned,
    steps: withAgentSteps(app, planned.node, planned.steps),
  }));
  const before = requests.filter(({ verb }) => verb !== 'deploy');
  const deploy = host.spec.online ? requests.find(({ verb }) => verb === 'deploy') : undefined;
  const shown = deploy ? [...before, deploy] : before;
  const steps = shown.flatMap(({ steps: own, only_if }) => own.map((step) => ({ ...step, only_if })));
  const inventory = steps.length > 0 ? await source.inventories.newest({ node_uuid: node.uuid }) : undefined;
  const early = diskEffects(
    app.settings,
    node,
    before.flatMap((planned) => planned.steps),
    inventory,
  );
  const late = deploy && effectsOfDeploy(app, node, deploy, before, inventory);
  const doubt = shown.find(({ only_if }) => only_if)?.only_if;
  const notes = [
    doubt && `The disks are erased only if ${doubt}.`,
    proofNote(shown.at(-1)?.node ?? node, steps, snapshot.volumes),
  ];
  const work: HostWork = {
    // A BIOS setting may be a password, whatever its name is.
    steps: steps.map((step) => shownStep(step.interface === 'bios' ? { ...step, args: {} } : step)),
    erases: [...early.erases, ...(late?.erases ?? [])],
    writes: late?.writes ?? null,
    image: deploy ? imageOf(deploy.node) : null,
    ssh_keys: keysOf(deploy),
    checks: [],
    notes: notes.filter((note) => typeof note === 'string'),
  };
  const failures = [
    ['disk', early.problem ?? late?.problem],
    ['steps', forecast.problem],
  ] as const;
  return {
    requests,
    work,
    stake: stakeOf({ ...situation, node }, work),
    problems: failures.flatMap(([name, message]) => (message ? { name, ok: false, message } : [])),
    checksFirst: early.erases.length > 0 || before.some(({ verb }) => verb === 'undeploy'),
    signsIn: secrets.bmc !== undefined,
    basis: [host.spec, host.deleted_at, secrets, bios, node.driver_info, node.tenant_since],
  };
}
