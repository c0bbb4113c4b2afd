import type { KeyObject } from 'node:crypto';
import { stripVTControlCharacters } from 'node:util';
import type { Command } from 'commander';
import { safeJson } from '../base/controls.ts';
import { isObject } from '../base/json.ts';
import { flawOf, keysIn, repeatsAKey } from '../certificates/signature.ts';
import { type Certificate, resultInWords, timeInWords } from '../model/certificate.ts';
import { certificatePage } from '../model/certificate-page.ts';
import { nodeLabel } from '../model/node.ts';
import { type ClientFlags, connect, withClientFlags } from './kit/connect.ts';
import { CommandError, refused } from './kit/exit.ts';
import { readText } from './kit/files.ts';
import { counted, forTerminal, note, print, printable, printJson } from './kit/output.ts';
import { fileOf, formatOf, type SaveFlags, save, withSaveFlags } from './kit/save.ts';
import { certificateGrid, certificateLines } from './views/certificates.ts';

interface Flags extends ClientFlags, SaveFlags {
  serial?: string;
  key?: string;
}

const formats = ['text', 'json', 'csv', 'html'] as const;
const largestFile = 256 * 2 ** 20;

const writers: Record<(typeof formats)[number], (all: Certificate[]) => string | Promise<Uint8Array>> = {
  text: (all) => all.map((each) => `${certificateLines(each).join('\n')}\n`).join('\n'),
  json: (all) => `${safeJson(all, 2)}\n`,
  csv: async (all) =>
    Buffer.concat([...(await import('../sheets/delimited.ts')).writeDelimited(certificateGrid(all), ',')]),
  html: certificatePage,
};

async function list(node: string | undefined, flags: Flags): Promise<void> {
  const [format, file] = [formatOf(flags, formats), fileOf(flags)];
  // An unset variable in a script must not select every certificate.
  if (node?.trim() === '' || flags.serial?.trim() === '') throw refused('The node or the serial number is empty.');
  const all = await (await connect(flags)).certificates.list({ node, serial: flags.serial });
  const content = await writers[format](all);
  save(file && format === 'text' ? stripVTControlCharacters(forTerminal(String(content))) : content, flags);
  if (file) note(`Wrote ${counted(all.length, 'certificate')} to ${file}.`);
  else if (all.length === 0 && format === 'text') note('No erase certificate matches.');
}

async function keysOfService(flags: Flags): Promise<string> {
  return (await (await connect(flags)).certificates.keys()).map(({ public_key }) => public_key).join('');
}

async function trustedKeys(flags: Flags): Promise<Map<string, KeyObject>> {
  if (flags.key === undefined) return keysIn(await keysOfService(flags));
  const pem = readText(flags.key);
  const unfit = refused(`${flags.key} holds no Ed25519 public key in PEM. \`wrought certificates key\` prints it.`);
  try {
    const keys = keysIn(pem);
    if (keys.size > 0) return keys;
  } catch {
    throw unfit;
  }
  throw unfit;
}

/** One certificate, or the list that --json prints. */
function certificatesIn(file: string): unknown[] {
  const text = readText(file, largestFile);
  let parsed: unknown;
  let repeats: boolean;
  try {
    parsed = JSON.parse(text);
    repeats = repeatsAKey(text, parsed);
  } catch {
    throw refused(`${file} is not JSON. Only what \`wrought certificates --json\` prints can be verified.`);
  }
  if (repeats) throw new CommandError('failed', `${file} is not valid: a field is in it twice.`);
  const all = Array.isArray(parsed) ? parsed : [parsed];
  if (all.length === 0) throw refused(`${file} holds no certificate.`);
  return all;
}

async function verify(file: string, flags: Flags): Promise<void> {
  const all = certificatesIn(file);
  const keys = await trustedKeys(flags);
  const verdicts = all.map((each, index) => {
    const flaw = flawOf(each, keys);
    const uuid = isObject(each) && typeof each.uuid === 'string' ? each.uuid : null;
    if (!flags.json)
      print(printable(flaw ? `NOT VALID: ${uuid ?? `item ${index + 1}`}: ${flaw}.` : validLine(each as Certificate)));
    return { uuid, valid: flaw === null, reason: flaw };
  });
  if (flags.json) printJson(verdicts);
  const bad = verdicts.filter(({ valid }) => !valid).length;
  if (bad > 0) throw new CommandError('failed', `${bad} of ${counted(all.length, 'certificate')} failed the check.`);
}

function validLine(certificate: Certificate): string {
  const { uuid, node, finished_at } = certificate;
  return `Valid signature: ${uuid}, ${nodeLabel(node)}, ${timeInWords(finished_at)}. ${resultInWords(certificate)}.`;
}

async function printKeys(flags: Flags): Promise<void> {
  const keys = flags.json ? `${safeJson(await (await connect(flags)).certificates.keys(), 2)}\n` : keysOfService(flags);
  save(await keys, flags);
}

export function addCertificatesCommand(program: Command): void {
  const certificates = withSaveFlags(withClientFlags(program.command('certificates')), formats)
    .description('list erase certificates, also those of deleted nodes')
    .argument('[NODE]', 'a name or a UUID (default: all)')
    .option('--serial <SERIAL>', 'only those that name this serial number, of a disk or a machine')
    .action(list);
  // Commander gives shared flags to the parent command, wherever they stand, hence optsWithGlobals().
  withClientFlags(certificates.command('verify <FILE>'))
    .description('check the signature of a certificate, or of each in a list, in JSON')
    .option('--key <FILE>', 'the public key in PEM (default: ask the service)')
    .action((file: string, _, command: Command) => verify(file, command.optsWithGlobals()));
  withClientFlags(certificates.command('key'))
    .description('print the public key that verifies certificates, in PEM')
    .action((_, command: Command) => printKeys(command.optsWithGlobals()));
}
