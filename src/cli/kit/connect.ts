// Where the service is, and how to sign in: from flags, then clouds.yaml, then variables.

import { readFileSync } from 'node:fs';
import type { Command } from 'commander';
import { isTrue } from '../../base/json.ts';
import { messageOf } from '../../base/text.ts';
import { type Client, createClient } from '../../client/index.ts';
import type { SignInOffer } from '../../model/sign-in.ts';
import { namesKeystone, type ServiceAccess } from './access.ts';
import { exitCodes, refused } from './exit.ts';
import { lightFetch, type TlsOptions } from './http.ts';

export interface ClientFlags {
  url?: string;
  osCloud?: string;
  caFile?: string;
  json?: boolean;
}

/** The flags of every command that talks to a service. No flag takes a secret: other users can read a command line. */
export function withClientFlags(command: Command): Command {
  return command
    .option(
      '--url <URL>',
      "the service's address (default: WROUGHT_URL, OS_ENDPOINT, Keystone's catalogue or http://127.0.0.1:6385)",
    )
    .option('--os-cloud <NAME>', 'take the address and the sign-in from clouds.yaml (default: OS_CLOUD)')
    .option('--ca-file <FILE>', "the authority of the service's certificate (default: OS_CACERT)")
    .option('--json', 'print JSON')
    .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : exitCodes.refused));
}

const variable = (...names: string[]): string | undefined => names.map((name) => process.env[name]).find(Boolean);

async function accessOf({ url, osCloud }: ClientFlags): Promise<ServiceAccess> {
  const own = url ?? variable('WROUGHT_URL');
  // Ignore OS_CLOUD when an address is given, so that a cloud's password doesn't go to another address.
  const cloud = osCloud ?? (own === undefined ? variable('OS_CLOUD') : undefined);
  if (cloud !== undefined) {
    const access = await (await import('./clouds.ts')).readCloud(cloud);
    return { ...access, url: url ?? access.url, token: variable('WROUGHT_TOKEN') ?? access.token };
  }
  const type = variable('OS_AUTH_TYPE');
  const forUs = type ? ['http_basic', 'admin_token'].includes(type) : !variable('OS_AUTH_URL');
  const viaKeystone = namesKeystone(type, variable('OS_AUTH_URL')) && !variable('WROUGHT_TOKEN');
  const keys = Object.entries(process.env).flatMap(([name, value]) =>
    name.startsWith('OS_') && value ? [[name.slice(3).toLowerCase(), value] as const] : [],
  );
  return {
    url: own ?? variable('OS_ENDPOINT') ?? (viaKeystone ? undefined : 'http://127.0.0.1:6385'),
    keystone: viaKeystone ? Object.fromEntries(keys) : undefined,
    token: variable('WROUGHT_TOKEN', ...(forUs ? ['OS_TOKEN'] : [])),
    username: forUs ? variable('OS_USERNAME') : undefined,
    password: forUs ? variable('OS_PASSWORD') : undefined,
    caFile: variable('OS_CACERT'),
    insecure: isTrue(variable('OS_INSECURE')),
  };
}

function readAuthority(file: string): Buffer {
  try {
    return readFileSync(file);
  } catch (error) {
    throw refused(`Could not read the CA file: ${messageOf(error)}`);
  }
}

function checkedUrl(address = ''): string {
  const url = /^https?:\/\/[^\s?#]+$/i.test(address) && URL.canParse(address) ? new URL(address) : undefined;
  if (!url) throw refused("The service's address must look like http://127.0.0.1:6385. Check --url or WROUGHT_URL.");
  if (url.username || url.password)
    throw refused("The service's address must hold no password. Set OS_USERNAME and OS_PASSWORD, or WROUGHT_TOKEN.");
  return url.href.replace(/(\/v1)?\/*$/, '');
}

/** `tls` is for a command that opens a socket of its own. */
export async function connectWithTls(flags: ClientFlags): Promise<{ client: Client; tls: TlsOptions }> {
  const access = await accessOf(flags);
  const { username, password, keystone } = access;
  const given = access.url === undefined ? undefined : checkedUrl(access.url);
  const token = access.token?.trim();
  if (token && !/^[!-~]+$/.test(token)) throw refused('The token has a space or a character that no token has.');
  const caFile = flags.caFile ?? access.caFile;
  const tls = { ca: caFile ? readAuthority(caFile) : undefined, rejectUnauthorized: !access.insecure };
  const fetch = lightFetch(tls);
  const direct = given && createClient({ url: given, token, username, password, fetch });
  // A cloud's variables may be left in the shell while the address is that of a service outside it.
  const wantsKeystone = async (client: Client): Promise<boolean> =>
    (await client.request<SignInOffer>('GET', '/wrought/v1/sign-in')).methods.includes('keystone');
  if (direct && (!keystone || token || !(await wantsKeystone(direct)))) return { client: direct, tls };
  const signedIn = await (await import('./keystone.ts')).throughKeystone({ ...access, caFile });
  return { client: createClient({ url: checkedUrl(signedIn.url), token: token || signedIn.token, fetch }), tls };
}

export const connect = async (flags: ClientFlags): Promise<Client> => (await connectWithTls(flags)).client;
