// The agent's calls to the service: lookup, continue_inspection and heartbeat.
//
// Guarantee: if the settings hold the service's CA or its pin, calls go only to a server which that CA has certified.
import { text } from 'node:stream/consumers';
import { rootCertificates } from 'node:tls';
import { withDeadline } from '../base/clock.ts';
import { collect } from '../base/collect.ts';
import { openDownload } from '../base/download.ts';
import { keepConnections, sendRequest } from '../base/http-request.ts';
import { TransientError } from '../base/retry.ts';
import { clip, codeOf, messageOf } from '../base/text.ts';
import type { InspectionReport } from '../wire/inventory.ts';
import { pinOf } from '../wire/kernel-line.ts';
import { authorityPath, type BootSettings, type Heartbeat, type LookupAnswer, serviceName } from '../wire/protocol.ts';
import type { BootState } from './kit/context.ts';

/** Each call throws a TransientError while the service is unavailable, and a plain Error when it refuses. */
export interface ServiceClient {
  /** Fetches the service's CA certificate and checks it against the pin, if there is one. Call this first. */
  fetchAuthority(): Promise<void>;
  /** `localAddress` is this machine's address on the route to the service. */
  lookup(macs: string[], nodeUuid?: string): Promise<LookupAnswer & { localAddress: string }>;
  continueInspection(report: InspectionReport, nodeUuid?: string, token?: string): Promise<void>;
  heartbeat(nodeUuid: string, body: Heartbeat): Promise<void>;
}

const answerWithinMs = 60_000;
const transientStatuses = [408, 409, 429];

/** Longer than the pause between heartbeats, so that they reuse one connection. A server may ask for less. */
const idleMs = 30_000;

export function createServiceClient(
  { api_url, pin }: BootSettings,
  trust: Pick<BootState, 'ca' | 'authority'>,
  signal: AbortSignal,
): ServiceClient {
  const base = api_url.replace(/(\/v1)?\/*$/, '');
  const connections = keepConnections(idleMs);
  // Close all connections when the agent stops.
  signal.addEventListener('abort', () => connections.destroy());

  async function exchange(url: URL, body: object | undefined, limited: AbortSignal) {
    const { ca, authority } = trust;
    const response = await sendRequest(url, {
      method: body ? 'POST' : 'GET',
      headers: { 'User-Agent': 'wrought-agent', 'X-OpenStack-Ironic-API-Version': '1.84' },
      json: body,
      ...(authority ? { ca: authority, servername: serviceName } : { ca: ca && [...rootCertificates, ca] }),
      rules: 'any host',
      connections,
      signal: limited,
    });
    const localAddress = response.socket.localAddress ?? '';
    return { status: response.statusCode ?? 0, localAddress, text: await text(response) };
  }

  async function call(path: string, query: Record<string, string | undefined>, body?: object) {
    const url = new URL(`${base}/v1/${path}`);
    for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, value);
    const late = (): Error => new Error('no answer');
    const answer = await withDeadline(answerWithinMs, signal, late, (limited) => exchange(url, body, limited)).catch(
      (error: unknown) => {
        signal.throwIfAborted();
        throw new TransientError(`${url.origin} can't be reached (${codeOf(error) ?? messageOf(error)})`);
      },
    );
    if (answer.status < 300) return answer;
    const Kind = answer.status >= 500 || transientStatuses.includes(answer.status) ? TransientError : Error;
    throw new Kind(`${url.origin} answered ${answer.status}: ${clip(answer.text, 400)}`);
  }

  return {
    async fetchAuthority() {
      if (!pin) return;
      const options = { signal, ca: false, stallMs: answerWithinMs } as const;
      const { chunks } = await openDownload(new URL(authorityPath, base).href, options);
      const authority = String(await collect(chunks, 65_536, 'It is too large.'));
      if (pinOf(authority) !== pin) throw new Error('It is not the one that wrought.pin names.');
      trust.authority = authority;
    },
    async lookup(macs, nodeUuid) {
      const answer = await call('lookup', { addresses: macs.join(','), node_uuid: nodeUuid });
      return { ...(JSON.parse(answer.text) as LookupAnswer), localAddress: answer.localAddress };
    },
    async continueInspection(report, nodeUuid, token) {
      await call('continue_inspection', { node_uuid: nodeUuid, agent_token: token }, report);
    },
    async heartbeat(nodeUuid, body) {
      await call(`heartbeat/${encodeURIComponent(nodeUuid)}`, {}, body);
    },
  };
}
