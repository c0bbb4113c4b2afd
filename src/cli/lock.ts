import type { Command } from 'commander';
import { mapAtMost } from '../base/limiter.ts';
import { ApiError, type Client } from '../client/index.ts';
import type { FleetNode } from '../model/fleet.ts';
import type { LockStatus } from '../model/power-lock.ts';
import { connect } from './kit/connect.ts';
import { exitCodes } from './kit/exit.ts';
import { type SelectionFlags, selectedNodes, withSelector } from './kit/flags.ts';
import { note, print, printable, printJson } from './kit/output.ts';

interface Flags extends SelectionFlags {
  reason?: string;
}

type Result = LockStatus & { error: string | null };

async function change(client: Client, node: FleetNode, locking: boolean, flags: Flags): Promise<Result> {
  const { uuid, name, power_lock, provision_state: state } = node;
  const label = name ?? uuid;
  try {
    const status = await (locking ? client.lock(uuid, { reason: flags.reason }) : client.unlock(uuid));
    const already = Boolean(power_lock) === locking ? 'was already' : 'is now';
    if (!flags.json) print(`${label} ${already} ${locking ? 'locked' : 'unlocked'}.`);
    if (locking && /(ing|wait|wait call-back|hold)$/.test(state))
      note(`${label} is in state "${state}". That work fails if it must switch the power while the lock holds.`);
    return { ...status, error: null };
  } catch (error) {
    if (!(error instanceof ApiError) || error.status === 0) throw error;
    note(`${label}: ${printable(error.message)}`);
    process.exitCode = error.status === 403 ? exitCodes.denied : exitCodes.failed;
    return { uuid, name, power_lock, error: error.message };
  }
}

const run =
  (locking: boolean) =>
  async (names: string[], flags: Flags): Promise<void> => {
    const client = await connect(flags);
    const { nodes } = await selectedNodes(client, names, flags);
    const results = await mapAtMost(8, nodes, (node) => change(client, node, locking, flags));
    if (flags.json) printJson(results);
  };

export function addLockCommand(program: Command): void {
  const command = (name: string): Command =>
    withSelector(program.command(name)).argument('[NODE...]', 'names or patterns');
  command('lock')
    .description("forbid every change of a node's power, by anyone, until it is unlocked")
    .option('--reason <TEXT>', 'shown to whoever is refused')
    .action(run(true));
  command('unlock').description("allow changes of a node's power again").action(run(false));
}
