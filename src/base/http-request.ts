// The one HTTP client. sendRequest() streams an answer, and fetchAnswer() reads it whole; download.ts adds redirects
// and retries. It is built on node:http, because loading undici or fetch takes 120 ms and 17 MiB more.
//
// Guarantees:
// - The host is checked while connecting, so a name can't resolve to one address for the check and to another for the
//   request.
// - No redirect is followed, and no proxy is taken from the environment, so credentials go only to the given URL.
import { type LookupAddress, lookup } from 'node:dns';
import type { Agent, ClientRequest, ClientRequestArgs, IncomingHttpHeaders, IncomingMessage } from 'node:http';
import { connect, isIP, type LookupFunction, type Socket, type TcpNetConnectOpts } from 'node:net';
import { pipeline } from 'node:stream';
import { promisify } from 'node:util';
import { realTimeout, withDeadline } from './clock.ts';
import { collect } from './collect.ts';
import { connectDirect, type NextBuffer } from './direct-body.ts';
import { type Bar, checkHost, type HostRules, listsHost } from './host-rules.ts';
import { type Json, parseJson } from './json.ts';
import { formatBytes } from './text.ts';

// Not `import`, which reads every export of node:http. In newer Node releases, some of those load fetch.
const http = process.getBuiltinModule('node:http');

/** The User-Agent of the service's own requests, so that its other processes can recognise them. */
export const ownUserAgent = 'wrought';

export type Proxies = {
  http?: string | undefined;
  https?: string | undefined;
  noProxy?: string | undefined;
  /** Whether the operator chose them. */
  trusted?: true;
  /** Set when a tenant chose them. */
  bar?: Bar;
};

/** How to reach a server, and whether to trust it. */
export interface RequestRoute {
  signal?: AbortSignal | undefined;
  /** By default, link-local and unspecified addresses are refused. 'any host' is for an operator's own URL. */
  rules?: HostRules | 'any host';
  proxies?: Proxies;
  /** The certificates to trust in place of the system's, in PEM; false trusts anything. */
  ca?: string | Buffer | string[] | false | undefined;
  /** The name that the server's certificate must have, in place of the URL's host. */
  servername?: string;
  /** A client certificate and its key, in PEM. */
  identity?: { cert: string; key: string } | undefined;
  /** How long the TCP connection may take to open. By default there is no limit. */
  connectMs?: number;
  /** How long the server may send nothing. By default there is no limit. */
  stallMs?: number;
  /** Lets a body that comes by plain HTTP, with no proxy, be read straight into these buffers. */
  place?: NextBuffer;
  /** Opens the connection instead, for a caller that checks the certificate itself. It replaces the options above. */
  connect?: () => Promise<Socket>;
  /** From keepConnections(). By default each request has a connection of its own. */
  connections?: Agent;
  /** A kept connection is not checked again, so it is reused only for the same origin and the same key. */
  connectionKey?: string;
}

export interface HttpRequest extends RequestRoute {
  /** GET by default. */
  method?: string;
  /** Undefined removes a default header. A user and password in the URL are sent as `Authorization`. */
  headers?: Record<string, string | number | undefined>;
  /** A streamed body needs a Content-Length header, or it is sent in chunks. */
  body?: string | Buffer | AsyncIterable<Buffer> | undefined;
  /** A body to send as JSON. */
  json?: unknown;
}

export interface HttpAnswer {
  status: number;
  headers: IncomingHttpHeaders;
  text: string;
  /** Undefined when the text is not JSON. */
  json: Json | undefined;
}

export class HttpStatus extends Error {
  readonly status: number;
  /** The WWW-Authenticate header. */
  readonly challenge: string | undefined;
  constructor(who: string, response: IncomingMessage) {
    // The reason phrase is the server's own text, and is left out like the body.
    super(`${who} answered with HTTP status ${response.statusCode}`);
    this.status = response.statusCode ?? 0;
    this.challenge = response.headers['www-authenticate'];
  }
}

export const hostOf = (url: URL): string => url.hostname.replace(/^\[|\]$/g, '');

export const portOf = (url: URL): number => Number(url.port || (url.protocol === 'https:' ? 443 : 80));

/** The Authorization header for the user and password inside a URL. */
export function basicAuthOf(url: URL): string | undefined {
  if (!url.username && !url.password) return undefined;
  const escaped = `${url.username}:${url.password}`;
  const bytes = escaped.replace(/%([\da-f]{2})/gi, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)));
  return `Basic ${Buffer.from(bytes, 'latin1').toString('base64')}`;
}

export function proxyFor(url: URL, proxies: Proxies = {}): URL | undefined {
  const proxy = url.protocol === 'https:' ? proxies.https : proxies.http;
  const port = portOf(url);
  const exempt = (proxies.noProxy ?? '').split(/[\s,]+/).some((entry) => {
    const name = entry.replace(/^\*?\./, '').replace(new RegExp(`(?<!:):${port}$`), '');
    return entry === '*' || listsHost([name, `*.${name}`], hostOf(url));
  });
  return proxy && !exempt ? new URL(proxy.includes('://') ? proxy : `http://${proxy}`) : undefined;
}

export const checkedLookup =
  (rules: HostRules, port: number): LookupFunction =>
  (host, options, callback) =>
    lookup(host, { ...options, all: true }, (error, found: LookupAddress[]) => {
      if (error) return callback(error, []);
      const addresses = found.map((each) => each.address);
      try {
        checkHost(rules, host, addresses, port);
      } catch (refusal) {
        return callback(refusal as Error, []);
      }
      return options.all ? callback(null, found) : callback(null, addresses[0] ?? '', found[0]?.family);
    });

const noRules: HostRules = { allowed: [], denied: [] };

/** The DNS lookup that enforces the rules. An IP address skips the lookup, so it is checked here. */
function guardedLookup(to: URL, rules: HostRules | 'any host'): LookupFunction | undefined {
  if (rules === 'any host') return undefined;
  if (isIP(hostOf(to))) checkHost(rules, hostOf(to), [], portOf(to));
  return checkedLookup(rules, portOf(to));
}

async function secure(to: URL, route: RequestRoute, over: TcpNetConnectOpts | { socket: Socket }): Promise<Socket> {
  // Loaded late, so that a command which speaks plain HTTP starts sooner.
  const { connectTls } = await import('./certificate.ts');
  return connectTls({ ...over, ...route.identity, host: hostOf(to), ca: route.ca, servername: route.servername });
}

async function open(to: URL, route: RequestRoute): Promise<Socket> {
  const { rules = noRules, connectMs } = route;
  const address = { host: hostOf(to), port: portOf(to), lookup: guardedLookup(to, rules), timeout: route.stallMs };
  const plain = route.place ? connectDirect : connect;
  const socket = to.protocol === 'https:' ? await secure(to, route, address) : plain(address);
  if (connectMs !== undefined) {
    const late = Object.assign(new Error(`no connection after ${connectMs / 1000} s`), { syscall: 'connect' });
    const timer = realTimeout(() => socket.destroy(late), connectMs).unref();
    socket.once('connect', () => clearTimeout(timer));
  }
  return socket;
}

/** The allow and deny lists apply to a file's origin, not to a proxy. A link-local proxy is still refused. */
const openProxy = (proxy: URL, { proxies, ...route }: RequestRoute): Promise<Socket> =>
  open(proxy, { ...route, place: undefined, rules: proxies?.trusted ? 'any host' : { ...noRules, bar: proxies?.bar } });

type Opening = ClientRequestArgs & { key: string; open: () => Promise<Socket> };

class Connections extends http.Agent {
  override getName(options: ClientRequestArgs): string {
    return (options as Opening).key;
  }
  override createConnection(options: ClientRequestArgs, done?: (error: Error | null, socket: Socket) => void): null {
    // Open it in a microtask. Otherwise a connection that fails at once reports that before the request listens.
    Promise.resolve()
      .then((options as Opening).open)
      .then((socket) => done?.(null, socket), done as (error: Error) => void);
    return null;
  }
}

/** Keeps each connection for further requests, until it has been idle for `idleMs` or destroy() is called. */
export const keepConnections = (idleMs: number): Agent => new Connections({ keepAlive: true, timeout: idleMs });

const singleUse = new Connections();

function begin(options: Opening, { signal, stallMs, connections = singleUse }: RequestRoute): ClientRequest {
  const request = http.request({ ...options, signal, timeout: stallMs, agent: connections });
  const silence = (): unknown => request.socket?.destroy(Object.assign(new Error('silence'), { code: 'ETIMEDOUT' }));
  if (stallMs !== undefined) request.on('timeout', silence);
  // TCP keep-alive detects a vanished peer even when there is no `stallMs`.
  return request.on('socket', (socket) => socket.setNoDelay().setKeepAlive(true, 30_000));
}

function proxyHeaders(proxy: URL): Record<string, string> {
  const authorization = basicAuthOf(proxy);
  return authorization ? { 'Proxy-Authorization': authorization } : {};
}

function tunnel(proxy: URL, url: URL, route: RequestRoute): Promise<Socket> {
  const path = `${url.hostname}:${portOf(url)}`;
  const headers = { Host: path, ...proxyHeaders(proxy) };
  const options = { method: 'CONNECT', path, headers, key: proxy.origin, open: () => openProxy(proxy, route) };
  return new Promise((resolve, reject) =>
    begin(options, { ...route, connections: singleUse })
      .on('error', reject)
      .on('connect', (response: IncomingMessage, socket: Socket) => {
        if (response.statusCode === 200) return resolve(secure(url, route, { socket: socket.setTimeout(0) }));
        socket.destroy();
        reject(new HttpStatus('the proxy', response));
      })
      .end(),
  );
}

/** Behind a proxy, this host may be unable to resolve the name. Then only the name is checked. */
async function checkProxiedHost(url: URL, { rules = noRules }: RequestRoute): Promise<void> {
  if (rules === 'any host') return;
  const found = await promisify(lookup)(hostOf(url), { all: true }).catch(() => []);
  const addresses = found.map((each) => each.address);
  checkHost(rules, hostOf(url), addresses, portOf(url));
}

/** Resolves when the answer's headers have come, whatever its status. The caller must read it or destroy it. */
export async function sendRequest(url: URL, request: HttpRequest = {}): Promise<IncomingMessage> {
  const body = request.json === undefined ? request.body : JSON.stringify(request.json);
  const streamed = typeof body === 'object' && !Buffer.isBuffer(body);
  const proxy = request.proxies && proxyFor(url, request.proxies);
  if (proxy) await checkProxiedHost(url, request);
  const forwarded = proxy && url.protocol === 'http:';
  // Some BMCs know a header's name only in this spelling.
  const headers = {
    Host: url.host,
    'User-Agent': ownUserAgent,
    'Accept-Encoding': 'identity',
    Authorization: basicAuthOf(url),
    ...(request.json !== undefined && { 'Content-Type': 'application/json' }),
    ...(body !== undefined && !streamed && { 'Content-Length': Buffer.byteLength(body) }),
    ...request.headers,
    ...(forwarded && proxyHeaders(proxy)),
  };
  function openConnection(): Promise<Socket> {
    if (!proxy) return open(url, request);
    return forwarded ? openProxy(proxy, request) : tunnel(proxy, url, request);
  }
  const options: Opening = {
    method: request.method,
    path: (forwarded ? url.origin : '') + url.pathname + url.search,
    headers: Object.fromEntries(Object.entries(headers).filter(([, value]) => value !== undefined)),
    key: `${url.origin} ${request.connectionKey}`,
    open: request.connect ?? openConnection,
  };
  return new Promise((resolve, reject) => {
    const outgoing = begin(options, request).on('response', resolve).on('error', reject);
    if (streamed) pipeline(body, outgoing, (error) => error && reject(error));
    else outgoing.end(body);
  });
}

export interface AnswerLimits {
  /** For the whole exchange. Past it, the error is "no answer within N s". By default there is no limit. */
  timeoutMs?: number;
  /** 32 MiB by default. */
  maxBytes?: number;
}

/** Sends a request and reads its whole answer, whatever its status. No error quotes the URL or the answer. */
export function fetchAnswer(url: URL, request: HttpRequest & AnswerLimits = {}): Promise<HttpAnswer> {
  const { timeoutMs, maxBytes = 32 * 1024 ** 2 } = request;
  async function exchange(signal: AbortSignal | undefined): Promise<HttpAnswer> {
    const response = await sendRequest(url, { ...request, signal });
    const text = String(await collect(response, maxBytes, `its answer is larger than ${formatBytes(maxBytes)}`));
    return { status: response.statusCode ?? 0, headers: response.headers, text, json: parseJson(text) };
  }
  if (timeoutMs === undefined) return exchange(request.signal);
  return withDeadline(timeoutMs, request.signal, () => new Error(`no answer within ${timeoutMs / 1000} s`), exchange);
}
