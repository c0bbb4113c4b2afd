// Runs the chosen rows, and prints a table for each on standard output.
import { existsSync } from 'node:fs';
import { availableParallelism, cpus, loadavg, totalmem } from 'node:os';
import { Command, InvalidArgumentError, Option } from 'commander';
import { run } from '../src/base/spawn.ts';
import { messageOf } from '../src/base/text.ts';
import { peerCommand } from '../test/support/peer.ts';
import { type Bench, type Figure, type Row, withScope } from './row.ts';
import { rows } from './rows/index.ts';
import { tableOf } from './table.ts';

interface Flags extends Pick<Bench, 'peerDatabase'> {
  runs: number;
  small?: true;
  peer: boolean;
}

function count(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('Give a whole number above 0.');
  return Number(text);
}

function rowNamed(name: string, before: Row[] = []): Row[] {
  const row = rows.find((each) => each.name === name);
  if (!row) throw new InvalidArgumentError(`The rows are: ${rows.map((each) => each.name).join(', ')}.`);
  return [...before, row];
}

async function readyPeer({ peerDatabase }: Flags): Promise<void> {
  const otherwise = 'or measure Wrought alone with --no-peer.';
  if (process.getuid?.() !== 0) throw new Error(`The peer runs in a chroot. Run this as root, ${otherwise}`);
  if (peerDatabase === 'mariadb' && !existsSync('/usr/sbin/mariadbd'))
    throw new Error(`The peer needs MariaDB. Install mariadb-server-core and mariadb-client-core, ${otherwise}`);
  await run(peerCommand, ['install']);
}

/** A row that fails keeps the figures of the runs that it finished, and does not stop the rows after it. */
async function measure(row: Row, { runs, small, peer, peerDatabase }: Flags): Promise<void> {
  const figures: Figure[] = [];
  const began = Date.now();
  const elapsed = (): string => `${Math.round((Date.now() - began) / 1000)} s`;
  const bench: Bench = {
    small: small ?? false,
    withPeer: peer,
    peerDatabase,
    say: (text) => console.error(`${row.name}, ${elapsed()}: ${text}`),
    async repeat(measureOnce) {
      for (let number = 1; number <= runs; number++) {
        bench.say(`run ${number} of ${runs}`);
        figures.push(...(await withScope(measureOnce)));
      }
    },
  };
  const failure = await withScope((scope) => row.run(bench, scope)).then(() => '', messageOf);
  console.log(`\n### ${row.name}\n\n${row.summary}. Runs: ${runs}, in ${elapsed()}.\n`);
  if (figures.length > 0) console.log(tableOf(figures));
  if (!failure) return;
  console.log(`\n**Failed:** ${failure}`);
  process.exitCode = 1;
}

const program = new Command('scripts/bench')
  .description("Measures Wrought, and prints Markdown: each figure's median, with the least and the most in brackets.")
  .argument('[rows...]', 'by default all', rowNamed)
  .option('--runs <N>', 'how often each figure is measured', count, 3)
  .option('--small', 'small sizes, which only prove that a row works')
  .option('--no-peer', 'measure Wrought alone')
  .addOption(new Option('--peer-database <KIND>', "Ironic's").choices(['mariadb', 'sqlite']).default('mariadb'))
  .addHelpText('after', `\nRows:\n${rows.map(({ name, summary }) => `  ${name.padEnd(12)}${summary}`).join('\n')}`)
  .parse();

const flags = program.opts<Flags>();
const [named] = program.processedArgs as [Row[]];
const chosen = named.length > 0 ? named : rows.filter((row) => flags.peer || row.peer !== 'only');
process.setMaxListeners(0);
// The peer starts with an empty environment. This variable would have each of our starts parse a file of certificates.
delete process.env.NODE_EXTRA_CA_CERTS;
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.once(signal, () => process.exit(1));

if (flags.peer && chosen.some((row) => row.peer))
  await readyPeer(flags).catch((error: unknown) => program.error(messageOf(error)));
if (!flags.peer && chosen.some((row) => row.peer === 'only')) program.error('That row needs the peer.');
console.log(
  `${availableParallelism()} cores (${cpus()[0]?.model}), ${Math.round(totalmem() / 2 ** 30)} GiB, ` +
    `Node ${process.versions.node}; load ${loadavg()[0]?.toFixed(1)} at the start.` +
    (flags.small ? ' **Small sizes: these figures prove nothing.**' : ''),
);
for (const row of chosen) await measure(row, flags);
process.exit();
