// Signs in to an OCI registry as it asks: with a password, or with a token from the server that it names.
import { readFile } from 'node:fs/promises';
import { collect } from '../../base/collect.ts';
import { type Download, type DownloadOptions, openDownload } from '../../base/download.ts';
import { listsHost } from '../../base/host-rules.ts';
import { HttpStatus, hostOf } from '../../base/http-request.ts';
import { isObject, type JsonObject, parseJson } from '../../base/json.ts';
import { isLoopback } from '../../base/loopback.ts';
import { codeOf } from '../../base/text.ts';
import { type Access, proxyCouldRead } from './access.ts';

export interface Registry {
  /** The Authorization header that stands for the user's credentials, or empty. */
  credentials: string;
  get(path: string, signal: AbortSignal, accept?: string): Promise<Download>;
}

export const readDocument = (download: Download, name: string): Promise<Buffer> =>
  collect(download.chunks, 4 * 2 ** 20, `The registry's answer for ${name} is larger than 4 MiB.`);

/** Like JSON.parse, but the error doesn't quote the text. */
export function parseDocument(bytes: Buffer, what: string): JsonObject {
  const parsed = parseJson(bytes.toString());
  if (isObject(parsed)) return parsed;
  throw new Error(`${what} is not a JSON object.`);
}

/** A secret is `user:password`, the same in base64, or a token. */
function authorizationOf(secret: string): string {
  if (secret.includes(':')) return `Basic ${Buffer.from(secret).toString('base64')}`;
  if (/[^!-~]/.test(secret)) throw new Error('The pull secret must be user:password, the same in base64, or a token.');
  const isPair =
    /^[\w+/=]+$/.test(secret) && /^[ -~]+:[^\p{Cc}\ufffd]*$/u.test(Buffer.from(secret, 'base64').toString());
  return `${isPair ? 'Basic' : 'Bearer'} ${secret}`;
}

function ownSecret({ node }: Access): string | undefined {
  const own = node.instance_info.image_pull_secret || node.driver_info.image_pull_secret;
  return typeof own === 'string' && own ? own.trim() : undefined;
}

async function operatorSecret(host: string, { settings }: Access): Promise<string | undefined> {
  const path = settings['oci.authentication_config'];
  if (path === null) return undefined;
  const what = 'The file in the setting oci.authentication_config';
  const bytes = await readFile(path).catch((error: unknown) => {
    throw new Error(`${what} cannot be read (${codeOf(error)}).`);
  });
  const { auths } = parseDocument(bytes, what);
  const [, entry] =
    Object.entries(isObject(auths) ? auths : {}).find(([key]) => key.replace(/^https?:\/\/|\/$/g, '') === host) ?? [];
  return isObject(entry) && typeof entry.auth === 'string' ? entry.auth : undefined;
}

async function fetchToken(
  challenge: string,
  repository: string,
  secure: boolean,
  options: DownloadOptions,
): Promise<string> {
  const field = (key: string): string | undefined => new RegExp(`\\b${key}="([^"]*)"`, 'i').exec(challenge)?.[1];
  const realm = URL.parse(field('realm') ?? '');
  if (!realm || (secure && realm.protocol !== 'https:'))
    throw new Error(`The registry of ${options.name} names no token server that is as safe as itself.`);
  realm.searchParams.set('service', field('service') ?? '');
  realm.searchParams.set('scope', `repository:${repository}:pull`);
  const name = `a token for ${options.name}`;
  const answer = await readDocument(await openDownload(realm.href, { ...options, name }), name);
  const { token, access_token } = parseDocument(answer, "The token server's answer");
  const given = token ?? access_token;
  if (typeof given !== 'string' || !/^[!-~]+$/.test(given))
    throw new Error(`The token server gave no token for ${options.name}.`);
  return `Bearer ${given}`;
}

export async function openRegistry(host: string, repository: string, name: string, access: Access): Promise<Registry> {
  const own = ownSecret(access);
  const secret = own ?? (await operatorSecret(host, access));
  const credentials = secret ? authorizationOf(secret) : '';
  const hostname = hostOf(new URL(`https://${host}`));
  let secure = !listsHost(access.settings['oci.insecure_registries'], hostname);
  let authorization: string | undefined;

  async function get(path: string, signal: AbortSignal, accept?: string, challenged = false): Promise<Download> {
    const options = { ...access.download, name, signal };
    const url = `${secure ? 'https' : 'http'}://${host}/v2/${repository}/${path}`;
    try {
      return await openDownload(url, { ...options, authorization, accept });
    } catch (error) {
      if (secure && isLoopback(hostname) && codeOf(error) === 'EPROTO') {
        secure = false;
        return get(path, signal, accept);
      }
      const { cause } = error as Error;
      if (challenged || !(cause instanceof HttpStatus) || cause.status !== 401) throw error;
      const wantsToken = /^bearer /i.test(cause.challenge ?? '') && !credentials.startsWith('Bearer');
      if (!wantsToken && !credentials)
        throw new Error(`The registry of ${name} asks for credentials. Set instance_info.image_pull_secret.`);
      if (credentials && own === undefined && proxyCouldRead(access, new URL(url)))
        throw new Error(
          `The registry of ${name} asks for credentials, and the node's own proxy could read the operator's. Set instance_info.image_pull_secret, or unset that proxy.`,
        );
      authorization = wantsToken
        ? await fetchToken(cause.challenge ?? '', repository, secure, { ...options, authorization: credentials })
        : credentials;
      return get(path, signal, accept, true);
    }
  }
  return { credentials, get };
}
