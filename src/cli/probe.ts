import type { Command } from 'commander';
import { mapAtMost } from '../base/limiter.ts';
import type { Client } from '../client/index.ts';
import { failureOf, type Probe, type ProbeCheck } from '../model/probe.ts';
import { type CertifyFlags, certify } from './certify.ts';
import { connect } from './kit/connect.ts';
import { exitCodes, refused } from './kit/exit.ts';
import { selectedNodes, withSelector } from './kit/flags.ts';
import { type Cell, printJson, printTable, type Style } from './kit/output.ts';

interface Flags extends CertifyFlags {
  certify?: boolean;
  bmc?: string;
  username?: string;
  driver?: string;
}

type Probed = Probe & { name: string | null; uuid: string | null };

const styles: Record<ProbeCheck['result'], Style> = {
  passed: 'green',
  warning: 'yellow',
  failed: 'red',
  skipped: 'dim',
};

/** Also the lines of `wrought doctor`. */
export function printChecks(checks: readonly (Omit<ProbeCheck, 'name'> & { name: string })[]): void {
  printTable(
    [],
    checks.map(({ name, result, message }) => [name, { text: result, style: styles[result] }, message]),
  );
}

async function probeStored(client: Client, names: string[], flags: Flags): Promise<Probed[]> {
  const { nodes } = await selectedNodes(client, names, flags);
  return mapAtMost(16, nodes, async ({ name, uuid }) => ({ name, uuid, ...(await client.probe({ node: uuid })) }));
}

function summary(probe: Probed): Cell[] {
  const found = probe.checks.find(({ name }) => name === (probe.system ? 'system' : 'reach'));
  const result = probe.ok ? (probe.system ? 'passed' : 'skipped') : 'failed';
  return [probe.name ?? probe.uuid, { text: result, style: styles[result] }, failureOf(probe) ?? found?.message];
}

async function probe(names: string[], flags: Flags): Promise<void> {
  const { bmc, username, driver, selector } = flags;
  if (flags.certify && (bmc ?? username ?? driver) !== undefined)
    throw refused('--certify needs an enrolled node. Enroll the machine, and give its name.');
  if (flags.certify) return certify(names, flags);
  if ((flags.record ?? flags.raid) !== undefined) throw refused('--record and --raid need --certify.');
  const isStored = names.length > 0 || selector !== undefined;
  if (isStored ? (bmc ?? username ?? driver) !== undefined : bmc === undefined)
    throw refused('Name nodes, or give --bmc for a machine that is not enrolled.');
  const client = await connect(flags);
  const password = process.env.BMC_PASSWORD;
  const probes = isStored
    ? await probeStored(client, names, flags)
    : [{ name: null, uuid: null, ...(await client.probe({ bmc, username, password, driver })) }];
  if (flags.json) printJson(probes);
  else if (probes.length === 1) printChecks(probes[0]?.checks ?? []);
  else printTable(['NODE', 'RESULT', 'DETAILS'], probes.map(summary));
  if (probes.some(({ ok }) => !ok)) process.exitCode = exitCodes.failed;
}

export function addProbeCommand(program: Command): void {
  withSelector(program.command('probe'))
    .description('test BMCs: reach, TLS, sign-in, system and MACs')
    .argument('[NODE...]', 'names or patterns')
    .option('--bmc <ADDRESS>', 'a BMC that is not enrolled; its password comes from BMC_PASSWORD')
    .option('--username <NAME>', 'with --bmc: the account')
    .option('--driver <NAME>', 'with --bmc: ipmi, redfish or idrac')
    .option('--certify', 'try every operation on one spare machine, and put it back')
    .option('--raid', 'with --certify: also make and delete a RAID volume, which destroys what free drives hold')
    .option('--record <FILE>', 'with --certify: save the exchange, with secrets, serials and addresses replaced')
    .option('-y, --yes', 'with --certify: do not ask')
    .action(probe);
}
