// Turns the flags of a verb into the options of its action.
import { isObject, type Json } from '../../base/json.ts';
import type { ActionRequest } from '../../model/action.ts';
import { refused } from '../kit/exit.ts';
import { readBytes, readText, readYamlFile, textOf } from '../kit/files.ts';
import { pairsOf, type StepFlags, stepsFromFlags } from './steps.ts';

export interface OptionFlags extends StepFlags {
  image?: string;
  checksum?: string;
  info?: string[];
  sshKey?: string[];
  userData?: string;
  networkData?: string;
  configDrive?: string;
  resourceClass?: string;
  count?: number;
  trait?: string[];
  runbook?: string;
  disableRamdisk?: boolean;
  passwordFile?: string;
  reason?: string;
}

const largestDrive = 64 * 2 ** 20;

function keysIn(source: string): string[] {
  const isKey = (line: string): boolean => /^(ssh|ecdsa|sk)-\S+ AAAA/.test(line);
  if (isKey(source)) return [source];
  const wrong = (what: string): Error =>
    refused(`--ssh-key ${what}. Give a public key, such as ~/.ssh/id_ed25519.pub.`);
  if (source.includes('\n') || source.includes('PRIVATE KEY')) throw wrong('was given text that is no public key');
  const text = readText(source);
  if (text.includes('PRIVATE KEY')) throw wrong(`${source} is a private key, and was not sent`);
  const lines = text.split('\n').map((line) => line.trim());
  const odd = lines.findIndex((line) => line !== '' && !line.startsWith('#') && !isKey(line));
  if (odd >= 0) throw wrong(`${source} has no OpenSSH public key on line ${odd + 1}`);
  if (!lines.some(isKey)) throw wrong(`${source} is empty`);
  return lines.filter(isKey);
}

/** What is packed or binary is sent byte for byte. UTF-16 has zero bytes too, but starts with a mark. */
function userDataIn(file: string): { user_data: string } | { user_data_base64: string } {
  const bytes = readBytes(file);
  const isBinary = bytes.includes(0) && !/^(fffe|feff|..00..00|00..00)/.test(bytes.toString('hex', 0, 4));
  return isBinary ? { user_data_base64: bytes.toString('base64') } : { user_data: textOf(file, bytes) };
}

async function configDriveOf({ configDrive, userData, networkData }: OptionFlags): Promise<Json | undefined> {
  if (configDrive !== undefined) {
    if (userData !== undefined || networkData !== undefined)
      throw refused('--config-drive is a whole drive, so it goes with neither --user-data nor --network-data.');
    if (/^https?:\/\//i.test(configDrive)) return configDrive;
    const bytes = readBytes(configDrive, largestDrive);
    if (bytes.toString('latin1', 0, 4) === 'H4sI') return bytes.toString('latin1');
    const zipped = bytes[0] === 0x1f && bytes[1] === 0x8b;
    return (zipped ? bytes : (await import('node:zlib')).gzipSync(bytes)).toString('base64');
  }
  if (userData === undefined && networkData === undefined) return undefined;
  const network_data = networkData === undefined ? undefined : await readYamlFile(networkData);
  if (network_data !== undefined && !isObject(network_data))
    throw refused(`${networkData} must hold an object with "links" and "networks".`);
  return { ...(userData !== undefined && userDataIn(userData)), network_data };
}

export async function optionsFromFlags(flags: OptionFlags): Promise<Partial<ActionRequest>> {
  const { image, checksum, runbook, reason, resourceClass, count, trait, info, passwordFile } = flags;
  if (resourceClass === undefined && (count !== undefined || trait))
    throw refused('--count and --trait say which nodes to allocate, so they need --resource-class.');
  return {
    image,
    checksum,
    runbook,
    reason,
    allocate: resourceClass === undefined ? undefined : { resource_class: resourceClass, count, traits: trait },
    instance_info: info && pairsOf(info, '--info'),
    ssh_keys: flags.sshKey?.flatMap(keysIn),
    config_drive: await configDriveOf(flags),
    steps: await stepsFromFlags(flags),
    disable_ramdisk: flags.disableRamdisk,
    rescue_password: passwordFile === undefined ? undefined : readText(passwordFile).replace(/\n$/, ''),
  };
}
