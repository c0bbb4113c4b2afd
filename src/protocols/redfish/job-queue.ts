// The BMC's queue of jobs, and its own restart. Dell's iDRAC refuses many changes while a job is in the queue.
import { allowedValues, unlessMissing } from './collection.ts';
import { RedfishError } from './errors.ts';
import { openJobs, unlessEarly } from './jobs.ts';
import { actionOf, lastSegment, linkAt, linksAt, type Resource, targetOf, textAt } from './resource.ts';
import { type Machine, managersOf } from './system.ts';
import type { RedfishAnswer } from './transport.ts';
import { type RedfishWay, write } from './write.ts';

/** An action of one of Dell's services, which `owner` links to. Undefined if there is none. */
export async function dellAction(
  { client }: Machine,
  owner: Resource | undefined,
  name: `${string}.${string}`,
  body: Record<string, string | string[]>,
): Promise<RedfishWay | undefined> {
  const path = linkAt(owner?.body, 'Links', 'Oem', 'Dell', name.slice(0, name.indexOf('.')));
  const service = path === undefined ? undefined : await unlessEarly(client.get(path));
  const target = service && targetOf(service, name);
  return target ? { name, send: () => client.post(service, target, body) } : undefined;
}

export async function clearJobs(machine: Machine): Promise<void> {
  const { client } = machine;
  const [manager] = await managersOf(machine);
  const all = await dellAction(machine, manager, 'DellJobService.DeleteJobQueue', { JobID: 'JID_CLEARALL' });
  let left = await openJobs(machine);
  if (!manager && linksAt(machine.system.body, 'Links', 'ManagedBy').length > 0)
    throw new RedfishError('busy', `The BMC at ${client.origin} does not show its manager.`);
  if (!all && !left) throw new RedfishError('unsupported', `The BMC at ${client.origin} has no job queue.`);
  async function deleteEach(): Promise<RedfishAnswer | undefined> {
    for (const { path } of left ?? []) await unlessMissing(client.send({ method: 'DELETE', path }));
    return undefined;
  }
  await write(machine, {
    what: 'clear its job queue',
    ways: [...(all ? [all] : []), ...(left ? [{ name: 'DELETE of each job', send: deleteEach }] : [])],
    check:
      left &&
      (async () => {
        left = (await openJobs(machine)) ?? [];
        return left.length > 0 ? `it still has ${left.map(({ path }) => lastSegment(path)).join(', ')}` : undefined;
      }),
    settleMs: client.busyMs / 4,
  });
}

/** Returns once the BMC has accepted. The machine keeps running. */
export async function restartBmc(machine: Machine): Promise<void> {
  const { client } = machine;
  const [manager] = await managersOf(machine);
  async function* ways(): AsyncIterable<RedfishWay> {
    const dells = await dellAction(machine, manager, 'DelliDRACCardService.iDRACReset', { Force: 'Graceful' });
    if (dells) yield dells;
    const action = manager ? actionOf(manager, '#Manager.Reset') : {};
    const target = textAt(action, 'target');
    if (!manager || !target) return;
    const allowed = await allowedValues(client, action, 'ResetType');
    for (const ResetType of ['GracefulRestart', 'ForceRestart'])
      if (allowed.length === 0 || allowed.includes(ResetType))
        yield { name: `Manager.Reset ${ResetType}`, send: () => client.post(manager, target, { ResetType }) };
  }
  await write(machine, { what: 'restart itself', ways: ways(), leavesJob: true }).catch((error: unknown) => {
    // It may go down before it has answered.
    if (!(error instanceof RedfishError && error.problem === 'dropped')) throw error;
  });
}
