import { resolve } from 'node:path';
import type { Command } from 'commander';
import { addDbMigrations } from './db-migrations.ts';
import { counted } from './kit/output.ts';
import { type ServiceFlags, withServiceFlags } from './service-flags.ts';

async function installation(flags: ServiceFlags) {
  const { settings, storeOptions } = (await import('../server/open.ts')).locate(flags);
  return { options: storeOptions, silentMs: settings['conductor.heartbeat_timeout'] * 1000 };
}

async function backup(file: string, flags: ServiceFlags): Promise<void> {
  const { options } = await installation(flags);
  const { nodes, keyId } = await (await import('../store/care/backup.ts')).backUp(options, resolve(file));
  console.log(`Backed up ${counted(nodes, 'node')} to ${file}.`);
  if (keyId)
    console.log(
      `The key is not in it, and needs its own backup: without ${options.keyFile} (key ${keyId}) no secret can be read.`,
    );
}

async function restore(file: string, flags: ServiceFlags & { replace?: boolean }): Promise<void> {
  const { options, silentMs } = await installation(flags);
  const { restore: run } = await import('../store/care/restore.ts');
  const { describeQuarantine } = await import('../store/quarantine.ts');
  const restored = await run(options, resolve(file), { replace: flags.replace ?? false, silentMs });
  const { nodes, keyId, previous } = restored;
  console.log(`Restored ${counted(nodes, 'node')}.`);
  if (previous) console.log(`The database that was there before is now ${previous}.`);
  if (keyId)
    console.log(`A backup holds no key; that needs its own backup. ${options.keyFile} must hold key ${keyId}.`);
  console.log(describeQuarantine(restored).join('\n'));
}

async function copy(flags: ServiceFlags & { to: string }): Promise<void> {
  const { options, silentMs } = await installation(flags);
  const { copyDatabase } = await import('../store/care/move.ts');
  const { nodes, label, ofBackup } = await copyDatabase(options, flags.to, silentMs);
  console.log(`Copied ${counted(nodes, 'node')} and all their records to ${label}.`);
  console.log(
    ofBackup
      ? 'The source is a backup or an old copy, so the nodes will be held as after a restore.'
      : 'The old database is retired, and no command uses it any more.',
  );
  console.log(`Start the service with the new --database and the same key, ${options.keyFile}.`);
}

async function upgrade(flags: ServiceFlags): Promise<void> {
  const { options } = await installation(flags);
  const { from, to } = await (await import('../store/care/move.ts')).upgradeDatabase(options);
  if (from === to) console.log(`The database is up to date, at format ${to}.`);
  else if (from === 0) console.log(`Created the database, at format ${to}.`);
  else console.log(`Upgraded the database from format ${from} to ${to}.`);
}

async function rotateKey(flags: ServiceFlags & { discardUnreadable?: boolean }): Promise<void> {
  const { options, silentMs } = await installation(flags);
  const { rotateKey: run } = await import('../store/care/rotate-key.ts');
  const { keyId, records, discarded, oldKeyFile } = await run(options, {
    discardUnreadable: flags.discardUnreadable ?? false,
    silentMs,
  });
  console.log(
    `Encrypted ${records} records with the new key ${keyId}. Back up ${options.keyFile}, and give it to every conductor.`,
  );
  if (oldKeyFile)
    console.log(`Older backups need the old key, which is now in ${oldKeyFile}. Move that file to a safe place.`);
  if (discarded > 0)
    console.log(`${discarded} secrets could not be read and are gone. Set BMC passwords and inspection rules again.`);
}

export function addDbCommand(program: Command): void {
  const db = program.command('db').description("care for the service's database");
  const command = (usage: string, description: string): Command =>
    withServiceFlags(db.command(usage).description(description));
  command('backup <FILE>', 'write a backup; the service may be running').action(backup);
  command('restore <FILE>', 'bring a backup back, with every node held until `wrought reconcile`')
    .option('--replace', 'on PostgreSQL, replace the records that are there')
    .action(restore);
  command('copy', 'move everything into an empty database, such as from SQLite to PostgreSQL')
    .requiredOption('--to <URL>', 'postgres://... or sqlite:PATH')
    .action(copy);
  command('upgrade', "bring the database to this release's format; `serve` does so too").action(upgrade);
  command('rotate-key', 'encrypt every secret with a new key')
    .option('--discard-unreadable', 'if the old key is lost: keep everything but the secrets')
    .action(rotateKey);
  addDbMigrations(db);
}
