import { type Command, InvalidArgumentError, Option } from 'commander';
import { hashOf, newToken } from '../auth/tokens.ts';
import { timestamp } from '../base/clock.ts';
import { type Role, roles } from '../model/caller.ts';
import { tokenState } from '../model/credential.ts';
import type { Token } from '../model/resources.ts';
import type { OpenStore } from '../store/open.ts';
import { printJson, printTable } from './kit/output.ts';
import { type ServiceFlags, withServiceFlags } from './service-flags.ts';

interface CreateFlags extends ServiceFlags {
  role: Role;
  project?: string;
  name?: string;
  /** In milliseconds. */
  expiresIn?: number;
}

const unitSeconds: Record<string, number> = { s: 1, m: 60, h: 3600, d: 86_400 };

function duration(text: string): number {
  const [, count, unit = ''] = /^([1-9]\d{0,4})([smhd])$/.exec(text) ?? [];
  const seconds = unitSeconds[unit];
  if (!seconds) throw new InvalidArgumentError('Give a number below 100000 and a unit: 90d, 12h, 30m or 45s.');
  return Number(count) * seconds * 1000;
}

/** An empty --project, as from an unset variable, must not turn into system scope. */
function label(text: string): string {
  if (/^\P{Cc}{1,255}$/u.test(text) && text === text.trim()) return text;
  throw new InvalidArgumentError('Give 1 to 255 printable characters, with no space at either end.');
}

async function inStore<T>(flags: ServiceFlags, work: (store: OpenStore) => Promise<T>): Promise<T> {
  return (await import('../server/open.ts')).withStore(flags, work);
}

const isActive = (token: Token): boolean => tokenState(token) === 'active';

async function create({ role, project, name, expiresIn, ...flags }: CreateFlags): Promise<void> {
  const { token, hash } = newToken();
  const expires_at = expiresIn === undefined ? null : timestamp(Date.now() + expiresIn);
  await inStore(flags, (store) =>
    store.transaction(async (tx) => {
      await tx.exclusive('token-names');
      if (name !== undefined && (await tx.tokens.list({ where: { name } })).some(isActive))
        throw new Error(`There is already a token named ${name}. Revoke it, or choose another name.`);
      await tx.tokens.insert({ name, hash, role, project, expires_at });
    }),
  );
  console.log(token);
}

async function list(flags: ServiceFlags & { json?: boolean }): Promise<void> {
  const tokens = (await inStore(flags, (store) => store.tokens.list())).map((token) => {
    const { uuid, name, role, project, created_at, expires_at, revoked_at } = token;
    return { uuid, name, role, project, state: tokenState(token), created_at, expires_at, revoked_at };
  });
  if (flags.json) return printJson(tokens);
  const head = ['UUID', 'NAME', 'ROLE', 'SCOPE', 'STATE', 'EXPIRES'];
  const body = tokens.map(({ uuid, name, role, project, state, expires_at }) => [
    uuid,
    name ?? '-',
    role,
    project === null ? 'system' : `project ${project}`,
    state,
    expires_at?.replace(/\..*/, 'Z') ?? 'never',
  ]);
  printTable(head, body);
}

async function revoke(identity: string, flags: ServiceFlags): Promise<void> {
  // Accept the token itself too: whoever finds a leaked one knows neither its name nor its UUID.
  const where = { any: [{ uuid: identity.toLowerCase() }, { name: identity }, { hash: hashOf(identity) }] };
  const revoked = await inStore(flags, async (store) => {
    const count = await store.transaction(async (tx) => {
      if ((await tx.tokens.count(where)) === 0) throw new Error('There is no such token. See `wrought token list`.');
      return tx.tokens.updateWhere({ ...where, revoked_at: null }, { revoked_at: timestamp() });
    });
    // Record the database's position, so that an older copy is recognised as stale. The token is revoked even if this
    // fails.
    await store.keepPosition().catch(() => {});
    return count;
  });
  console.log(revoked > 0 ? 'The token is revoked.' : 'The token was already revoked.');
}

export function addTokenCommand(program: Command): void {
  const token = program.command('token').description('Manage API tokens');
  withServiceFlags(token.command('create'))
    .description('Print a new token; it cannot be shown again')
    .addOption(new Option('--role <ROLE>', 'what it may do').choices(roles).makeOptionMandatory())
    .option('--project <ID>', 'the project that it is limited to (default: system scope)', label)
    .option('--name <NAME>', 'its name in history (default: its UUID)', label)
    .option('--expires-in <TIME>', 'such as 90d or 12h (default: never)', duration)
    .action(create);
  withServiceFlags(token.command('list')).description('List tokens').option('--json', 'print JSON').action(list);
  withServiceFlags(token.command('revoke'))
    .description('End a token at once')
    .argument('<TOKEN>', 'its name, its UUID, or the token itself')
    .action(revoke);
}
