// Downloads that follow redirects, outlast a server's restart, and resume after an interruption.
//
// Guarantee: no error quotes a URL's credentials or query, or any text that a server sent.
import type { IncomingHttpHeaders, IncomingMessage } from 'node:http';
import { sleep, steadyNow } from './clock.ts';
import { bodyOf } from './direct-body.ts';
import { HostRefused, type HostRules } from './host-rules.ts';
import { basicAuthOf, HttpStatus, type RequestRoute, sendRequest } from './http-request.ts';
import { backoff } from './retry.ts';
import { clip, codeOf } from './text.ts';

export interface DownloadOptions extends RequestRoute {
  signal: AbortSignal;
  rules?: HostRules;
  /** What errors call the download; by default its URL without secrets. */
  name?: string;
  /** Like a user and password in the URL, it goes to the first origin only. */
  authorization?: string | undefined;
  /** What to tell the user when the server refuses access. */
  signInAdvice?: string;
  accept?: string;
  /** How long to retry transient failures, counted from the first one since any progress; 120 s by default. */
  retryMs?: number;
}

export interface Download {
  /** Null when the server does not say. */
  size: number | null;
  headers: IncomingHttpHeaders;
  chunks: AsyncIterable<Buffer>;
  /** For a caller that does not read the chunks. */
  close(): void;
}

const mostRedirects = 10;

/** A URL that is safe to show. */
export function showUrl(address: string): string {
  const url = URL.parse(address);
  if (!url) return 'a malformed URL';
  // A password with a slash in it, as in http://user:12/34@host/file, reads as a port and a path.
  const mayHoldPassword = url.protocol !== 'oci:' && url.port !== '' && url.pathname.includes('@');
  const place = mayHoldPassword ? `...${url.pathname.slice(url.pathname.lastIndexOf('@'))}` : url.host + url.pathname;
  return clip(`${url.protocol}//${place}`, 300);
}

class Unusable extends Error {}

const transientCodes = /^(ECONN\w+|ETIMEDOUT|EPIPE|EAI_AGAIN|E(HOST|NET)(UNREACH|DOWN)|ERR_STREAM_PREMATURE_CLOSE)$/;

export function isTransient(error: unknown): boolean {
  if (error instanceof HttpStatus) return [408, 429, 500, 502, 503, 504].includes(error.status);
  return transientCodes.test(codeOf(error) ?? '');
}

function reasonOf(error: unknown, { signInAdvice = 'check the credentials' }: DownloadOptions): string {
  if (error instanceof HttpStatus && [401, 403].includes(error.status)) return `${error.message}; ${signInAdvice}`;
  if (error instanceof HttpStatus || error instanceof HostRefused || error instanceof Unusable) return error.message;
  const code = codeOf(error) ?? 'an unknown error';
  if (/CERT|SELF_SIGNED|UNABLE_TO_(VERIFY|GET)/.test(code))
    return `the server's certificate is not trusted (${code}); for a private CA, set webserver_verify_ca to its file`;
  if (code === 'EPROTO' || code === 'ERR_SSL_WRONG_VERSION_NUMBER') return 'that port does not speak TLS';
  if (code === 'ENOTFOUND') return 'its host name is not known';
  if (code === 'ECONNREFUSED') return 'the connection was refused';
  if (code === 'ECONNRESET') return 'the connection was cut short';
  return code === 'ETIMEDOUT' ? 'the server stayed silent' : `the request failed with ${code}`;
}

async function follow(
  method: 'GET' | 'HEAD',
  address: string,
  headers: Record<string, string>,
  options: DownloadOptions,
): Promise<IncomingMessage> {
  const first = URL.parse(address);
  let url = first;
  for (let hop = 0; hop <= mostRedirects; hop++) {
    if (!first || !url || !/^https?:$/.test(url.protocol))
      throw new Unusable(`it ${hop === 0 ? 'is' : 'redirects to something that is'} not an HTTP or HTTPS URL`);
    const upgraded = url.protocol === 'https:' && url.host === first.host && first.port === '';
    const own = url.origin === first.origin || upgraded ? (basicAuthOf(first) ?? options.authorization) : undefined;
    const authorization = basicAuthOf(url) ?? own;
    const sent = { accept: options.accept ?? '*/*', ...headers, ...(authorization && { authorization }) };
    const response = await sendRequest(url, { ...options, method, headers: sent });
    // A failure before anyone reads is thrown to the reader later.
    response.on('error', () => {});
    if (response.statusCode === 200 || (response.statusCode === 206 && headers.range)) return response;
    response.destroy();
    const { location } = response.headers;
    if (!location || ![301, 302, 303, 307, 308].includes(response.statusCode ?? 0))
      throw new HttpStatus('the server', response);
    url = URL.parse(location, url.href);
  }
  throw new Unusable(`it redirects more than ${mostRedirects} times`);
}

/** A retry policy: after each failure it waits, or gives up. */
function createRetrier(address: string, options: DownloadOptions) {
  let failures = 0;
  let since = 0;
  async function failed(error: unknown): Promise<void> {
    options.signal.throwIfAborted();
    if (failures === 0) since = steadyNow();
    // Always retry twice, however long the first try took on a busy host.
    const spent = failures >= 2 && steadyNow() - since >= (options.retryMs ?? 120_000);
    if (spent || !isTransient(error))
      throw new Error(`Could not download ${options.name ?? showUrl(address)}: ${reasonOf(error, options)}.`, {
        cause: error,
      });
    await sleep(backoff(failures++, 200, 3000), options.signal);
  }
  async function keepTrying<T>(work: () => Promise<T>): Promise<T> {
    for (;;) {
      try {
        return await work();
      } catch (error) {
        await failed(error);
      }
    }
  }
  return { failed, keepTrying, progressed: (): void => void (failures = 0) };
}

/** Enforces a minimum speed. A server that sends a byte now and then would otherwise hold a download slot for ever. */
function createPaceCheck({ stallMs = Infinity }: DownloadOptions): (bytes: number, waitedMs: number) => void {
  const lap = { bytes: 0, ms: 0 };
  return (bytes, waitedMs) => {
    lap.bytes += bytes;
    lap.ms += waitedMs;
    if (lap.bytes >= 2 ** 20) Object.assign(lap, { bytes: 0, ms: 0 });
    else if (lap.ms > 5 * stallMs) throw new Unusable(`the server sent less than 1 MiB in ${(5 * stallMs) / 1000} s`);
  };
}

/** The file's strong ETag or modification time. Undefined if the server gives neither. */
export function versionOf(headers: IncomingHttpHeaders): string | undefined {
  return headers.etag && !headers.etag.startsWith('W/') ? headers.etag : headers['last-modified'];
}

/** The headers of a file, without its body. */
export async function fetchHeaders(address: string, options: DownloadOptions): Promise<IncomingHttpHeaders> {
  const response = await createRetrier(address, options).keepTrying(() =>
    follow('HEAD', address, {}, options).catch((error: unknown) => {
      // Signed URLs, and some servers, allow only GET.
      if (error instanceof HttpStatus && [403, 405, 501].includes(error.status))
        return follow('GET', address, {}, options);
      throw error;
    }),
  );
  response.destroy();
  return response.headers;
}

export async function openDownload(address: string, options: DownloadOptions): Promise<Download> {
  const patience = createRetrier(address, options);
  let response = await patience.keepTrying(() => follow('GET', address, {}, options));
  const { headers } = response;
  const version = versionOf(headers);
  let delivered = 0;

  /** Returns the position in the file at which the new response starts. */
  async function resume(): Promise<number> {
    const range = { range: `bytes=${delivered}-`, ...(version && { 'if-range': version }) };
    response = await follow('GET', address, range, options);
    if (version && (versionOf(response.headers) ?? version) !== version)
      throw new Unusable('it changed on the server during the download');
    if (response.statusCode === 200) return 0;
    const start = Number(/^bytes (\d+)-/.exec(response.headers['content-range'] ?? '')?.[1]);
    if (start <= delivered) return start;
    throw new Unusable('the server resumed it at the wrong place');
  }

  const size = headers['content-length'] === undefined ? null : Number(headers['content-length']);
  async function* chunks(): AsyncIterable<Buffer> {
    const checkPace = createPaceCheck(options);
    let waitingSince = performance.now();
    try {
      for (let position = 0; ; position = await patience.keepTrying(resume)) {
        try {
          for await (const chunk of bodyOf(response, options.place)) {
            const fresh = chunk.subarray(delivered - position);
            position += chunk.length;
            if (fresh.length === 0) continue;
            delivered = position;
            patience.progressed();
            checkPace(fresh.length, performance.now() - waitingSince);
            yield fresh;
            waitingSince = performance.now();
          }
          if (delivered >= (size ?? 0)) return;
          throw Object.assign(new Error('short'), { code: 'ECONNRESET' });
        } catch (error) {
          await patience.failed(error);
        }
      }
    } finally {
      response.destroy();
    }
  }
  return { size, headers, chunks: chunks(), close: () => void response.destroy() };
}
