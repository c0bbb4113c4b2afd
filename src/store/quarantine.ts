// Makes a restored backup safe to run, since machines may have changed after it was taken. Only unencrypted columns are
// touched, so this needs no key.
//
// Guarantees, after quarantine():
// - No unfinished operation resumes.
// - Every node is held until services/reconcile.ts has compared it with its machine.
// - A token or webhook that may have been revoked since the backup doesn't work.
import { timestamp } from '../base/clock.ts';
import { restoredFault, restoredReason } from '../model/restore.ts';
import { phases } from '../model/states.ts';
import { beginEra, markLive, type Position } from './lineage.ts';
import type { Session, WriteSession } from './sql/database.ts';
import { assignments, named, type Statement, sql, valueList } from './sql/statement.ts';

export interface Quarantined {
  nodes: number;
  failedOperations: number;
  revokedTokens: number;
  pausedWebhooks: number;
}

export function describeQuarantine({ nodes, failedOperations, revokedTokens, pausedWebhooks }: Quarantined): string[] {
  const since = 'that may have been ended since the backup';
  return [
    `Unfinished operations are not resumed: ${failedOperations} were marked as failed.`,
    revokedTokens > 0 && `Tokens ${since} are revoked (${revokedTokens}). Make new ones with \`wrought token create\`.`,
    pausedWebhooks > 0 && `Webhooks ${since} are paused (${pausedWebhooks}). See \`wrought webhook list\`.`,
    nodes > 0 &&
      'Every node is held until it has been compared with its machine. With the service running, run: wrought reconcile',
  ].filter((line) => line !== false);
}

/** Returns how many operations it failed. */
export async function failUnfinished(session: WriteSession, stopped: string): Promise<number> {
  const now = timestamp();
  const unfinished = await session.rows(
    sql`update operations set status = 'failed', slot = null, finished_at = ${now} where status = 'running' returning id`,
  );
  for (const { failed, ...busy } of Object.values(phases)) {
    const target = failed === 'enroll' || failed === 'error' ? { target_provision_state: null } : {};
    const change = {
      provision_state: failed,
      provision_updated_at: now,
      last_error: stopped,
      clean_step: '{}',
      deploy_step: '{}',
      service_step: '{}',
      ...target,
    };
    await session.rows(
      sql`update nodes set ${assignments(change)} where provision_state in (${valueList(Object.values(busy))})`,
    );
  }
  await session.rows(
    sql`update nodes set target_power_state = null, holder = null, reservation = null, due_at = null, updated_at = ${now}`,
  );
  await session.rows(sql`update actions set cancel_requested = 1 where status = 'running'`);
  // A result without its operation fails, and makes no further request.
  await session.rows(sql`update action_results set operation_uuid = null where status = 'running'`);
  await session.rows(sql`delete from agent_boots`);
  await session.rows(sql`update conductors set alive = 0`);
  return unfinished.length;
}

/** The active tokens and webhooks. `mark` is equal in two databases only for the same token or webhook. */
const grants = {
  tokens: sql`select id, hash as mark from tokens where revoked_at is null`,
  webhooks: sql`select id, uuid || url || secret as mark from webhooks where enabled = 1`,
};
type Grant = { id: number; mark: string };

export async function grantsIn(session: Session): Promise<Set<string>> {
  const all = [...(await session.rows<Grant>(grants.tokens)), ...(await session.rows<Grant>(grants.webhooks))];
  return new Set(all.map(({ mark }) => mark));
}

async function holdNodes(session: WriteSession): Promise<number> {
  const notHeld = sql`coalesce(fault, '') <> ${restoredFault}`;
  const kept = sql`provision_state, power_state, maintenance, maintenance_reason, fault`;
  await session.rows(
    sql`insert into restore_holds (uuid, created_at, ${kept}) select uuid, ${timestamp()}, ${kept} from nodes where ${notHeld}`,
  );
  const reason = `${restoredReason}, so the machine may have changed. Run: wrought reconcile`;
  const change = {
    maintenance: 1,
    fault: restoredFault,
    maintenance_reason: sql`${reason} || coalesce(' Before: ' || maintenance_reason, '')`,
    // So that power sync records what it finds, and never forces the old state back.
    power_observed: 0,
  };
  await session.rows(sql`update nodes set ${assignments(change)} where ${notHeld}`);
  return (await session.rows(sql`select 1 from restore_holds`)).length;
}

/** `current` has the active tokens and webhooks of the up-to-date database that is replaced. Only those stay active. */
export async function quarantine(
  session: WriteSession,
  noted: Position | undefined,
  current: ReadonlySet<string> = new Set(),
): Promise<Quarantined> {
  async function end(table: keyof typeof grants, change: Statement): Promise<number> {
    const ended = (await session.rows<Grant>(grants[table])).filter(({ mark }) => !current.has(mark));
    for (const { id } of ended) await session.rows(sql`update ${named(table)} set ${change} where id = ${id}`);
    return ended.length;
  }
  const paused = 'Paused by a restore: it may have been deleted or changed since the backup.';
  const stopped = 'The database was restored from a backup made during this operation, so it was not resumed.';
  await session.rows(sql`delete from events`);
  await beginEra(session, noted);
  await markLive(session);
  return {
    nodes: await holdNodes(session),
    failedOperations: await failUnfinished(session, stopped),
    revokedTokens: await end('tokens', assignments({ revoked_at: timestamp() })),
    pausedWebhooks: await end('webhooks', assignments({ enabled: 0, last_error: paused })),
  };
}
