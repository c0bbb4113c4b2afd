// Starts a certification, and shows its report and its recording.
import { anonymize } from '../base/anonymize.ts';
import { type JsonObject, pick } from '../base/json.ts';
import { type Recording, recordingFormat } from '../base/recording.ts';
import type { Caller } from '../model/caller.ts';
import type { Certification, CertificationOptions, CertificationPlan } from '../model/certification.ts';
import { conflict, forbidden, invalid, notFound, Refusal } from '../model/errors.ts';
import { type Node, nodeLabel, wantedBootMode } from '../model/node.ts';
import { freshAttempt, type Operation } from '../model/operation.ts';
import { inProgress } from '../model/progress.ts';
import { describeCertification, mayHaveTenant, whyNotSpare } from '../model/spare.ts';
import { isWorking } from '../model/states.ts';
import { isSameMachine } from '../model/tenancy.ts';
import { certificationPlan } from '../steps/certification/index.ts';
import { noteInHistory, publicText } from '../store/history.ts';
import type { Readers } from '../store/store.ts';
import type { App } from './app.ts';
import { nodes } from './nodes.ts';
import { lockNode, requireValid, startOperation } from './operations.ts';
import { readStatus } from './snapshot.ts';
import { mayNameSteps } from './transition.ts';

/** As for a probe: the report and the recording show the BMC. */
export const certificationPolicy = 'baremetal:node:update:driver_info';

/** A certification can do as much as steps that the caller names, so it needs the same rights. */
async function nodeToCertify(app: App, caller: Caller, identity: string): Promise<Node> {
  const node = await nodes.get(app, caller, identity, certificationPolicy);
  await nodes.get(app, caller, node.uuid, 'baremetal:node:set_provision_state');
  if (!mayNameSteps(app, caller)) throw forbidden("A project's members may not certify. Ask for the role manager.");
  return node;
}

async function requireSpare(app: App, source: Readers, node: Node): Promise<void> {
  const { uuid, bmc_address } = node;
  const notSpare = (reason: string): Refusal => conflict(`Node ${nodeLabel(node)} is not spare: ${reason}`);
  if (bmc_address === null) throw invalid(`Node ${nodeLabel(node)} has no BMC to certify. Check its driver_info.`);
  const reason = whyNotSpare(node);
  if (reason) throw notSpare(reason);
  const { undriven, powerLock, running } = await readStatus(app, source, node);
  if (undriven) throw invalid(undriven);
  if (powerLock) throw conflict(powerLock);
  if (running.some(({ verb }) => verb !== 'refresh')) throw notSpare('another operation is under way. Wait for it.');
  if (node.maintenance && !app.settings['conductor.allow_provisioning_in_maintenance'])
    throw notSpare('it is in maintenance.');
  if (node.parent_node !== null || (await source.nodes.count({ parent_node: uuid })) > 0)
    throw notSpare('it shares its power with a parent or child node.');
  const others = await source.nodes.list({ where: { bmc_address, uuid: { not: uuid } } });
  const isUsed = (other: Node): boolean => mayHaveTenant(other) || other.instance_uuid !== null || isWorking(other);
  if (others.some((other) => isSameMachine(node, other) && isUsed(other)))
    throw notSpare('another node of the same machine is in use.');
  requireValid(app, node, ['power', 'management']);
}

export async function planCertification(
  app: App,
  caller: Caller,
  identity: string,
  options: CertificationOptions,
): Promise<CertificationPlan> {
  const node = await nodeToCertify(app, caller, identity);
  await requireSpare(app, app.store, node);
  return { node: node.uuid, plan: describeCertification(node, options) };
}

function viewOf(node: Node, { uuid, status, steps, cursor, facts, failure }: Operation): Certification {
  const { checks = [], not_put_back = [] } = facts.certification ?? {};
  const clean = (text: string): string => publicText(node, text);
  return {
    uuid,
    node: node.uuid,
    status: status === 'running' ? 'running' : status === 'succeeded' ? 'ended' : 'aborted',
    ok: status === 'succeeded' && not_put_back.length === 0 && checks.every(({ result }) => result !== 'failed'),
    checks: checks.map((check) => ({
      ...check,
      message: clean(check.message),
      failed_ways: check.failed_ways.map(({ way, reason }) => ({ way, reason: clean(reason) })),
    })),
    pending: status === 'running' ? steps.slice(cursor).map(({ args }) => args.check as string) : [],
    not_put_back: not_put_back.map(clean),
    error: failure?.message ?? null,
  };
}

export async function startCertification(
  app: App,
  caller: Caller,
  identity: string,
  { raid = false, record = false }: CertificationOptions,
): Promise<Certification> {
  const { uuid } = await nodeToCertify(app, caller, identity);
  return app.store.transaction(async (tx) => {
    const node = await lockNode(tx, uuid);
    await requireSpare(app, tx, node);
    if (record) await tx.recordings.deleteWhere({ node_uuid: uuid });
    const [steps, goal] = [certificationPlan(), node.provision_state];
    const facts = { certification: { raid, record, checks: [], not_put_back: [] } };
    const operation = await startOperation(tx, node, caller, { verb: 'certify', goal, steps, facts });
    const view = inProgress(node, { steps, cursor: 0, goal, attempt: freshAttempt }, 'running');
    await noteInHistory(tx, node, 'provisioning', `certify was requested${raid ? ', with RAID' : ''}.`, caller);
    return viewOf(await tx.nodes.update(uuid, { ...view, last_error: null }), operation);
  });
}

/** `which` is a UUID, or `last`. */
async function find(app: App, caller: Caller, identity: string, which: string): Promise<[Node, Operation]> {
  const node = await nodes.get(app, caller, identity, certificationPolicy);
  const where = { node_uuid: node.uuid, verb: 'certify', ...(which !== 'last' && { uuid: which }) } as const;
  const operation = await app.store.operations.newest(where);
  if (!operation) throw notFound('Certification', which);
  return [node, operation];
}

export const certificationOf = async (...args: Parameters<typeof find>): Promise<Certification> =>
  viewOf(...(await find(...args)));

/** What a replay needs in order to be sent the same requests. */
function recordedNode(node: Node): JsonObject {
  const { driver, driver_info, properties } = node;
  const address = driver_info.redfish_address;
  const own = ['power', 'management', 'boot', 'deploy', 'inspect', 'bios', 'raid', 'firmware'] as const;
  return {
    driver,
    ...pick(
      node,
      own.map((kind) => `${kind}_interface` as const),
    ),
    driver_info: {
      ...pick(driver_info, ['redfish_system_id', 'redfish_auth_type', 'force_persistent_boot_device']),
      // The lab puts its own origin before it.
      redfish_path: typeof address === 'string' ? address.replace(/^(\S+?:\/\/)?[^/]*|[?#].*/g, '') : undefined,
    },
    properties: { ...pick(properties, ['cpu_arch']), capabilities: `boot_mode:${wantedBootMode(node) ?? 'uefi'}` },
  };
}

export async function recordingOf(...args: Parameters<typeof find>): Promise<Recording> {
  const [node, operation] = await find(...args);
  const parts = await args[0].store.recordings.list({ where: { operation_uuid: operation.uuid } });
  if (operation.status === 'running') throw conflict('The certification has not ended yet.');
  if (parts.length === 0)
    throw new Refusal('not-found', "That certification has no recording. Only a node's last one is kept.");
  const recording: Recording = {
    format: recordingFormat,
    node: recordedNode(node),
    checks: viewOf(node, operation).checks,
    stand_ins: [],
    exchanges: parts.flatMap(({ exchanges }) => exchanges),
  };
  const own = { ...node.driver_info, host_name: node.name, operation: { secret: operation.secret } };
  return anonymize(recording, own);
}
