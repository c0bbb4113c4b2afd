import type { Command } from 'commander';
import { type WebhookView, webhookKinds } from '../model/webhook.ts';
import { type ClientFlags, connect, withClientFlags } from './kit/connect.ts';
import { CommandError, refused } from './kit/exit.ts';
import { readText } from './kit/files.ts';
import { type Cell, counted, note, print, printJson, printTable } from './kit/output.ts';

interface Flags extends ClientFlags {
  kinds?: string;
  secretFile?: string;
  target?: string;
}

const kindsOf = ({ kinds }: Flags): string[] | undefined =>
  kinds === 'all' ? [] : kinds?.split(',').map((kind) => kind.trim().toLowerCase());

async function secretOf({ secretFile }: Flags): Promise<string> {
  if (secretFile === undefined) return `whsec_${(await import('node:crypto')).randomBytes(32).toString('base64')}`;
  return readText(secretFile).trim();
}

function printSecret(hook: WebhookView, secret: string, flags: Flags, done: string): void {
  const isNew = flags.secretFile === undefined;
  if (flags.json) return printJson({ ...hook, ...(isNew && { secret }) });
  note(isNew ? `${done} Give its receiver this secret; it is not shown again.` : done);
  if (isNew) print(secret);
}

function stateOf({ enabled, failures, last_error }: WebhookView): Cell {
  if (!enabled) return { text: 'paused', style: 'yellow' };
  return failures > 0
    ? { text: `failed ${counted(failures, 'time')}: ${last_error}`, style: 'red' }
    : { text: 'ok', style: 'green' };
}

function printHooks(hooks: readonly WebhookView[]): void {
  const cells = (hook: WebhookView): Cell[] => [
    hook.name,
    hook.url,
    hook.kinds.join(',') || 'all',
    hook.delivered_at?.slice(0, 19),
    stateOf(hook),
  ];
  printTable(['NAME', 'URL', 'KINDS', 'DELIVERED (UTC)', 'STATE'], hooks.map(cells));
}

const show = (hook: WebhookView, { json }: Flags): void => (json ? printJson(hook) : printHooks([hook]));

export function addWebhookCommand(program: Command): void {
  const webhook = program.command('webhook').description('have events posted to other systems, signed');
  const command = (usage: string, description: string): Command =>
    withClientFlags(webhook.command(usage)).description(description);
  const kinds = ['--kinds <LIST>', `all, or some of: ${webhookKinds.join(', ')}`] as const;
  const secretFile = ['--secret-file <FILE>', 'use the secret in this file (default: make one, and print it)'] as const;

  command('add <NAME> <TARGET>', 'post the events from now on to the address TARGET')
    .option(...kinds)
    .option(...secretFile)
    .action(async (name: string, url: string, flags: Flags) => {
      const secret = await secretOf(flags);
      const hook = await (await connect(flags)).webhooks.create({ name, url, secret, kinds: kindsOf(flags) });
      printSecret(hook, secret, flags, `Added ${hook.name}.`);
    });
  command('list', 'show the webhooks, and how their deliveries go').action(async (flags: Flags) => {
    (flags.json ? printJson : printHooks)(await (await connect(flags)).webhooks.list());
  });
  command('set <NAME>', "change a webhook's address or kinds, and keep its place")
    .option('--target <URL>', 'the address that events are posted to')
    .option(...kinds)
    .action(async (name: string, flags: Flags) => {
      if (flags.target === undefined && flags.kinds === undefined) throw refused('Give --target or --kinds.');
      show(await (await connect(flags)).webhooks.update(name, { url: flags.target, kinds: kindsOf(flags) }), flags);
    });
  for (const [verb, enabled, description] of [
    ['pause', false, 'hold events back, for up to a day'],
    ['resume', true, 'deliver again, from where it was paused'],
  ] as const) {
    command(`${verb} <NAME>`, description).action(async (name: string, flags: Flags) => {
      show(await (await connect(flags)).webhooks.update(name, { enabled }), flags);
    });
  }
  command('rotate <NAME>', 'replace the secret; the old one signs too for a day')
    .option(...secretFile)
    .action(async (name: string, flags: Flags) => {
      const secret = await secretOf(flags);
      const hook = await (await connect(flags)).webhooks.update(name, { secret });
      printSecret(hook, secret, flags, `${hook.name} has a new secret.`);
    });
  command('test <NAME>', 'send a signed ping now').action(async (name: string, flags: Flags) => {
    const result = await (await connect(flags)).webhooks.test(name);
    if (flags.json) printJson(result);
    if (result.error) throw new CommandError('failed', result.error);
    if (!flags.json) print('The receiver took the ping.');
  });
  command('delete <NAME>', 'delete a webhook, with what it has not delivered').action(
    async (name: string, flags: Flags) => {
      await (await connect(flags)).webhooks.delete(name);
      if (flags.json) printJson({ name, deleted: true });
      else print(`Deleted ${name}.`);
    },
  );
}
