// A backup shows the fleet as it was. Since then a node may have got a tenant, so no old work may go on, and no
// node may be cleaned or deployed until a person has looked at it. Only plain columns are touched: this needs no key.
import { timestamp } from '../../base/clock.ts';
import { phases } from '../../model/states.ts';
import type { WriteSession } from '../database.ts';
import { assignments, named, sql, valueList } from '../statement.ts';

const reason =
  'Restored from a backup: the machine may have changed since. Check it, then take the node out of maintenance.';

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
  for (const table of ['agent_boots', 'conductors']) await session.rows(sql`delete from ${named(table)}`);
  return unfinished.length;
}

export async function quarantine(session: WriteSession): Promise<number> {
  const change = {
    maintenance: 1,
    fault: 'restored from backup',
    maintenance_reason: sql`${reason} || coalesce(' Before: ' || maintenance_reason, '')`,
    // So that power sync records what it finds, and never forces the old state back.
    power_observed: 0,
    disk_state: sql`case when disk_state = 'in use' then disk_state else 'unerased' end`,
  };
  await session.rows(sql`update nodes set ${assignments(change)}`);
  await session.rows(sql`delete from events`);
  return failUnfinished(
    session,
    'The database was restored from a backup made during this operation, so it was not resumed.',
  );
}
